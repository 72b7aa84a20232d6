//! The physical registers that an allocator claims to have chosen, against the live intervals.
//!
//! The intervals have been checked by now, so two values interfere exactly if their segments meet.

use super::slot_indexes::SlotIndexes;
use super::subject::Subject;
use super::violation::{Place, Verdict, fail, require};
use super::{Point, Segment};
use crate::analysis::refill;
use phizz_ir::{Block, EntityRef, Home, Inst, OperandFlags, OperandKind, PReg, VReg};

/// A segment, in the root of the register that it was given.
#[derive(Clone, Copy)]
struct Tenancy {
    root: PReg,
    segment: Segment,
}

#[derive(Default)]
pub(super) struct Assignment {
    chosen: Vec<Option<PReg>>,
    /// By root, and then in order.
    tenancies: Vec<Tenancy>,
    /// For each root, where the code itself last wrote it.
    written: Vec<Point>,
}

impl Assignment {
    pub fn check(
        &mut self,
        subject: Subject<'_>,
        indexes: &SlotIndexes,
        segments: &[Segment],
        claimed: &[(VReg, PReg)],
    ) -> Verdict {
        let (function, target) = (subject.function, subject.target(Place::Function)?);
        refill(&mut self.chosen, function.vregs().len(), None);
        for &(reg, register) in claimed {
            check_class(subject, reg, register)?;
            self.chosen[reg.index()] = Some(register);
        }
        self.tenancies.clear();
        for &segment in segments {
            let Some(register) = self.chosen[segment.reg.index()] else {
                let place = indexes.locate(subject, segment.start);
                fail!(
                    Assignment,
                    place,
                    "{} is live, but has no register",
                    subject.vreg(segment.reg)
                );
            };
            self.tenancies.push(Tenancy { root: target.registers[register].root, segment });
        }
        self.tenancies.sort_unstable_by_key(|tenancy| (tenancy.root, tenancy.segment.start));
        for [earlier, later] in self.tenancies.array_windows() {
            require!(
                earlier.root != later.root || earlier.segment.end <= later.segment.start,
                Interference,
                indexes.locate(subject, later.segment.start),
                "{} and {} are both live in {}",
                subject.vreg(earlier.segment.reg),
                subject.vreg(later.segment.reg),
                subject.preg(later.root)
            );
        }
        refill(&mut self.written, target.registers.len(), Point::default());
        function.blocks().try_for_each(|block| self.check_physical(subject, indexes, block))
    }

    /// Checks that no value stands where the code of `block` names or destroys a register.
    fn check_physical(
        &mut self,
        subject: Subject<'_>,
        indexes: &SlotIndexes,
        block: Block,
    ) -> Verdict {
        let (function, target) = (subject.function, subject.function.machine());
        let (start, end) = indexes.bounds(block);
        for inst in function.insts(block).filter(|&inst| !function.opcode(inst).is_debug()) {
            let ((defs, inputs), point) = (function.defs_and_inputs(inst), indexes.point(inst));
            for input in inputs.iter().filter(|input| !input.is_undef()) {
                match input.kind {
                    OperandKind::Physical(reg, _) => {
                        self.check_kept(subject, inst.into(), reg, start, point.register())?;
                    }
                    OperandKind::Clobbers(set) => {
                        for &reg in &target.clobber_sets[set].registers {
                            self.check_free(
                                subject,
                                inst.into(),
                                reg,
                                point.register(),
                                point.register(),
                            )?;
                        }
                    }
                    _ => {}
                }
            }
            for def in defs {
                let Some(reg) = def.preg() else { continue };
                let is_early = def.flags.contains(OperandFlags::EARLY_CLOBBER);
                let slot = if is_early { point.early_clobber() } else { point.register() };
                self.check_free(subject, inst.into(), reg, slot, point.dead())?;
                self.written[target.registers[reg].root.index()] = slot;
            }
            self.check_exits(subject, inst, start, point.dead())?;
        }
        for &reg in function.fall_through(block).map_or(&[][..], |next| function.live_ins(next)) {
            self.check_kept(subject, block.into(), reg, start, end)?;
        }
        Ok(())
    }

    fn check_exits(&self, subject: Subject<'_>, inst: Inst, start: Point, end: Point) -> Verdict {
        let function = subject.function;
        let mut needed = function.targets(inst).flat_map(|target| function.live_ins(target));
        needed.try_for_each(|&reg| self.check_kept(subject, inst.into(), reg, start, end))
    }

    /// `reg` is read at `end`, in a block that begins at `start`.
    fn check_kept(
        &self,
        subject: Subject<'_>,
        place: Place,
        reg: PReg,
        start: Point,
        end: Point,
    ) -> Verdict {
        let root = subject.function.machine().registers[reg].root;
        self.check_free(subject, place, reg, self.written[root.index()].max(start), end)
    }

    /// No segment in the root of `reg` may end after `start` and begin before `end`.
    fn check_free(
        &self,
        subject: Subject<'_>,
        place: Place,
        reg: PReg,
        start: Point,
        end: Point,
    ) -> Verdict {
        let root = subject.function.machine().registers[reg].root;
        let next = self.tenancies.partition_point(|t| (t.root, t.segment.end) <= (root, start));
        match self.tenancies.get(next) {
            Some(&Tenancy { root: found, segment }) if found == root && segment.start < end => {
                fail!(
                    Interference,
                    place,
                    "{} is live in {}, which is needed or destroyed here",
                    subject.vreg(segment.reg),
                    subject.preg(reg)
                )
            }
            _ => Ok(()),
        }
    }
}

fn check_class(subject: Subject<'_>, reg: VReg, register: PReg) -> Verdict {
    let (function, place) = (subject.function, Place::Function);
    let info = subject.register(register, place)?;
    require!(
        reg.index() < function.vregs().len(),
        Handle,
        place,
        "{} was never made",
        subject.vreg(reg)
    );
    let mut classes = function.machine().classes.iter();
    let suits = classes.any(|(class, info)| {
        let is_wanted = match function.home(reg) {
            Home::Any => true,
            Home::Bank(bank) => bank == info.bank,
            Home::Class(own) => own == class,
        };
        is_wanted && info.registers.contains(&register)
    });
    require!(
        suits && !info.reserved && function.vreg_type(reg).width() <= info.part.width,
        Assignment,
        place,
        "{} is given {}, which is not in its class",
        subject.vreg(reg),
        subject.preg(register)
    );
    Ok(())
}
