//! `phizz distill`.

use super::Status;
use super::artifact::ArtifactFlags;
use super::flags::{GeneratorFlags, PlanFlags, WorkerFlags};
use super::load::{Loaded, case_files};
use super::output::{self, counted};
use anyhow::{Result, ensure};
use phizz::generator::Generator;
use phizz::{CASE_BUDGET, Campaign, Case, CaseFile, Distiller, Engine, Generated, Name, Plan};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

#[derive(clap::Args)]
pub struct Arguments {
    /// Case files, real programs and fuzzers' inputs to take cases from, or folders of them
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The corpus
    #[arg(long, value_name = "DIR", default_value = "corpus")]
    corpus: PathBuf,
    /// Where the new cases go; nothing there is overwritten [default: the corpus]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many generated cases to try as well
    #[arg(long, value_name = "N", default_value_t = CASE_BUDGET)]
    cases: u64,
    /// Decides the generated cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    generator: GeneratorFlags,
    #[command(flatten)]
    artifact: ArtifactFlags,
    #[command(flatten)]
    workers: WorkerFlags,
}

/// The corpus as it grows.
struct Corpus {
    out: PathBuf,
    distiller: Distiller,
    caught: Vec<Name>,
    added: u64,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let campaign = arguments.workers.campaign(Arc::new(Engine))?;
    let plan = arguments.plan.over(&Plan::default(), &Engine)?;
    ensure!(
        plan.option(Engine::FAULT).is_none(),
        "the corpus holds cases for the passes as they are, so no fault can be injected"
    );
    let cases = Generated {
        plan,
        settings: arguments.generator.settings(),
        ..Generated::new(arguments.seed, arguments.cases)
    };
    let is_going = || !campaign.interrupt.load(Relaxed);
    let mut corpus = Corpus::open(arguments, &campaign)?;

    let is_in_plan = |fault: &phizz::codegen::FaultInfo| {
        cases.plan.passes.is_empty()
            || cases.plan.passes.iter().any(|pass| fault.passes.contains(&&**pass))
    };
    let uncaught = Engine::faults()
        .filter(is_in_plan)
        .filter(|fault| !corpus.caught.iter().any(|name| name == fault.name));
    for fault in uncaught.collect::<Vec<_>>() {
        if let Some(file) = campaign.hunt(fault, cases.clone())?.case_file().filter(|_| is_going())
        {
            let pass = file.plan.passes.last().cloned().unwrap_or_default();
            corpus.save(
                &pass,
                fault.name,
                &file,
                &format!("Guards against this mistake: {}", fault.mistake),
            )?;
            corpus.learn(&Arc::new(file));
        }
    }
    for path in arguments.artifact.files(&arguments.paths)?.iter().take_while(|_| is_going()) {
        let given = match arguments.artifact.read(path)? {
            Some(artifact) => artifact.cases(&campaign)?,
            None => corpus.distiller.cases_of(&Loaded::read_verified(path)?.file),
        };
        given.into_iter().try_for_each(|case| corpus.offer(case))?;
    }
    let mut generator = Generator::default();
    for number in (0..cases.count).take_while(|_| is_going()) {
        corpus.offer(cases.case(number, &Engine, &mut generator))?;
    }

    let reached = counted(corpus.distiller.reached().len() as u64, "counter");
    output::line(format_args!(
        "added {}; the corpus reaches {reached}",
        counted(corpus.added, "case")
    ))?;
    Ok(Status::of(false, !is_going()))
}

impl Corpus {
    fn open(arguments: &Arguments, campaign: &Campaign) -> Result<Self> {
        let out = arguments.out.clone().unwrap_or_else(|| arguments.corpus.clone());
        let mut files = case_files(&arguments.corpus)?;
        if out != arguments.corpus && out.exists() {
            files.extend(case_files(&out)?);
        }
        let mut corpus =
            Self { out, distiller: Distiller::new(campaign), caught: Vec::new(), added: 0 };
        for path in files {
            corpus.learn(&Loaded::read_verified(&path)?.file);
        }
        Ok(corpus)
    }

    fn learn(&mut self, file: &Arc<CaseFile>) {
        self.caught.extend(file.catches.iter().cloned());
        self.distiller.cases_of(file).into_iter().for_each(|case| self.distiller.learn(case));
    }

    fn offer(&mut self, case: Case) -> Result<()> {
        for (counters, case) in self.distiller.distil(case) {
            let pass = case.plan.passes.last().cloned().unwrap_or_default();
            let name = counters[0].strip_prefix(&format!("{pass}.")).unwrap_or(counters[0]);
            let comment = format!("Reaches {}.", counters.join(",\n"));
            self.save(&pass, &format!("reaches-{name}"), &case.into(), &comment)?;
        }
        Ok(())
    }

    fn save(&mut self, pass: &str, name: &str, file: &CaseFile, comment: &str) -> Result<()> {
        let path = phizz::save_case(&self.out.join(pass), name, |_| file.print(comment))?;
        self.added += 1;
        output::line(path.display())
    }
}
