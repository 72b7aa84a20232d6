//! Which physical registers hold a value, block by block from the live-ins.
//!
//! A register holds a value if any of its bits does: a wide read of a narrow value is in order,
//! and the interpreter judges what becomes of the undefined bits.

use super::subject::Subject;
use super::violation::{Place, Verdict, fail, require};
use crate::analysis::leaves_by_unwinding;
use phizz_ir::target::Target;
use phizz_ir::{Block, EntityRef, Inst, Operand, OperandFlags, OperandKind, PReg};

/// Why some bits of a register stopped holding a value.
#[derive(Clone, Copy)]
enum Loss {
    Killed(Inst),
    DeadDef(Inst),
    Clobbered(Inst),
}

/// One root register. Stale if it is from another scan than the one in hand.
#[derive(Clone, Copy, Default)]
struct Root {
    scan: u64,
    held: u128,
    loss: Option<Loss>,
}

#[derive(Default)]
pub(super) struct Registers {
    roots: Vec<Root>,
    /// How many blocks have been scanned, in all functions.
    scans: u64,
}

impl Registers {
    pub fn check(&mut self, subject: Subject<'_>) -> Verdict {
        let (function, target) = (subject.function, subject.function.machine());
        self.roots.resize(target.registers.len(), Root::default());
        function.blocks().try_for_each(|block| {
            self.scans += 1;
            Scan { subject, target, block, number: self.scans, roots: &mut self.roots }.run()
        })
    }
}

struct Scan<'a> {
    subject: Subject<'a>,
    target: &'a Target,
    block: Block,
    number: u64,
    roots: &'a mut [Root],
}

impl Scan<'_> {
    fn run(&mut self) -> Verdict {
        let function = self.subject.function;
        for &reg in function.live_ins(self.block) {
            self.root(reg).held |= self.bits(reg);
        }
        for inst in function.insts(self.block).filter(|&inst| !function.opcode(inst).is_debug()) {
            let (defs, inputs) = function.defs_and_inputs(inst);
            let is_plain =
                |it: &Operand| matches!(it.kind, OperandKind::Virtual(_) | OperandKind::Const(_));
            if inputs.iter().all(is_plain) {
                self.write(inst, defs);
                continue;
            }
            let unwinds = leaves_by_unwinding(function, inst);
            self.read(inst, inputs)?;
            if !unwinds {
                self.write(inst, defs);
            }
            for target in function.targets(inst) {
                self.leave(target, inst.into())?;
            }
            if unwinds {
                self.write(inst, defs);
            }
        }
        function.fall_through(self.block).map_or(Ok(()), |next| self.leave(next, self.block.into()))
    }

    fn bits(&self, reg: PReg) -> u128 {
        self.target.registers[reg].part.mask()
    }

    fn root(&mut self, reg: PReg) -> &mut Root {
        let root = &mut self.roots[self.target.registers[reg].root.index()];
        if root.scan != self.number {
            *root = Root { scan: self.number, ..Root::default() };
        }
        root
    }

    fn lose(&mut self, reg: PReg, bits: u128, loss: Loss) {
        let root = self.root(reg);
        (root.held, root.loss) = (root.held & !bits, Some(loss));
    }

    fn read(&mut self, inst: Inst, inputs: &[Operand]) -> Verdict {
        let subject = self.subject;
        for reg in inputs.iter().filter(|input| !input.is_undef()).filter_map(|input| input.preg())
        {
            if let Some(reason) = self.why_empty(reg)? {
                fail!(EmptyRegister, inst, "{} is read, but {reason}", subject.preg(reg));
            }
        }
        for input in inputs {
            match input.kind {
                OperandKind::Physical(reg, _) if input.flags.contains(OperandFlags::KILL) => {
                    self.lose(reg, self.bits(reg), Loss::Killed(inst));
                }
                OperandKind::Clobbers(set) => {
                    for &reg in &self.target.clobber_sets[set].registers {
                        self.lose(reg, self.bits(reg), Loss::Clobbered(inst));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    #[inline]
    fn write(&mut self, inst: Inst, defs: &[Operand]) {
        // A dead def may overlap a live one, as a whole register does its low half.
        let is_dead = |def: &Operand| def.flags.contains(OperandFlags::DEAD);
        for def in defs.iter().filter(|def| is_dead(def)) {
            if let Some(reg) = def.preg() {
                self.lose(reg, self.target.written_bits(reg), Loss::DeadDef(inst));
            }
        }
        for def in defs.iter().filter(|def| !is_dead(def)) {
            if let Some(reg) = def.preg() {
                self.root(reg).held |= self.target.written_bits(reg);
            }
        }
    }

    fn leave(&mut self, target: Block, place: Place) -> Verdict {
        let subject = self.subject;
        for &reg in subject.function.live_ins(target) {
            let reason = self.why_empty(reg)?;
            require!(
                reason.is_none(),
                LiveIn,
                place,
                "{} is live in to {}, but {}",
                subject.preg(reg),
                subject.block(target),
                reason.unwrap_or_default()
            );
        }
        Ok(())
    }

    /// Why `reg`, which is needed, holds nothing. If a flag says so, that flag is at fault.
    #[inline]
    fn why_empty(&mut self, reg: PReg) -> Verdict<Option<String>> {
        let info = &self.target.registers[reg];
        let holds = self.root(reg).held & info.part.mask() != 0;
        if holds || info.reserved || info.constant.is_some() { Ok(None) } else { self.explain(reg) }
    }

    #[cold]
    fn explain(&mut self, reg: PReg) -> Verdict<Option<String>> {
        let subject = self.subject;
        Ok(Some(match self.root(reg).loss {
            Some(Loss::Killed(inst)) => {
                fail!(KillFlag, inst, "{} is needed later, but is killed here", subject.preg(reg))
            }
            Some(Loss::DeadDef(inst)) => {
                fail!(
                    DeadFlag,
                    inst,
                    "{} is needed later, but is marked dead here",
                    subject.preg(reg)
                )
            }
            Some(Loss::Clobbered(inst)) => format!("it is clobbered by {}", subject.inst(inst)),
            None => {
                format!("it is neither live in to {} nor written there", subject.block(self.block))
            }
        }))
    }
}
