//! The writer of LLVM IR text and the finder of LLVM's programs, against `docs/llvm.md`.

mod accepted;
mod meaning;
mod tools;

use phizz_ir::Module;
use phizz_oracle::verifier::{Verifier, verify_symbols};

const SHAPES: &str = include_str!("shapes.pz");

fn verified(module: Module, text: &str) -> Module {
    verify_symbols(&module).unwrap();
    for function in &module.functions {
        let verdict = Verifier::default().verify(&module.symbols, function);
        verdict.unwrap_or_else(|violation| panic!("{violation}\n{text}"));
    }
    module
}

fn parse(text: &str) -> Module {
    let module = phizz_ir::text::parse(text);
    verified(module.unwrap_or_else(|error| panic!("{}", error.render("test", text))), text)
}

/// A function `@opN` for each operation at each of a few types, which returns its result.
fn operations() -> Module {
    use phizz_ir::{Builder, Definition, Function, Op, Opcode, Signature, Type, Typing};
    let types = [
        Type::I1,
        Type::int(13),
        Type::I64,
        Type::int(80),
        Type::I128,
        Type::Ptr,
        Type::F32,
        Type::F64,
    ];
    let mut module = Module::default();
    for (op, from, to) in Op::all()
        .flat_map(|op| types.into_iter().flat_map(move |from| types.map(|to| (op, from, to))))
    {
        let mut params = vec![from; op.arity()];
        match op.typing() {
            Typing::Select => params[0] = Type::I1,
            Typing::PtrAdd => params[1] = Type::I64,
            _ => {}
        }
        if op.accepts(to, &params) {
            let (name, signature) =
                (format!("op{}", module.functions.len()), Signature::new(&params, &[to]));
            let symbol = module.symbols.define(&name, Definition::Function(signature.clone()));
            let mut function = Function::new(symbol, signature);
            let (mut builder, inputs) = Builder::entry(&mut function);
            let result = builder.value(Opcode::Op(op), to, &inputs);
            builder.ret(&[result]);
            module.functions.push(function);
        }
    }
    module
}
