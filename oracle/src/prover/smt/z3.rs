//! Asking Z3.

use super::Outcome;
use super::formulas::Step;
use super::query::Query;
use z3::ast::BV;
use z3::{Config, Params, SatResult, Tactic};

/// Z3 counts its work exactly only in a fresh context, which is slow to make. So a query is first
/// tried in the thread's own, with a limit so much lower that the fresh one would succeed too.
const FIRST_TRY: u32 = 16;

pub(super) fn solve(query: &Query) -> Outcome {
    if query.limit == 0 {
        return Outcome::Open;
    }
    let text = query.to_string();
    let text = text.trim_end().trim_end_matches("(check-sat)");
    if !query.is_repeatable
        && let outcome @ (Outcome::Never | Outcome::Example(_)) =
            ask(query, text, query.limit / FIRST_TRY)
    {
        return outcome;
    }
    z3::with_z3_config(&Config::new(), || ask(query, text, query.limit))
}

fn ask(query: &Query, text: &str, limit: u32) -> Outcome {
    // Z3's general solver takes far longer to set up than most queries take to solve.
    let solver = if query.nodes.iter().any(|node| matches!(node.step, Step::Float(..))) {
        z3::Solver::new()
    } else {
        let steps = ["propagate-values", "solve-eqs", "simplify", "bit-blast", "sat"];
        steps
            .into_iter()
            .fold(Tactic::new("simplify"), |all, step| all.and_then(&Tactic::new(step)))
            .solver()
    };
    let mut params = Params::new();
    // To Z3, a limit of 0 is none.
    params.set_u32("rlimit", limit.max(1));
    solver.set_params(&params);
    solver.from_string(text);
    // Z3 passes over text that it cannot read.
    assert_eq!(solver.get_assertions().len(), 1, "Z3 does not take this query:\n{text}");
    match solver.check() {
        SatResult::Unsat => Outcome::Never,
        SatResult::Sat => example(query, &solver).map_or(Outcome::Open, Outcome::Example),
        SatResult::Unknown => Outcome::Open,
    }
}

fn example(query: &Query, solver: &z3::Solver) -> Option<Vec<u128>> {
    let model = solver.get_model()?;
    let value = |(at, width): (usize, phizz_ir::Width)| {
        let variable = BV::new_const(format!("f{at}"), width.bits());
        (0..width.bits()).step_by(64).try_fold(0, |value, low| {
            let word = variable.extract((low + 63).min(width.bits() - 1), low);
            Some(value | u128::from(model.eval(&word, true)?.as_u64()?) << low)
        })
    };
    query.variables().map(value).collect()
}

/// Whether Z3 shows, within `limit`, that the assertions of an SMT-LIB `script` cannot all hold.
/// This is for theories other than bit vectors, where another `seed` may succeed if one does not.
pub fn is_unsatisfiable(script: &str, limit: u32, seed: u32) -> bool {
    z3::with_z3_config(&Config::new(), || {
        let (solver, mut params) = (z3::Solver::new(), Params::new());
        params.set_u32("rlimit", limit.max(1));
        params.set_u32("random_seed", seed);
        solver.set_params(&params);
        solver.from_string(script);
        solver.check() == SatResult::Unsat
    })
}
