//! Running passes on a function that is written as text.

use phizz_codegen::{Context, Options, Pass};
use phizz_ir::text::{parse_document, print_function};
use phizz_ir::{Function, Module, Opcode};
use phizz_oracle::verifier::Verifier;

/// The first function of some text, as passes leave it.
pub struct Compiled {
    module: Module,
    context: Context,
}

impl Compiled {
    /// Runs `passes`, and verifies the function after each.
    pub fn new(text: &str, passes: &[&str], options: &[(&str, &str)]) -> Self {
        let mut module =
            parse_document(text, &[phizz_x64::target(), phizz_ir::target::toy()]).unwrap().module;
        let (mut context, mut settings) = (Context::default(), Options::default());
        options.iter().for_each(|(name, value)| settings.set(name, value).unwrap());
        context.begin(&settings);
        for name in passes {
            let function = &mut module.functions[0];
            context.run(Pass::named(name).unwrap(), &module.symbols, function).unwrap();
            Verifier::default().verify(&module.symbols, function).unwrap();
        }
        Self { module, context }
    }

    pub fn function(&mut self) -> &mut Function {
        &mut self.module.functions[0]
    }

    pub fn listing(&self) -> String {
        print_function(&self.module.symbols, &self.module.functions[0])
    }

    /// How many instructions have `opcode`.
    pub fn count_of(&self, opcode: Opcode) -> usize {
        let function = &self.module.functions[0];
        function.all_insts().filter(|&inst| function.opcode(inst) == opcode).count()
    }

    pub fn counter(&mut self, name: &str) -> u64 {
        self.context.stats().iter().find(|&(own, _)| own == name).unwrap().1
    }
}
