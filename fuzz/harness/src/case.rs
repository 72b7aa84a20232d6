//! One function, with everything needed to check a subject on it.

use phizz_ir::{
    Base, Block, Constant, Definition, Function, Relocation, SlotNumbers, Symbol, Symbols,
};
use phizz_oracle::interpreter::Input;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::Arc;

/// The name of a pass or an option, or an option's value. Only the subject knows what it means.
pub type Name = Cow<'static, str>;

/// What a subject is to do with a function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// The passes to run, in order.
    pub passes: Vec<Name>,
    /// Options with their values. A later one overrides an earlier one.
    pub options: Vec<(Name, Name)>,
}

impl Plan {
    /// These passes, with default options.
    pub fn new(passes: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        Self { passes: passes.into_iter().map(Into::into).collect(), options: Vec::new() }
    }

    /// This plan with the passes of `other`, if it has any, and with its options on top.
    #[must_use]
    pub fn overridden_by(&self, other: &Self) -> Self {
        let passes = if other.passes.is_empty() { &self.passes } else { &other.passes };
        Self { passes: passes.clone(), options: [&self.options[..], &other.options].concat() }
    }

    /// The value that the plan gives `option`.
    pub fn option(&self, option: &str) -> Option<&str> {
        self.options.iter().rev().find(|(name, _)| name == option).map(|(_, value)| &**value)
    }
}

/// A function, the passes to run on it, and the inputs to compare them on.
#[derive(Clone, Debug)]
pub struct Case {
    /// The symbols that the function refers to.
    pub symbols: Arc<Symbols>,
    /// The function before any pass.
    pub function: Function,
    /// What the subject does with it.
    pub plan: Plan,
    /// What the interpreter runs it on.
    pub inputs: Vec<Input>,
    /// How long the function may run on each input.
    pub fuel: u64,
}

impl Case {
    /// The fuel for inputs on which a function is expected to end.
    pub const AMPLE_FUEL: u64 = 10_000_000;

    /// A case with no passes or inputs, made of a well-formed `function` and only the symbols
    /// that it can reach. Every handle is numbered afresh, in order of appearance.
    pub fn extract(symbols: &Symbols, function: &Function) -> Self {
        Self::extract_with(SlotNumbers::Afresh, symbols, function)
    }

    /// Like [`Case::extract`], and the slots may keep their numbers.
    pub fn extract_with(slots: SlotNumbers, symbols: &Symbols, function: &Function) -> Self {
        let mut extractor = Extractor {
            from: symbols,
            to: Symbols::default(),
            queue: Vec::new(),
            known: FxHashMap::default(),
        };
        let (extracted, blocks) =
            function.renumbered_with(slots, |symbol| extractor.symbol(symbol));
        let own_block = |owner, block| blocks[block].expand().filter(|_| owner == function.symbol);
        while let Some(symbol) = extractor.queue.pop() {
            extractor.translate(symbol, own_block);
        }
        let mut case = Self {
            symbols: Arc::new(extractor.to),
            function: extracted,
            plan: Plan::default(),
            inputs: Vec::new(),
            fuel: Self::AMPLE_FUEL,
        };
        case.forget_foreign_blocks();
        case
    }

    /// This case with nothing unused in it, and with every handle numbered afresh.
    #[must_use]
    pub fn tidied(&self) -> Self {
        let Self { symbols, function, .. } = Self::extract(&self.symbols, &self.function);
        Self {
            symbols,
            function,
            plan: self.plan.clone(),
            inputs: self.inputs.clone(),
            fuel: self.fuel,
        }
    }

    /// Like [`Case::tidied`], but the blocks' handles stay in their order.
    #[must_use]
    pub fn compacted(&self) -> Self {
        let layout: Vec<Block> = self.function.blocks().collect();
        let mut by_handle = layout.clone();
        by_handle[1..].sort_unstable();
        let mut sorted = self.clone();
        lay_out(&mut sorted.function, by_handle.iter().copied());

        let mut case = sorted.tidied();
        let renamed: FxHashMap<Block, Block> =
            by_handle.into_iter().zip(case.function.blocks()).collect();
        lay_out(&mut case.function, layout.iter().map(|block| renamed[block]));
        case.function.update_edges();
        case
    }

    /// Another function's body does not come along, so its own address stands in for its blocks'.
    fn forget_foreign_blocks(&mut self) {
        let function = &mut self.function;
        for inst in function.all_insts().collect::<Vec<_>>() {
            for index in 0..function.inputs(inst).len() {
                if let Some(Constant::Address(Base::Block(owner, _), offset)) =
                    function.as_constant(function.inputs(inst)[index])
                    && owner != function.symbol
                {
                    let address = function.constant(Constant::Address(Base::Symbol(owner), offset));
                    function.inputs_mut(inst)[index].kind = address.kind;
                }
            }
        }
    }
}

fn lay_out(function: &mut Function, blocks: impl Iterator<Item = Block>) {
    blocks.reduce(|previous, block| {
        function.place_block_after(block, previous);
        block
    });
}

/// Copies symbols into a new table as they are asked for.
struct Extractor<'a> {
    from: &'a Symbols,
    to: Symbols,
    known: FxHashMap<Symbol, Symbol>,
    /// The copies whose definitions still hold handles of the old table.
    queue: Vec<Symbol>,
}

impl Extractor<'_> {
    fn symbol(&mut self, old: Symbol) -> Symbol {
        *self.known.entry(old).or_insert_with(|| {
            let new = self.to.define(self.from.name(old), self.from[old].clone());
            self.queue.push(new);
            new
        })
    }

    fn translate(&mut self, symbol: Symbol, own_block: impl Fn(Symbol, Block) -> Option<Block>) {
        if let Definition::Alias(target, offset) = self.to[symbol].definition {
            self.to.get_mut(symbol).definition = Definition::Alias(self.symbol(target), offset);
        }
        let mut relocations = self.to[symbol].relocations().to_vec();
        for base in relocations.iter_mut().flat_map(Relocation::bases_mut) {
            *base = match *base {
                Base::Block(owner, block) if let Some(block) = own_block(owner, block) => {
                    Base::Block(self.symbol(owner), block)
                }
                Base::Symbol(target) | Base::Block(target, _) => Base::Symbol(self.symbol(target)),
                slot @ Base::Slot(_) => slot,
            };
        }
        self.to.get_mut(symbol).relocations_mut().copy_from_slice(&relocations);
    }
}
