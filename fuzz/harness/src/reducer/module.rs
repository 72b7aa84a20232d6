//! Reduces a file of several functions, for a test that needs more than one.

use super::{Verdict, reduce};
use crate::{Case, CaseFile};
use phizz_oracle::verifier::verify_symbols;
use std::sync::Arc;

/// The smallest version of the well-formed `file` found that `test` accepts. It drops bodies first,
/// then reduces each that is left.
pub fn reduce_module(file: &CaseFile, test: &mut dyn FnMut(&CaseFile) -> Verdict) -> CaseFile {
    let mut stopped = false;
    let mut test = |candidate: &CaseFile| {
        let verdict = match stopped {
            true => Verdict::Stop,
            false if verify_symbols(&candidate.module).is_ok() => test(candidate),
            false => Verdict::Lost,
        };
        stopped = verdict == Verdict::Stop;
        verdict
    };
    let entry = file
        .entry()
        .filter(|_| file.entry.is_some() || !file.inputs.is_empty())
        .map(|entry| entry.symbol);
    let mut best = CaseFile { places: Vec::new(), ..file.clone() };

    let mut length = best.module.functions.len();
    while length > 1 {
        length = length.div_ceil(2);
        for start in (0..best.module.functions.len()).step_by(length).rev() {
            let mut candidate = best.clone();
            let functions = &mut candidate.module.functions;
            let keeps_entry = functions
                .drain(start..functions.len().min(start + length))
                .all(|dropped| Some(dropped.symbol) != entry);
            if keeps_entry && matches!(test(&candidate), Verdict::Shows(_)) {
                best = candidate;
            }
        }
    }

    for index in 0..best.module.functions.len() {
        let function = best.module.functions[index].clone();
        let is_entry = Some(function.symbol) == entry;
        let inputs =
            best.inputs.iter().filter(|_| is_entry).map(|(input, _)| input.clone()).collect();
        let case = Case {
            symbols: Arc::new(best.module.symbols.clone()),
            function,
            plan: best.plan.clone(),
            inputs,
            fuel: best.fuel.unwrap_or(Case::AMPLE_FUEL),
        };
        let with = |case: &Case| {
            let mut file = best.clone();
            (file.module.symbols, file.module.functions[index], file.plan) =
                ((*case.symbols).clone(), case.function.clone(), case.plan.clone());
            if is_entry {
                file.inputs =
                    case.inputs.iter().take(1).map(|input| (input.clone(), None)).collect();
            }
            file
        };
        let reduced = with(&reduce(&case, &mut |candidate| test(&with(candidate))));
        // The test has seen this very file, unless it only accepts the one with all its inputs.
        if reduced.module.functions[index] != best.module.functions[index] {
            best = reduced;
        }
    }

    if let [function] = best.module.functions.as_slice() {
        let module = CaseFile::from(Case::extract(&best.module.symbols, function)).module;
        let tidy = CaseFile { module, ..best.clone() };
        if matches!(test(&tidy), Verdict::Shows(_)) {
            best = tidy;
        }
    }
    best
}
