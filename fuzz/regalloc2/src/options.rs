//! The made-up machine and instruction set that one case is allocated for.

use crate::machine::MOST_REGISTERS;
use phizz_harness::generator::Choices;
use phizz_harness::{Name, Plan, PlanError};

const CHECKER: &str = "checker";

#[derive(Clone, Copy)]
pub struct Options {
    /// How many registers each class has, unless some instruction needs more.
    pub regs: usize,
    /// Whether each class has a scratch register set aside.
    pub scratch: bool,
    /// Whether a binary operation overwrites its first input.
    pub two_address: bool,
    /// Whether an operation may read its last input from the stack.
    pub memory_operands: bool,
    /// Whether the first parameters, arguments and results have fixed registers.
    pub convention: bool,
    /// Whether blocks are given in reverse post-order, and not as they are laid out.
    pub sorted: bool,
    /// Whether regalloc2's own checker sees the output first, to confirm a finding.
    pub checker: bool,
    pub is_fastalloc: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            regs: 8,
            scratch: false,
            two_address: true,
            memory_operands: false,
            convention: true,
            sorted: true,
            checker: false,
            is_fastalloc: false,
        }
    }
}

impl Options {
    fn switches(&mut self) -> [(&'static str, &mut bool); 6] {
        [
            ("scratch", &mut self.scratch),
            ("two-address", &mut self.two_address),
            ("memory-operands", &mut self.memory_operands),
            ("convention", &mut self.convention),
            ("sorted", &mut self.sorted),
            (CHECKER, &mut self.checker),
        ]
    }

    pub fn of(plan: &Plan) -> Result<Self, PlanError> {
        let is_fastalloc = plan.passes.iter().any(|pass| pass == crate::FASTALLOC);
        let mut options = Self { is_fastalloc, ..Self::default() };
        for (name, value) in &plan.options {
            let expected = |what: &str| PlanError(format!("`{name}` takes {what}, not `{value}`"));
            if name == "regs" {
                let regs = value.parse().ok().filter(|regs| (1..=MOST_REGISTERS).contains(regs));
                options.regs = regs.ok_or_else(|| expected(&format!("1 to {MOST_REGISTERS}")))?;
                continue;
            }
            let switches = options.switches();
            let known = switches.each_ref().map(|(name, _)| *name).join(", ");
            let Some((_, switch)) = switches.into_iter().find(|(known, _)| known == name) else {
                return Err(PlanError(format!(
                    "regalloc2 has no option `{name}`; it has regs, {known}"
                )));
            };
            *switch = value.parse().map_err(|_| expected("`true` or `false`"))?;
        }
        Ok(options)
    }

    pub fn draw(choices: &mut Choices<'_>) -> Vec<(Name, Name)> {
        let mut drawn = vec![("regs".into(), choices.pick(&["8", "1", "4", "6", "16"]).into())];
        for (name, _) in Self::default().switches().into_iter().filter(|&(name, _)| name != CHECKER)
        {
            drawn.push((name.into(), choices.pick(&["false", "true"]).into()));
        }
        drawn
    }
}
