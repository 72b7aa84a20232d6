//! The progress bar of a campaign. It is only drawn on a terminal.

use super::output::{self, counted};
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use phizz::Summary;
use std::time::Duration;

const STEPS: u64 = 1000;

/// Something to call with each summary of a campaign that ends after `cases` or after `time`. It
/// also announces each finding as it is saved, since a run may last all night.
pub fn reporter(cases: u64, time: Option<Duration>) -> impl FnMut(&Summary) {
    let style = ProgressStyle::with_template("{bar:24} {elapsed:>3}  {wide_msg}")
        .expect("the template is valid");
    let bar = ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut announced = 0;
    move |summary| {
        for finding in summary.findings[announced..].iter().filter(|finding| !finding.known) {
            let identity = &finding.failure.identity;
            let file = finding
                .file
                .as_ref()
                .map(|file| format!(": {}", file.display()))
                .unwrap_or_default();
            bar.suspend(|| {
                output::message(format_args!(
                    "new {} finding in {}{file}",
                    identity.kind, identity.pass
                ))
            });
        }
        announced = summary.findings.len();
        if !bar.is_hidden() {
            let by_time = time.map_or(0.0, |time| summary.elapsed.div_duration_f64(time));
            bar.set_position(
                (output::share(summary.tally.cases, cases).max(by_time) * STEPS as f64) as u64,
            );
            let (cases, findings) =
                (counted(summary.tally.cases, "case"), counted(announced as u64, "finding"));
            bar.set_message(format!(
                "{cases}, {} instructions/s, {findings}",
                HumanCount(summary.rate() as u64)
            ));
        }
    }
}
