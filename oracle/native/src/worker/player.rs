//! Playing a script, in the worker process. Nothing here allocates.

use super::switch::{self, Registers};
use crate::protocol::{
    Area, Failure, Host, MAX_BINDINGS, MAX_READS, OpaqueSite, Place, Report, Site, Step, Stop, Word,
};
use phizz_ir::semantics::{Concrete, is_nan};
use phizz_ir::{EntityRef, PReg, Width};
use phizz_oracle::interpreter::OpaqueMix;
use phizz_x64::registers::{CALLEE_SAVED, CALLER_SAVED, GPR, RSP, SCRATCH, class_of, number};

/// How much of the stack below its pointer a callee is taken to overwrite.
const CALLEE_STACK_BYTES: u64 = 256;

/// Where a step looked, and what it found there.
type Found = (u64, u64);

pub struct Player {
    host: Host,
    registers: Registers,
    /// The general registers as the caller had them.
    on_entry: [u64; 16],
    stop: Stop,
    seed: u64,
    garbage: u64,
    bindings: [u64; MAX_BINDINGS],
    pub reads: [u64; MAX_READS],
    read_count: usize,
}

fn require(holds: bool, found: Found) -> Result<(), Found> {
    if holds { Ok(()) } else { Err(found) }
}

impl Player {
    pub fn new(host: Host) -> Self {
        Self {
            host,
            registers: Registers::ZERO,
            on_entry: [0; 16],
            stop: Stop::Ready,
            seed: 0,
            garbage: 0,
            bindings: [0; MAX_BINDINGS],
            reads: [0; MAX_READS],
            read_count: 0,
        }
    }

    pub fn play(&mut self, sites: &[Site], steps: &[Step], data_bytes: usize) -> Report {
        self.read_count = 0;
        let failure = steps.iter().enumerate().find_map(|(index, &step)| {
            let (place, found) = self.step(step, sites, data_bytes).err()?;
            Some(Failure { step: index, place, found })
        });
        let return_address = self.load(self.stack_pointer()).unwrap_or(0);
        Report { failure, stop: self.stop, return_address, reads: self.read_count }
    }

    fn step(&mut self, step: Step, sites: &[Site], data_bytes: usize) -> Result<(), Found> {
        match step {
            Step::Reset { stack_bytes, seed, ticks } => {
                self.reset(stack_bytes, seed, ticks, data_bytes)?
            }
            Step::Enter { entry, anchor, exit } => {
                self.registers.general[RSP.index()] = anchor;
                self.on_entry = self.registers.general;
                (self.registers.general[RSP.index()], self.registers.rip) = (anchor - 8, entry);
                self.store(anchor - 8, exit)?;
            }
            Step::Run => self.run(sites)?,
            Step::Clobber => self.clobber()?,
            Step::Return => self.return_from_stub()?,
            Step::Unwind => self.unwind(sites)?,
            Step::Put(place, word) => {
                let merged = self.get(place)? & !word.mask | self.value(word) & word.mask;
                self.set(place, merged)?;
            }
            Step::Read(place) => {
                self.reads[self.read_count % MAX_READS] = self.get(place)?;
                self.read_count = (self.read_count + 1).min(MAX_READS);
            }
            Step::Bind { place, object, offset, align } => {
                let found = self.get(place)?;
                let start = found.wrapping_sub(offset);
                self.bindings[usize::from(object.0)] = start;
                require(
                    self.host.offset_in(Area::Stack, start).is_some()
                        && start.is_multiple_of(align),
                    (0, found),
                )?;
            }
            Step::Check(place, word) => {
                let found = self.get(place)?;
                require((found ^ self.value(word)) & word.mask == 0, (0, found & word.mask))?;
                self.set(place, found)?;
            }
            Step::CheckAddress(place, address, number) => {
                let found = self.get(place)?;
                require(found == self.value(address) || found == number, (0, found))?;
                self.set(place, found)?;
            }
            Step::CheckNan(place, ty) => {
                let found = self.get(place)? & ty.width().mask() as u64;
                require(is_nan(&mut Concrete, ty, found.into()) == 1, (0, found))?;
            }
            Step::CheckStop(stop) => require(self.stop == stop, (0, 0))?,
            Step::CheckData => self.check_data(data_bytes)?,
            Step::CheckAlignment(bytes) => {
                let misalignment = (self.stack_pointer() + 8) % bytes;
                require(misalignment == 0, (0, misalignment))?;
            }
            Step::CheckUnwinding => {
                let mut general = self.registers.general;
                let site = self.pop_site(&mut general, sites)?.ok_or((RSP.index() as u64, 0))?;
                self.leave_frame(&mut general, site).map_err(|_| (RSP.index() as u64, 0))?;
                general[RSP.index()] += 8;
                self.check_kept(&general, CALLEE_SAVED.iter().map(|reg| 1 << reg.index()).sum())?;
            }
            Step::CheckKept(registers) => self.check_kept(&self.registers.general, registers)?,
        }
        Ok(())
    }

    fn area(&self, area: Area, bytes: usize) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.host.start_of(area) as *mut u8, bytes)
    }

    fn reset(
        &mut self,
        stack_bytes: u32,
        seed: u64,
        ticks: u32,
        data_bytes: usize,
    ) -> Result<(), Found> {
        for area in [Area::Data, Area::Shadow] {
            // SAFETY: the areas are distinct, and as large as the one that the parent filled.
            unsafe {
                (*self.area(area, data_bytes))
                    .copy_from_slice(&*self.area(Area::Initial, data_bytes))
            };
        }
        (self.seed, self.garbage, self.stop) = (seed, seed, Stop::Ready);
        switch::allow(ticks);
        self.registers.general = std::array::from_fn(|_| self.garbage());
        self.registers.general[RSP.index()] = self.host.start_of(Area::Stack) + Area::BYTES;
        self.scribble(stack_bytes.into())?;
        self.clobber()
    }

    /// A word that is no valid address, and that the same script gives each time.
    fn garbage(&mut self) -> u64 {
        self.garbage =
            self.garbage.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        (self.garbage ^ self.garbage >> 32) & !(1 << 62) | 1 << 63
    }

    fn scribble(&mut self, bytes: u64) -> Result<(), Found> {
        let (top, garbage) = (self.stack_pointer(), self.garbage());
        let bottom = top.wrapping_sub(bytes) & !7;
        let is_stack = |address| self.host.offset_in(Area::Stack, address).is_some();
        require(is_stack(bottom) && is_stack(top.wrapping_sub(8)), (0, top))?;
        // SAFETY: the words are aligned, and both ends are within the stack's area.
        unsafe {
            std::slice::from_raw_parts_mut(bottom as *mut u64, (top - bottom) as usize / 8)
                .fill(garbage)
        };
        Ok(())
    }

    fn clobber(&mut self) -> Result<(), Found> {
        for reg in CALLER_SAVED.into_iter().chain([SCRATCH]) {
            self.registers.general[reg.index()] = self.garbage();
        }
        self.registers.vectors =
            [u128::from(self.garbage()) << 64 | u128::from(self.garbage()); 16];
        self.scribble(CALLEE_STACK_BYTES)
    }

    fn stack_pointer(&self) -> u64 {
        self.registers.general[RSP.index()]
    }

    fn value(&self, word: Word) -> u64 {
        word.object.map_or(0, |object| self.bindings[usize::from(object.0)]).wrapping_add(word.bits)
    }

    /// A pointer to eight bytes of the code's own memory.
    fn checked(&self, address: u64) -> Result<*mut u64, Found> {
        let is_mapped =
            self.host.offset_in(Area::Stack, address).or(self.host.offset_in(Area::Data, address));
        is_mapped.map(|_| address as *mut u64).ok_or((0, address))
    }

    fn load(&self, address: u64) -> Result<u64, Found> {
        // SAFETY: the pointer is checked.
        self.checked(address).map(|pointer| unsafe { pointer.read_unaligned() })
    }

    /// A word of the data is noted as expected, too.
    fn store(&mut self, address: u64, word: u64) -> Result<(), Found> {
        let shadow = self
            .host
            .offset_in(Area::Data, address)
            .map(|offset| self.host.start_of(Area::Shadow) + offset);
        for pointer in
            [self.checked(address)?].into_iter().chain(shadow.map(|shadow| shadow as *mut u64))
        {
            // SAFETY: the pointer is checked, or is as far into an area of the same size.
            unsafe { pointer.write_unaligned(word) };
        }
        Ok(())
    }

    /// The address of `place`, or else its register and the bits before it there.
    fn resolve(&self, place: Place) -> Result<u64, (PReg, u32)> {
        match place {
            Place::Register(reg, offset) => Err((reg, 8 * u32::from(offset))),
            Place::Stack(offset) => Ok(self.stack_pointer().wrapping_add(8 + u64::from(offset))),
            Place::Absolute(address) => Ok(address),
            Place::Object(object, offset) => {
                Ok(self.value(Word { object: Some(object), ..Word::whole(offset) }))
            }
        }
    }

    fn get(&self, place: Place) -> Result<u64, Found> {
        match self.resolve(place) {
            Ok(address) => self.load(address),
            Err((reg, _)) if class_of(reg) == Some(GPR) => Ok(self.registers.general[reg.index()]),
            Err((reg, shift)) => {
                Ok((self.registers.vectors[usize::from(number(reg))] >> shift) as u64)
            }
        }
    }

    fn set(&mut self, place: Place, word: u64) -> Result<(), Found> {
        match self.resolve(place) {
            Ok(address) => self.store(address, word)?,
            Err((reg, _)) if class_of(reg) == Some(GPR) => {
                self.registers.general[reg.index()] = word
            }
            Err((reg, shift)) => {
                let vector = &mut self.registers.vectors[usize::from(number(reg))];
                *vector = *vector & !(u128::from(u64::MAX) << shift) | u128::from(word) << shift;
            }
        }
        Ok(())
    }

    fn run(&mut self, sites: &[Site]) -> Result<(), Found> {
        while self.stop == Stop::Ready {
            // SAFETY: this is the worker.
            self.stop = unsafe { switch::run(&mut self.registers) };
            let mut general = self.registers.general;
            if let Stop::Stub(_) = self.stop
                && let Ok(Some(Site { opaque: Some(opaque), .. })) =
                    self.pop_site(&mut general, sites)
            {
                self.stop = Stop::Opaque(opaque.name);
                if !opaque.is_event {
                    self.compute(opaque)?;
                    self.return_from_stub()?;
                }
            }
        }
        Ok(())
    }

    fn compute(&mut self, opaque: &OpaqueSite) -> Result<(), Found> {
        let place = |index: u32| Place::Stack(16 * index);
        let widths = opaque.widths.iter().map_while(|&bits| Width::new(bits.into()));
        let inputs = (0..).zip(widths).map(|(index, width)| {
            let [low, high] = [0, 8].map(|half| self.get(place(index).plus(half)).unwrap_or(0));
            (u128::from(high) << 64 | u128::from(low)) & width.mask()
        });
        let hash = OpaqueMix { name: opaque.name }.hash(self.seed, 0, inputs);
        (0..opaque.results).try_for_each(|index| {
            let bits = OpaqueMix::result(hash, index.into(), Width::MAX).bits;
            self.set(place(index), bits as u64)?;
            self.set(place(index).plus(8), (bits >> 64) as u64)
        })
    }

    fn return_from_stub(&mut self) -> Result<(), Found> {
        (self.registers.rip, self.stop) = (self.load(self.stack_pointer())?, Stop::Ready);
        self.registers.general[RSP.index()] += 8;
        Ok(())
    }

    /// Pops a return address, and gives its call unless that is outside the code.
    fn pop_site<'s>(
        &self,
        general: &mut [u64; 16],
        sites: &'s [Site],
    ) -> Result<Option<&'s Site>, Found> {
        let return_address = self.load(general[RSP.index()])?;
        general[RSP.index()] += 8;
        Ok(sites
            .binary_search_by_key(&return_address, |site| site.return_address)
            .ok()
            .map(|index| &sites[index]))
    }

    /// Undoes the prologue of the function that `site` is in.
    fn leave_frame(&self, general: &mut [u64; 16], site: &Site) -> Result<(), Found> {
        let anchor = general[site.anchor.0.index()].wrapping_add(site.anchor.1.into());
        for (reg, depth) in CALLEE_SAVED.into_iter().zip(site.saved) {
            if let Some(depth) = depth {
                general[reg.index()] = self.load(anchor.wrapping_sub(depth.into()))?;
            }
        }
        general[RSP.index()] = anchor.wrapping_sub(8);
        self.load(general[RSP.index()]).map(drop)
    }

    fn unwind(&mut self, sites: &[Site]) -> Result<(), Found> {
        let mut general = self.registers.general;
        self.stop = Stop::Unwound;
        while let Some(site) = self.pop_site(&mut general, sites)? {
            if let Some(pad) = site.pad {
                (self.registers.rip, self.stop) = (pad, Stop::Ready);
                break;
            }
            let below = general[RSP.index()];
            self.leave_frame(&mut general, site)?;
            require(general[RSP.index()] >= below, (0, below))?;
        }
        self.registers.general = general;
        Ok(())
    }

    fn check_data(&self, bytes: usize) -> Result<(), Found> {
        // SAFETY: the code is stopped, and both areas are as large as the one that the parent filled.
        let [data, shadow] =
            [Area::Data, Area::Shadow].map(|area| unsafe { &*self.area(area, bytes) });
        if data == shadow {
            return Ok(());
        }
        let offset = data.iter().zip(shadow).position(|(a, b)| a != b).unwrap_or(0) & !7;
        let address = self.host.start_of(Area::Data) + offset as u64;
        Err((address, self.load(address)?))
    }

    fn check_kept(&self, general: &[u64; 16], registers: u16) -> Result<(), Found> {
        let is_checked = |&index: &usize| registers >> index & 1 == 1 || index == RSP.index();
        let changed =
            (0..16).filter(is_checked).find(|&index| general[index] != self.on_entry[index]);
        changed.map_or(Ok(()), |index| Err((index as u64, general[index])))
    }
}
