//! `isel`: turns legal generic code into x86-64 instructions. `docs/isel.md` is the overview.
//!
//! [`prepare`] shapes the blocks and [`survey`] records how each register is used. Then one of two
//! selectors, [`dag`] or [`fast`], rewrites each region. Both find [`rules`] with the [`matcher`]
//! and write them out with [`instantiate`], and both leave calls and the like to [`lower`].

mod choices;
mod code;
mod counters;
mod dag;
mod fast;
mod instantiate;
pub mod known_bits;
mod lower;
mod matcher;
mod prepare;
mod route;
pub mod rules;
mod survey;

use crate::{Env, Pass, Transform, Unsupported};
use code::Code;
use counters::Count;
use phizz_ir::{Constant, Function, Inst, Opcode, Position, Properties};
use survey::Survey;

/// Its row in the table.
pub static PASS: Pass = Pass {
    needs: Properties::SSA,
    refuses: Properties::SELECTED,
    sets: Properties::SELECTED.union(Properties::BANKED),
    follows: &[&super::legalize::PASS, &super::lower_switch::PASS],
    counters: counters::NAMES,
    ..Pass::of::<Isel>("isel", "Select x86-64 instructions")
};

/// The value of the `isel` option.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Selector {
    Dag,
    Fast,
}

#[derive(Default)]
struct Isel {
    survey: Survey,
    dag: dag::Dag,
    choices: Vec<choices::Choice>,
}

impl Transform for Isel {
    fn run(&mut self, function: &mut Function, env: &mut Env<'_>) -> Result<(), Unsupported> {
        let Self { survey, dag, choices } = self;
        prepare::run(function, env)?;
        survey.run(function, env)?;
        dag.begin(function);
        let position = Position::End(function.entry());
        let code = &mut Code { function, env, position, choices, numbers: [None; _] };
        for index in 0..survey.regions.len() {
            let region = survey.regions[index];
            if code.function.opcode(region.first).is_label() {
                lower::instruction(code, region.first)?;
            } else if code.env.options.isel == Selector::Dag {
                dag.select(code, survey, region)?;
            } else {
                fast::select(code, survey, dag, region)?;
            }
        }
        choices::expand(code);
        forget_lost_values(code, &survey.markers);
        Ok(())
    }
}

/// Makes each debug marker say `undef` if its register is no longer written anywhere.
fn forget_lost_values(code: &mut Code<'_, '_>, markers: &[Inst]) {
    if markers.is_empty() {
        return;
    }
    let function = &mut *code.function;
    let mut is_written = crate::table::Table::default();
    is_written.reset(function.vregs().len(), false);
    for inst in function.all_insts() {
        function.defs(inst).iter().filter_map(|def| def.vreg()).for_each(|r| is_written[r] = true);
    }
    for &marker in markers {
        debug_assert!(matches!(function.opcode(marker), Opcode::Debug(_)));
        if let Some(reg) = function.inputs(marker)[0].vreg().filter(|&reg| !is_written[reg]) {
            function.inputs_mut(marker)[0] =
                function.constant(Constant::Undef(function.vreg_type(reg)));
            code.env.count(Count::DebugValueLost);
        }
    }
}
