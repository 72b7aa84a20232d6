//! `phizz gen`.

use super::flags::{GeneratorFlags, PlanFlags};
use super::load::Format;
use super::{Status, output};
use anyhow::Result;
use phizz::generator::{Features, Generator};
use phizz::{Engine, Generated, Plan};

#[derive(clap::Args)]
pub struct Arguments {
    /// The seed of the campaign
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Which case of that campaign
    #[arg(long, value_name = "N", default_value_t = 0)]
    case: u64,
    #[command(flatten)]
    generator: GeneratorFlags,
    #[command(flatten)]
    plan: PlanFlags,
    /// The form to print it in
    #[arg(long, value_name = "FORM", default_value = "pz")]
    emit: Format,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let (mut settings, plan) =
        (arguments.generator.settings(), arguments.plan.over(&Plan::default(), &Engine)?);
    if arguments.emit == Format::Ll {
        // LLVM has nothing like them.
        settings.features -= Features::OPAQUE;
    }
    let cases = Generated { settings, plan, ..Generated::new(arguments.seed, 0) };
    let case = cases.case(arguments.case, &Engine, &mut Generator::default());
    let origin = format!("Case {} of seed {}.", arguments.case, arguments.seed);
    match arguments.emit {
        Format::Pz => output::print(case.print(Engine::NAME, &origin))?,
        Format::Ll => {
            let inputs: String = case
                .inputs
                .iter()
                .map(|input| format!("; input {}\n", phizz::print_input(input)))
                .collect();
            output::print(format_args!(
                "; {origin}\n{inputs}{}",
                phizz::llvm::write(&phizz::CaseFile::from(case).module)?
            ))?;
        }
    }
    Ok(Status::Held)
}
