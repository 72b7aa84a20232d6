//! The rules for a module's symbols, for signatures, and for what a function says of itself.

use super::subject::{Subject, symbol_name};
use super::violation::{Place, Verdict, Violation, fail, require};
use phizz_ir::{
    Base, Constant, Definition, EntityRef, Function, Home, Initializer, Module, OperandKind, Param,
    Passing, Signature, Symbol, Symbols, Type,
};

/// Checks all of a module but the code of its functions.
pub fn verify_symbols(module: &Module) -> Result<(), Violation> {
    check_module(module).map_err(|violation| *violation)
}

fn check_module(module: &Module) -> Verdict {
    let symbols = &module.symbols;
    let mut bodies = vec![None; symbols.iter().len()];
    for function in &module.functions {
        check_body(symbols, function)?;
        let is_first = bodies[function.symbol.index()].replace(function).is_none();
        require!(
            is_first,
            Body,
            Place::Function,
            "{} has two bodies",
            symbol_name(symbols, function.symbol)
        );
    }
    let scope = Scope { symbols, bodies };
    for (symbol, info) in symbols.iter() {
        let checked = match &info.definition {
            Definition::Function(signature) => check_declared_signature(signature),
            Definition::Alias(target, _) => scope.check_alias(*target),
            Definition::Variable(variable) => (variable.initializer.iter())
                .try_for_each(|initializer| scope.check_initializer(initializer, variable.size)),
        };
        checked.map_err(|mut violation| {
            violation.message =
                format!("in {}, {}", symbol_name(symbols, symbol), violation.message);
            violation
        })?;
    }
    for function in &module.functions {
        // Within one function the verifier cannot see the blocks of another.
        let operands = function.all_insts().flat_map(|inst| function.inputs(inst));
        for operand in operands {
            if let OperandKind::Const(constant) = operand.kind
                && let Some(&Constant::Address(base @ Base::Block(owner, _), _)) =
                    function.constants().get(constant)
                && owner != function.symbol
            {
                scope.check_base(base)?;
            }
        }
    }
    Ok(())
}

struct Scope<'m> {
    symbols: &'m Symbols,
    bodies: Vec<Option<&'m Function>>,
}

impl Scope<'_> {
    fn check_alias(&self, target: Symbol) -> Verdict {
        let is_alias =
            matches!(check_symbol(self.symbols, target, Place::Function)?, Definition::Alias(..));
        require!(
            !is_alias,
            Alias,
            Place::Function,
            "the target {} is an alias too",
            symbol_name(self.symbols, target)
        );
        Ok(())
    }

    fn check_initializer(&self, initializer: &Initializer, size: u64) -> Verdict {
        let (place, given) = (Place::Function, initializer.bytes.len() as u64);
        require!(given <= size, Initializer, place, "{given} bytes are given for a size of {size}");
        let mut free = 0;
        for relocation in &initializer.relocations {
            let (offset, bits) = (relocation.offset, relocation.width.bits());
            require!(
                matches!(bits, 8 | 16 | 32 | 64),
                Initializer,
                place,
                "the address at {offset} has {bits} bits"
            );
            require!(
                offset >= free,
                Initializer,
                place,
                "the address at {offset} starts before the last one ends"
            );
            let Some(end) = offset.checked_add((bits / 8).into()).filter(|&end| end <= size) else {
                fail!(Initializer, place, "the address at {offset} runs past the size of {size}");
            };
            free = end;
            relocation.bases().try_for_each(|base| self.check_base(base))?;
        }
        Ok(())
    }

    fn check_base(&self, base: Base) -> Verdict {
        let place = Place::Function;
        match base {
            Base::Symbol(symbol) => check_symbol(self.symbols, symbol, place).map(drop),
            Base::Slot(_) => fail!(Initializer, place, "a stack slot has no address to link"),
            Base::Block(owner, block) => {
                check_symbol(self.symbols, owner, place)?;
                let Some(function) = self.bodies[owner.index()] else {
                    fail!(
                        AddressTaken,
                        place,
                        "a block of {} is named, but it has no body",
                        symbol_name(self.symbols, owner)
                    );
                };
                Subject { symbols: self.symbols, function }.check_address_taken(block, place)
            }
        }
    }
}

#[inline]
pub(super) fn check_symbol(
    symbols: &Symbols,
    symbol: Symbol,
    place: Place,
) -> Verdict<&Definition> {
    let Some(info) = symbols.get(symbol) else {
        fail!(Handle, place, "{symbol} is not in the module");
    };
    Ok(&info.definition)
}

fn check_body(symbols: &Symbols, function: &Function) -> Verdict {
    let (place, name) = (Place::Function, || symbol_name(symbols, function.symbol));
    let Definition::Function(declared) = check_symbol(symbols, function.symbol, place)? else {
        fail!(Body, place, "{} has a body but is not a function", name());
    };
    require!(
        declared == function.signature(),
        Body,
        place,
        "the body of {} has another signature than its symbol",
        name()
    );
    Ok(())
}

/// Checks all of a function that is outside its blocks.
pub(super) fn check_header(subject: Subject<'_>) -> Verdict {
    let Subject { symbols, function } = subject;
    check_body(symbols, function)?;
    check_declared_signature(function.signature())?;
    if let Some(personality) = function.personality {
        check_symbol(symbols, personality, Place::Function)?;
    }
    let mut homed = function.vregs().filter(|&reg| function.home(reg) != Home::Any);
    homed.try_for_each(|reg| super::constraints::check_home(subject, reg))
}

fn check_declared_signature(signature: &Signature) -> Verdict {
    let all_fixed =
        signature.fixed_params.is_none_or(|fixed| fixed as usize >= signature.params.len());
    require!(all_fixed, Signature, Place::Function, "only a call lists variadic arguments");
    check_signature(signature, Place::Function)
}

#[inline]
pub(super) fn check_signature(signature: &Signature, place: Place) -> Verdict {
    let count = signature.params.len();
    let fixed = signature.fixed_params.map_or(count, |fixed| fixed as usize);
    let Some((fixed, extra)) = signature.params.split_at_checked(fixed) else {
        fail!(Signature, place, "{fixed} parameters are fixed, but there are only {count}");
    };
    for (list, are_results) in [(fixed, false), (extra, false), (&signature.results[..], true)] {
        if list.iter().any(|param| param.passing != Passing::Plain) {
            check_passing(list, are_results, place)?;
        }
    }
    Ok(())
}

fn check_passing(mut list: &[Param], are_results: bool, place: Place) -> Verdict {
    while let Some(&Param { ty, passing }) = list.first() {
        let mut taken = 1;
        match passing {
            Passing::Plain => {}
            Passing::SignExtended | Passing::ZeroExtended => {
                require!(
                    ty.is_int(),
                    Signature,
                    place,
                    "{ty} is not an integer, and cannot be extended"
                );
            }
            Passing::ByValue { .. } | Passing::StructReturn => {
                let is_pointer_param = ty == Type::Ptr && !are_results;
                require!(
                    is_pointer_param,
                    Signature,
                    place,
                    "only a ptr parameter can stand for an object"
                );
            }
            Passing::X87 => {
                require!(ty == Type::int(80), Signature, place, "an x87 float is an i80")
            }
            Passing::Lane { count, .. } => {
                taken = count.max(1).into();
                let lanes =
                    (0..count).map(|index| Param { ty, passing: Passing::Lane { index, count } });
                let is_whole = list.iter().copied().take(taken).eq(lanes);
                require!(
                    is_whole,
                    Signature,
                    place,
                    "the lanes of a vector of {count} {ty} are not all there in order"
                );
            }
        }
        list = &list[taken..];
    }
    Ok(())
}
