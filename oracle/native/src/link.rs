//! Laying out code and data as the worker will have them.
//!
//! A symbol gets its place when it is first asked for, so a function of a large module costs only
//! what it uses. An outside function becomes a stub that stops the code.

use crate::Skip;
use crate::protocol::{Area, Host, MAX_OPAQUE_INPUTS, OpaqueSite, STUB_BYTES, Site};
use crate::worker::library_function;
use phizz_ir::{Base, Definition, Effects, Function, Inst, Opcode, Symbol, Symbols, Variable};
use phizz_oracle::interpreter::OpaqueMix;
use phizz_x64::code::{Code, Reach, Reference, Referent, Unwind};
use phizz_x64::registers::{CALLEE_SAVED, RSP};
use phizz_x64::routines;
use rustc_hash::FxHashMap;

/// The name of the stub that the outermost function returns to.
pub const EXIT: &str = "its caller";
/// The space around each variable, in which a stray write shows.
const MARGIN: u64 = 16;
const CALL_INDIRECT: [u8; 2] = [0xff, 0x15];
const JUMP_INDIRECT: [u8; 2] = [0xff, 0x25];

/// A function that has been through `emit`.
#[derive(Clone, Copy)]
pub struct Compiled<'a> {
    /// The function as it was emitted.
    pub function: &'a Function,
    /// Its machine code.
    pub code: &'a Code,
}

/// The contents of the worker's memory. Its buffers are reused.
#[derive(Default)]
pub struct Linked {
    pub code: Vec<u8>,
    pub data: Vec<u8>,
    /// By ascending address.
    pub sites: Vec<Site>,
    /// The position of each function's body, and its address.
    bodies: FxHashMap<Symbol, (usize, u64)>,
    addresses: FxHashMap<Referent, u64>,
    /// The address of each word of the offset table, by its value.
    table: FxHashMap<u64, u64>,
    /// The variables whose initializers have yet to be written.
    unwritten: Vec<(Symbol, u64)>,
}

/// How the functions are run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Every call is an outside call, and only constants start with their initializers.
    Isolated,
    Program,
}

pub struct Linker<'a> {
    pub host: Host,
    pub symbols: &'a Symbols,
    pub functions: &'a [Compiled<'a>],
    pub mode: Mode,
    pub out: &'a mut Linked,
}

/// Whether the interpreter makes an event of an opaque instruction with these effects.
pub fn is_event(effects: Effects) -> bool {
    effects.intersects(Effects::WRITES | Effects::CALLS | Effects::ORDERED)
}

impl<'a> Linker<'a> {
    /// Starts afresh with the code of the functions, and all that it refers to.
    pub fn link(&mut self) -> Result<(), Skip> {
        let Linked { code, data, sites, bodies, addresses, table, unwritten } = self.out;
        code.clear();
        data.clear();
        sites.clear();
        bodies.clear();
        addresses.clear();
        table.clear();
        unwritten.clear();
        for (position, compiled) in self.functions.iter().enumerate() {
            let start = self.append_code(&compiled.code.bytes, 16);
            self.out.bodies.insert(compiled.function.symbol, (position, start));
            self.add_sites(*compiled, start)?;
        }
        for Compiled { function, code } in self.functions {
            let start = self.entry(function.symbol);
            code.references.iter().try_for_each(|&reference| self.resolve(start, reference))?;
        }
        Ok(())
    }

    /// The address of the body of `symbol`.
    pub fn entry(&self, symbol: Symbol) -> u64 {
        self.out.bodies[&symbol].1
    }

    fn append_code(&mut self, bytes: &[u8], align: usize) -> u64 {
        let start = self.out.code.len().next_multiple_of(align);
        self.out.code.resize(start, 0xcc);
        self.out.code.extend_from_slice(bytes);
        self.host.start_of(Area::Code) + start as u64
    }

    fn add_sites(
        &mut self,
        Compiled { function, code }: Compiled<'_>,
        start: u64,
    ) -> Result<(), Skip> {
        let (mut anchor, mut saved) = ((RSP, 8), [None; CALLEE_SAVED.len()]);
        let mut changes = code.unwinding.iter().peekable();
        for call in &code.calls {
            while let Some(&(_, change)) = changes.next_if(|(offset, _)| *offset < call.end) {
                match change {
                    Unwind::Anchor(reg, offset) => anchor = (reg, offset),
                    Unwind::Saved(reg, depth) => {
                        let index = CALLEE_SAVED.iter().position(|&saved| saved == reg);
                        saved[index.expect("only callee-saved registers are noted")] = Some(depth);
                    }
                }
            }
            let (return_address, opaque) =
                (start + u64::from(call.end), opaque_site(function, call.inst)?);
            let pad = call.pad.map(|pad| start + u64::from(code.blocks[pad]));
            self.out.sites.push(Site { return_address, pad, anchor, saved, opaque });
        }
        Ok(())
    }

    fn resolve(
        &mut self,
        start: u64,
        Reference { offset, referent, reach, addend }: Reference,
    ) -> Result<(), Skip> {
        let address = self.address(referent)?;
        let destination = match reach {
            Reach::Direct | Reach::Call => address,
            Reach::Table | Reach::TableCall => self.table_word(address),
            Reach::ThreadTable => self.table_word(address.wrapping_sub(self.host.thread_pointer)),
            Reach::ThreadDescriptor => {
                self.descriptor(address.wrapping_sub(self.host.thread_pointer))
            }
        };
        let place = start + u64::from(offset);
        let distance = destination.wrapping_add_signed(addend.into()).wrapping_sub(place) as u32;
        let at = (place - self.host.start_of(Area::Code)) as usize;
        self.out.code[at..at + 4].copy_from_slice(&distance.to_le_bytes());
        Ok(())
    }

    fn table_word(&mut self, value: u64) -> u64 {
        self.out.table.get(&value).copied().unwrap_or_else(|| {
            let address = self.append_code(&value.to_le_bytes(), 8);
            *self.out.table.entry(value).or_insert(address)
        })
    }

    /// A function that gives a thread-local's distance from the thread pointer, and that distance.
    fn descriptor(&mut self, distance: u64) -> u64 {
        /// `mov rax, [rax + 8]` and `ret`.
        const GIVE_DISTANCE: [u8; 5] = [0x48, 0x8b, 0x40, 0x08, 0xc3];
        let function = self.append_code(&GIVE_DISTANCE, 8);
        self.append_code([function, distance].map(u64::to_le_bytes).as_flattened(), 8)
    }

    /// A jump to `library`, or else a call of the hook.
    fn stub(&mut self, library: Option<u64>) -> u64 {
        let word = self.table_word(library.unwrap_or(self.host.hook));
        let stub = self.append_code(
            if library.is_some() { &JUMP_INDIRECT } else { &CALL_INDIRECT },
            STUB_BYTES as usize,
        );
        self.append_code(&(word.wrapping_sub(stub + 6) as u32).to_le_bytes(), 1);
        stub
    }

    /// The address of `referent` in the worker.
    pub fn address(&mut self, referent: Referent) -> Result<u64, Skip> {
        if let Some(&address) = self.out.addresses.get(&referent) {
            return Ok(address);
        }
        let address = match referent {
            Referent::Runtime(name) if let Some(code) = routines::code(name) => {
                self.append_code(&code.bytes, 16)
            }
            Referent::Runtime(name) => self.stub(library_function(name)),
            Referent::Module(Base::Symbol(symbol)) => self.place_symbol(symbol)?,
            Referent::Module(Base::Block(owner, block)) => {
                let &(position, start) = self.out.bodies.get(&owner).ok_or(Skip::UnknownMemory)?;
                start + u64::from(self.functions[position].code.blocks[block])
            }
            Referent::Module(Base::Slot(_)) => unreachable!("a slot has no fixed address"),
        };
        self.out.addresses.insert(referent, address);
        Ok(address)
    }

    fn place_symbol(&mut self, symbol: Symbol) -> Result<u64, Skip> {
        let info = &self.symbols[symbol];
        match &info.definition {
            Definition::Alias(other, offset) => Ok(self
                .address(Referent::Module(Base::Symbol(*other)))?
                .wrapping_add_signed(*offset)),
            Definition::Function(_) if self.mode == Mode::Isolated => Ok(self.stub(None)),
            Definition::Function(_) => Ok(match self.out.bodies.get(&symbol) {
                Some(&(_, start)) => start,
                None => self.stub(library_function(self.symbols.name(symbol))),
            }),
            Definition::Variable(variable) => {
                let address = self.reserve_data(variable.size, info.align.bytes())?;
                self.out.unwritten.push((symbol, address));
                Ok(address)
            }
        }
    }

    /// The address of so many new bytes of data, which start as zeros.
    pub fn reserve_data(&mut self, bytes: u64, align: u64) -> Result<u64, Skip> {
        /// In isolation all of the data is compared at each call.
        const MAX_COMPARED: u64 = 1 << 18;
        let data = self.host.start_of(Area::Data);
        let address =
            (data + self.out.data.len() as u64 + MARGIN).next_multiple_of(align.max(MARGIN));
        let end = (address - data).saturating_add(bytes).saturating_add(MARGIN);
        if end > if self.mode == Mode::Isolated { MAX_COMPARED } else { Area::BYTES } {
            return Err(Skip::TooLarge);
        }
        self.out.data.resize(end as usize, 0);
        Ok(address)
    }

    /// Writes the initializers of the variables that have been asked for, and of those they name.
    pub fn write_initializers(&mut self) -> Result<(), Skip> {
        while let Some((symbol, address)) = self.out.unwritten.pop() {
            let Definition::Variable(Variable { initializer: Some(initializer), constant, .. }) =
                &self.symbols[symbol].definition
            else {
                continue;
            };
            if !constant && self.mode == Mode::Isolated {
                continue;
            }
            let start = (address - self.host.start_of(Area::Data)) as usize;
            self.out.data[start..][..initializer.bytes.len()].copy_from_slice(&initializer.bytes);
            for relocation in &initializer.relocations {
                let from = relocation
                    .relative_to
                    .map_or(Ok(0), |base| self.address(Referent::Module(base)))?;
                let to = self.address(Referent::Module(relocation.target))?;
                let value =
                    to.wrapping_add_signed(relocation.addend).wrapping_sub(from).to_le_bytes();
                let value = &value[..relocation.width.bytes() as usize];
                self.out.data[start + relocation.offset as usize..][..value.len()]
                    .copy_from_slice(value);
            }
        }
        Ok(())
    }

    /// What has its stub or its start at `address`.
    pub fn referent_at(&self, address: u64) -> Option<Referent> {
        let is_alias = |referent: &Referent| matches!(*referent, Referent::Module(Base::Symbol(symbol)) if matches!(self.symbols[symbol].definition, Definition::Alias(..)));
        let mut found = self
            .out
            .addresses
            .iter()
            .filter(|&(referent, &at)| at == address && !is_alias(referent));
        found.next().map(|(&referent, _)| referent)
    }

    /// The function whose body holds `address`, and the distance from its start.
    pub fn body_at(&self, address: u64) -> Option<(Compiled<'a>, u64)> {
        let position = self
            .functions
            .partition_point(|compiled| self.entry(compiled.function.symbol) <= address);
        let compiled = self.functions[position.checked_sub(1)?];
        let offset = address - self.entry(compiled.function.symbol);
        (offset < compiled.code.bytes.len() as u64).then_some((compiled, offset))
    }

    /// An address as a reader would name it, in words that do not change from run to run.
    pub fn describe(&self, address: u64) -> String {
        let name = |symbol| format!("@{}", self.symbols.name(symbol).escape_debug());
        let is_below = |&(referent, &start): &(&Referent, &u64)| {
            matches!(referent, Referent::Module(Base::Symbol(_)))
                && (self.host.start_of(Area::Data)..=address).contains(&start)
        };
        let variable = self.out.addresses.iter().filter(is_below).max_by_key(|&(_, start)| start);
        match (self.referent_at(address), self.body_at(address), variable) {
            (Some(Referent::Runtime(name)), ..) => name.to_owned(),
            (Some(Referent::Module(Base::Symbol(symbol))), ..) => name(symbol),
            (_, Some((compiled, offset)), _) => {
                format!("byte {offset} of {}", name(compiled.function.symbol))
            }
            (.., Some((&Referent::Module(Base::Symbol(symbol)), start)))
                if self.host.offset_in(Area::Data, address).is_some() =>
            {
                format!("{}+{}", name(symbol), address - start)
            }
            _ => match self.host.offset_in(Area::Stack, address) {
                Some(offset) => format!("the top of the stack - {}", Area::BYTES - offset),
                None => format!("{address:#x}"),
            },
        }
    }
}

fn opaque_site(function: &Function, inst: Inst) -> Result<Option<OpaqueSite>, Skip> {
    let Opcode::Opaque(opaque) = function.opcode(inst) else { return Ok(None) };
    let (info, (defs, inputs)) = (&function[opaque], function.defs_and_inputs(inst));
    if info.effects.contains(Effects::READS) && !is_event(info.effects) {
        return Err(Skip::InventedMeaning);
    }
    let mut widths = [0; MAX_OPAQUE_INPUTS];
    for (index, ty) in inputs.iter().filter_map(|&input| function.type_of(input)).enumerate() {
        *widths.get_mut(index).ok_or(Skip::TooLarge)? = ty.bits() as u8;
    }
    let (name, results) = (OpaqueMix::named(&info.name).name, defs.len() as u32);
    Ok(Some(OpaqueSite { name, is_event: is_event(info.effects), widths, results }))
}
