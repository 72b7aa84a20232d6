//! The two modules of a batch: the cases, and the driver that joins them to the runtime.
//!
//! They are compiled apart, so that the flags under test and a bug report see only the cases.

use super::script::{cells_of, fills_a_register, is_nonlocal_jump};
use super::step::CELL_BYTES;
use super::trial::Trial;
use crate::Case;
use phizz_ir::{
    Access, Align, Base, Builder, CallFlags, Constant, Definition, Function, Initializer, Linkage,
    Module, Opcode, Operand, Param, Passing, Relocation, Signature, Symbol, SymbolInfo, Symbols,
    Type, Variable,
};
use phizz_llvm::{Architecture, Dialect, WriteError, Writer};
use rustc_hash::FxHashMap;

/// The runtime's own, under a name that LLVM knows.
const PERSONALITY: &str = "__gxx_personality_v0";
const CELL_ALIGN: Align = Align::natural(Type::I64);

/// What a symbol of the case at `position` is called in a batch. The number keeps it apart from
/// the other cases', and from the library functions whose meaning LLVM knows.
pub fn linked_name(case: &Case, symbol: Symbol, position: usize) -> String {
    let name = case.symbols.name(symbol);
    if case.function.personality == Some(symbol) {
        PERSONALITY.into()
    } else if is_nonlocal_jump(name) && symbol != case.function.symbol
        || name == "f" && position == 0
    {
        name.into()
    } else {
        let is_plain =
            name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') && name != "llvm";
        if is_plain {
            format!("{name}.{position}")
        } else {
            format!("symbol.{}.{position}", symbol.as_u32())
        }
    }
}

/// What the driver and the case agree on: a plain symbol that both can see.
fn exported(info: &SymbolInfo) -> SymbolInfo {
    let mut definition = info.definition.clone();
    if let Definition::Variable(variable) = &mut definition {
        variable.thread_local = false;
    }
    let is_local = matches!(info.linkage, Linkage::Internal | Linkage::Private);
    SymbolInfo { dso_local: info.dso_local || is_local, align: info.align, ..definition.into() }
}

/// Adds the case at `position` to a batch's file.
pub fn add_case(writer: &mut Writer, case: &Case, position: usize) -> Result<(), WriteError> {
    writer.add(&linked_symbols(case, position), std::slice::from_ref(&case.function))
}

/// Adds the trial at `position` to a batch's file.
pub fn add_trial(
    writer: &mut Writer,
    trial: &Trial<'_>,
    position: usize,
) -> Result<(), WriteError> {
    if trial.callees.is_empty() {
        return add_case(writer, &trial.case, position);
    }
    let functions = [std::slice::from_ref(&trial.case.function), &trial.callees].concat();
    writer.add(&linked_symbols(&trial.case, position), &functions)
}

fn linked_symbols(case: &Case, position: usize) -> Symbols {
    let mut symbols = Symbols::default();
    for (symbol, info) in case.symbols.iter() {
        let personality = Signature { fixed_params: Some(0), ..Signature::new(&[], &[Type::I32]) };
        let is_personality = case.function.personality == Some(symbol);
        let info =
            if is_personality { Definition::Function(personality).into() } else { exported(info) };
        symbols.define(&linked_name(case, symbol, position), info);
    }
    symbols
}

struct Driver {
    module: Module,
    architecture: Architecture,
    cells: Symbol,
    call: Symbol,
    callee: Symbol,
    /// The functions that cases share, since `llc` takes long over even the smallest.
    entries: FxHashMap<Signature, Symbol>,
    stubs: FxHashMap<(Signature, Symbol), Symbol>,
    /// Each case's symbols, and then the function that calls it.
    addresses: Vec<Option<Symbol>>,
}

/// The driver of `trials`, and the position in its table at which the addresses of each start.
pub fn driver(trials: &[&Trial<'_>], dialect: Dialect) -> Result<(String, Vec<usize>), WriteError> {
    let mut module = Module::default();
    let mut declare = |name, definition| module.symbols.define(name, local(definition));
    let [cells, callee] = ["phizz_cells", "phizz_callee"]
        .map(|name| declare(name, Definition::Variable(Variable::default())));
    let call = declare("phizz_call", Definition::Function(Signature::new(&[Type::I64], &[])));
    let (architecture, (entries, stubs, addresses)) = (dialect.architecture, Default::default());
    let mut driver =
        Driver { module, architecture, cells, call, callee, entries, stubs, addresses };
    let starts =
        trials.iter().enumerate().map(|(position, trial)| driver.add(trial, position)).collect();

    let entry = |(symbol, offset): (&Option<Symbol>, u64)| {
        let target = Base::Symbol((*symbol)?);
        Some(Relocation { offset, width: Type::Ptr.width(), target, addend: 0, relative_to: None })
    };
    let relocations =
        driver.addresses.iter().zip((0..).step_by(CELL_BYTES as usize)).filter_map(entry).collect();
    let (size, initializer) = (
        driver.addresses.len() as u64 * CELL_BYTES,
        Some(Initializer { bytes: Vec::new(), relocations }),
    );
    let table = local(Definition::Variable(Variable { size, initializer, ..Variable::default() }));
    driver.module.symbols.define("phizz_addresses", table);
    Ok((phizz_llvm::write_as(&driver.module, dialect)?, starts))
}

fn local(definition: Definition) -> SymbolInfo {
    SymbolInfo { dso_local: true, align: CELL_ALIGN, ..definition.into() }
}

/// `signature`, with a whole word for each value that has a register to itself. The cells hold what
/// belongs in the rest of it, which leaves the driver nothing to get wrong and few signatures.
fn in_words(signature: &Signature) -> Signature {
    let mut signature = Signature { flags: CallFlags::empty(), ..signature.clone() };
    let result = if let [only] = &mut signature.results[..] { Some(only) } else { None };
    for param in signature.params.iter_mut().chain(result).filter(|it| fills_a_register(it)) {
        *param = Type::I64.into();
    }
    signature
}

impl Driver {
    fn add(&mut self, trial: &Trial<'_>, position: usize) -> usize {
        let (case, start) = (&*trial.case, self.addresses.len());
        for (symbol, info) in case.symbols.iter() {
            let (name, mut info) = (linked_name(case, symbol, position), exported(info));
            let has_body =
                trial.callees.iter().chain([&case.function]).any(|it| it.symbol == symbol);
            let is_stubbed = !has_body && name != PERSONALITY && !is_nonlocal_jump(&name);
            let linked = match &mut info.definition {
                Definition::Alias(..) => None,
                Definition::Function(_) if is_stubbed => {
                    let stub = self.stub(symbol, trial.cast.stubs.get(&symbol));
                    self.module.symbols.define(&name, Definition::Alias(stub, 0));
                    Some(stub)
                }
                Definition::Function(_) => Some(self.module.symbols.define(&name, info)),
                Definition::Variable(variable) => {
                    // Whichever of the two modules does not define it declares it.
                    variable.initializer =
                        variable.initializer.is_none().then(Initializer::default);
                    variable.size =
                        variable.size.max(trial.cast.extents.get(&symbol).copied().unwrap_or(1));
                    variable.constant = false;
                    Some(self.module.symbols.define(&name, info))
                }
            };
            self.addresses.push(linked);
        }
        let entry = self.entry(case.function.signature());
        self.addresses.push(Some(entry));
        start
    }

    fn define(
        &mut self,
        signature: Signature,
        body: impl FnOnce(&mut Code<'_>, &[Operand]),
    ) -> Symbol {
        let name = format!("phizz_driver{}", self.module.functions.len());
        let symbol =
            self.module.symbols.define(&name, local(Definition::Function(signature.clone())));
        let mut function = Function::new(symbol, signature);
        let (builder, params) = Builder::entry(&mut function);
        body(&mut Code { builder, cells: self.cells }, &params);
        self.module.functions.push(function);
        symbol
    }

    /// A function that calls `phizz_callee` with the cells, and leaves the results in them.
    fn entry(&mut self, signature: &Signature) -> Symbol {
        let (signature, callee) = (in_words(signature), self.callee);
        if let Some(&entry) = self.entries.get(&signature) {
            return entry;
        }
        let entry = self.define(Signature::default(), |code, _| {
            let (arguments, place) = (code.load(&signature.params), code.address(callee));
            let callee = code.builder.load(Code::ACCESS, Type::Ptr, place);
            let results = code.builder.call(signature.clone(), callee, &arguments, None);
            code.store(&signature.results, &results);
            code.builder.ret(&[]);
        });
        self.entries.insert(signature, entry);
        entry
    }

    /// An outside function that shows the runtime its arguments, and returns what that answers.
    /// One that no run calls only reports that it was called.
    fn stub(&mut self, number: Symbol, called_as: Option<&Signature>) -> Symbol {
        let mut signature = called_as.cloned().unwrap_or_default();
        let fixed =
            signature.fixed_params.take().map_or(signature.params.len(), |fixed| fixed as usize);
        if self.architecture == Architecture::RiscV64 {
            // Here variadic floats travel in integer registers.
            signature.params[fixed..]
                .iter_mut()
                .for_each(|param| param.ty = Type::Int(param.ty.width()));
        }
        let (key, runtime) = ((in_words(&signature), number), self.call);
        if let Some(&stub) = self.stubs.get(&key) {
            return stub;
        }
        let signature = &key.0;
        let stub = self.define(signature.clone(), |code, arguments| {
            code.store(&signature.params, arguments);
            let number = code.builder.bits(Type::I64, number.as_u32().into());
            let runtime = code.address(runtime);
            code.builder.call(Signature::new(&[Type::I64], &[]), runtime, &[number], None);
            let results = code.load(&signature.results);
            code.builder.ret(&results);
        });
        self.stubs.insert(key, stub);
        stub
    }
}

struct Code<'f> {
    builder: Builder<'f>,
    cells: Symbol,
}

impl Code<'_> {
    const ACCESS: Access = Access { align: CELL_ALIGN, volatile: false, order: None };

    /// The address of each one's first cell.
    fn places(&mut self, params: &[Param]) -> Vec<Operand> {
        let mut offset = 0;
        let place = |param| {
            let address = Constant::Address(Base::Symbol(self.cells), offset);
            offset += cells_of(param) as i64 * CELL_BYTES as i64;
            self.builder.function.constant(address)
        };
        params.iter().map(place).collect()
    }

    fn load(&mut self, params: &[Param]) -> Vec<Operand> {
        let places = self.places(params).into_iter();
        places
            .zip(params)
            .map(|(place, param)| self.builder.load(Self::ACCESS, param.ty, place))
            .collect()
    }

    fn store(&mut self, params: &[Param], values: &[Operand]) {
        for ((place, param), &value) in self.places(params).into_iter().zip(params).zip(values) {
            if let Passing::ByValue { size, .. } = param.passing {
                let size = self.builder.bits(Type::I64, size.into());
                self.builder.inst(Opcode::MemCopy { volatile: false }, &[], &[place, value, size]);
            } else {
                self.builder.store(Self::ACCESS, place, value);
            }
        }
    }

    fn address(&mut self, symbol: Symbol) -> Operand {
        self.builder.function.constant(Constant::Address(Base::Symbol(symbol), 0))
    }
}
