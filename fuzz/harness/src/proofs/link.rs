//! Comparing the functions of two modules, each of which has its own symbols.

use phizz_ir::{
    Base, Block, Constant, Definition, EntityRef, Function, Module, Opcode, Position, PrimaryMap,
    Relocation, Slot, Symbol, Symbols,
};
use phizz_oracle::interpreter::Image;
use phizz_oracle::prover::{Prover, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};

/// The symbols of two modules in one table, in which those of the first keep their handles.
pub struct Linked {
    /// The table.
    pub symbols: Symbols,
    /// The handle of each symbol of the second module.
    handles: PrimaryMap<Symbol, Symbol>,
    /// For each function, the handles that the second's address-taken blocks have in the first.
    blocks: FxHashMap<Symbol, Vec<(Block, Block)>>,
    /// The symbols that lead to data which the two define differently, each with that data.
    disputed: FxHashMap<Symbol, Symbol>,
}

/// A verdict, and the two functions as they were compared. Instructions keep their handles.
pub struct Comparison {
    /// The verdict.
    pub verdict: Verdict,
    /// The source and the target.
    pub functions: [Function; 2],
}

impl Linked {
    /// Matches the symbols of two modules by name.
    pub fn new(before: &Module, after: &Module) -> Self {
        let mut symbols = before.symbols.clone();
        let handle = |(symbol, info): (Symbol, &phizz_ir::SymbolInfo)| {
            let name = after.symbols.name(symbol);
            symbols.find(name).unwrap_or_else(|| symbols.define(name, info.clone()))
        };
        let handles: PrimaryMap<Symbol, Symbol> = after.symbols.iter().map(handle).collect();
        let bodies: FxHashMap<_, _> =
            before.functions.iter().map(|body| (body.symbol, body)).collect();
        let pair = |theirs: &Function| {
            let symbol = handles[theirs.symbol];
            Some((symbol, match_labels(bodies.get(&symbol)?, theirs)))
        };
        let blocks = after.functions.iter().filter_map(pair).collect();
        let mut linked = Self { symbols, handles, blocks, disputed: FxHashMap::default() };
        let mut pending = Vec::new();
        for (old, info) in after.symbols.iter() {
            let (symbol, mut info) = (linked.handles[old], info.clone());
            if let Definition::Alias(target, _) = &mut info.definition {
                *target = linked.handles[*target];
            }
            info.relocations_mut()
                .iter_mut()
                .flat_map(Relocation::bases_mut)
                .for_each(|base| *base = linked.base(*base));
            match (before.symbols.get(symbol).map(|ours| &ours.definition), &info.definition) {
                (None, _) => *linked.symbols.get_mut(symbol) = info,
                (Some(Definition::Function(_)), Definition::Function(_)) => {}
                (Some(ours), theirs)
                    if ours == theirs && before.symbols[symbol].align == info.align => {}
                _ => pending.push((symbol, symbol)),
            }
        }
        linked.spread_disputes(pending);
        linked
    }

    fn spread_disputes(&mut self, mut pending: Vec<(Symbol, Symbol)>) {
        let mut holders = FxHashMap::<Symbol, Vec<Symbol>>::default();
        for (holder, info) in self.symbols.iter() {
            let held = info.relocations().iter().flat_map(Relocation::bases).filter_map(symbol_of);
            let alias = if let Definition::Alias(target, _) = info.definition {
                Some(target)
            } else {
                None
            };
            held.chain(alias).for_each(|symbol| holders.entry(symbol).or_default().push(holder));
        }
        while let Some((symbol, cause)) = pending.pop() {
            self.disputed.entry(symbol).or_insert(cause);
            pending.extend(
                holders.remove(&symbol).into_iter().flatten().map(|holder| (holder, cause)),
            );
        }
    }

    fn base(&self, base: Base) -> Base {
        match base {
            Base::Symbol(symbol) => Base::Symbol(self.handles[symbol]),
            Base::Block(owner, block) => {
                let owner = self.handles[owner];
                let renamed =
                    self.blocks.get(&owner).into_iter().flatten().find(|it| it.0 == block);
                Base::Block(owner, renamed.map_or(block, |it| it.1))
            }
            Base::Slot(_) => base,
        }
    }

    /// A function of the second module, in terms of the one table.
    pub fn translate(&self, function: &Function) -> Function {
        let mut function = function.clone();
        function.symbol = self.handles[function.symbol];
        function.personality = function.personality.map(|symbol| self.handles[symbol]);
        change_bases(&mut function, |base| self.base(base));
        for inst in function.all_insts().collect::<Vec<_>>() {
            if let Opcode::LandingPad(pad) = function.opcode(inst) {
                let mut info = function[pad].clone();
                info.symbols_mut().for_each(|symbol| *symbol = self.handles[*symbol]);
                let pad = function.add_pad(info);
                function.set_opcode(inst, Opcode::LandingPad(pad));
            }
        }
        if let Some(labels) = self.blocks.get(&function.symbol) {
            renumber_blocks(&mut function, labels);
        }
        function
    }

    /// Data that one of these functions can reach, and that the modules define differently.
    pub fn dispute(&self, functions: [&Function; 2]) -> Option<&str> {
        let mut named =
            functions.into_iter().flat_map(bases).filter_map(|(_, base)| symbol_of(base));
        named.find_map(|symbol| self.disputed.get(&symbol)).map(|&cause| self.symbols.name(cause))
    }

    /// Compares a function of the first module with a [translated](Linked::translate) one.
    ///
    /// Two files need not number their stack slots alike, so each likely matching is tried, and a
    /// refutation stands only if all are refuted.
    pub fn compare(
        prover: &mut Prover,
        image: &Image<'_>,
        functions: [&Function; 2],
    ) -> Comparison {
        let mut tried: Vec<Comparison> = Vec::new();
        for order in [SlotOrder::Given, SlotOrder::ExposedFirst, SlotOrder::OfExposure] {
            let functions = functions.map(|function| with_slots_in(order, function));
            if tried.iter().all(|earlier| earlier.functions != functions) {
                let verdict = prover.prove(image, &functions[0], &functions[1]);
                if verdict == Verdict::Proved {
                    return Comparison { verdict, functions };
                }
                tried.push(Comparison { verdict, functions });
            }
        }
        let unknown = tried.iter().position(|it| matches!(it.verdict, Verdict::Unknown(_)));
        tried.swap_remove(unknown.unwrap_or(0))
    }
}

fn symbol_of(base: Base) -> Option<Symbol> {
    if let Base::Symbol(symbol) = base { Some(symbol) } else { None }
}

/// Each base that the code names, with whether the instruction only accesses it.
fn bases(function: &Function) -> impl Iterator<Item = (bool, Base)> {
    function.all_insts().filter(|&inst| !function.opcode(inst).is_debug()).flat_map(move |inst| {
        let accesses = matches!(function.opcode(inst), Opcode::Load(_) | Opcode::Store(_));
        function.inputs(inst).iter().enumerate().filter_map(move |(index, &input)| {
            let Constant::Address(base, _) = function.as_constant(input)? else { return None };
            Some((accesses && index == 0, base))
        })
    })
}

fn change_bases(function: &mut Function, change: impl Fn(Base) -> Base) {
    for inst in function.all_insts().collect::<Vec<_>>() {
        for index in 0..function.inputs(inst).len() {
            if let Some(Constant::Address(base, offset)) =
                function.as_constant(function.inputs(inst)[index])
            {
                let changed = function.constant(Constant::Address(change(base), offset));
                function.inputs_mut(inst)[index].kind = changed.kind;
            }
        }
    }
}

/// Pairs the address-taken blocks by name, and those that have no namesake in order.
fn match_labels(ours: &Function, theirs: &Function) -> Vec<(Block, Block)> {
    let [mut free, labels] = [ours, theirs].map(|function| {
        function.blocks().filter(|&block| function.is_address_taken(block)).collect::<Vec<_>>()
    });
    let (mut pairs, mut nameless) = (Vec::new(), Vec::new());
    for label in labels {
        let name = theirs.names().blocks.get(&label);
        match free.iter().position(|block| name.is_some() && ours.names().blocks.get(block) == name)
        {
            Some(at) => pairs.push((label, free.remove(at))),
            None => nameless.push(label),
        }
    }
    let spare = (ours.block_bound()..).map(Block::new);
    pairs.extend(nameless.into_iter().zip(free.into_iter().chain(spare)));
    pairs
}

/// Gives the first block of each pair the handle of the second, as a block's address hangs on it.
fn renumber_blocks(function: &mut Function, pairs: &[(Block, Block)]) {
    if pairs.iter().all(|(old, new)| old == new) {
        return;
    }
    while pairs.iter().any(|(_, new)| new.index() >= function.block_bound()) {
        function.make_block();
    }
    // All that are involved step aside first.
    let involved: FxHashSet<Block> = pairs.iter().flat_map(|&(old, new)| [old, new]).collect();
    let present: Vec<Block> = function.blocks().filter(|block| involved.contains(block)).collect();
    let aside: FxHashMap<Block, Block> =
        present.into_iter().map(|old| (old, function.make_block())).collect();
    replace_blocks(function, &aside);
    replace_blocks(function, &pairs.iter().map(|(old, new)| (aside[old], *new)).collect());
}

fn replace_blocks(function: &mut Function, replacements: &FxHashMap<Block, Block>) {
    for inst in function.all_insts().collect::<Vec<_>>() {
        for input in function.inputs_mut(inst) {
            input
                .block()
                .and_then(|old| replacements.get(&old))
                .inspect(|&&new| *input = new.into());
        }
    }
    for (&old, &new) in replacements {
        function.place_block_after(new, old);
        function.set_address_taken(new, function.is_address_taken(old));
        for inst in function.insts(old).collect::<Vec<_>>() {
            function.move_inst(inst, Position::End(new));
        }
        let names = &mut function.names_mut().blocks;
        names.remove(&old).map(|name| names.insert(new, name));
        function.remove_block(old);
    }
    function.update_edges();
}

#[derive(Clone, Copy, PartialEq)]
enum SlotOrder {
    Given,
    /// Those whose address is passed on come first, since only they need be matched.
    ExposedFirst,
    /// The same, in the order in which the code names them.
    OfExposure,
}

fn with_slots_in(order: SlotOrder, function: &Function) -> Function {
    let mut first_exposure = vec![usize::MAX; function.slots.len()];
    for (position, (only_accesses, base)) in bases(function).enumerate() {
        if let (Base::Slot(slot), false) = (base, only_accesses) {
            let position = if order == SlotOrder::OfExposure { position } else { 0 };
            first_exposure[slot.index()] = first_exposure[slot.index()].min(position);
        }
    }
    let mut renumbered = function.clone();
    if order != SlotOrder::Given && !first_exposure.is_sorted() {
        let mut slots: Vec<Slot> = function.slots.keys().collect();
        slots.sort_by_key(|slot| first_exposure[slot.index()]);
        renumbered.slots = slots.iter().map(|&slot| function.slots[slot]).collect();
        let new: FxHashMap<Slot, Slot> = slots.into_iter().zip(function.slots.keys()).collect();
        change_bases(&mut renumbered, |base| {
            if let Base::Slot(old) = base { Base::Slot(new[&old]) } else { base }
        });
    }
    renumbered
}
