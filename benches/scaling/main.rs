//! How the time and memory of each pass grow when its input grows tenfold.
//!
//! ```sh
//! cargo bench --bench scaling                          # 10,000 against 100,000 instructions
//! cargo bench --bench scaling -- --size 3000 wide-phi  # 3,000 against 30,000, of one shape
//! cargo bench --bench scaling -- --write DIR           # the inputs as files, for other commands
//! ```

mod shapes;

use anyhow::{Result, anyhow, ensure};
use clap::Parser;
use cpu_time::ThreadTime;
use peak_alloc::PeakAlloc;
use phizz::codegen::{Context, Level};
use phizz::object::{Body, Unit};
use phizz::oracle::verifier::Verifier;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::process::{Command, Stdio};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// So little that any recursion over the input overflows it.
const STACK_BYTES: usize = 256 << 10;
/// How many times its time and memory a step may take for ten times the instructions.
const LIMIT: f64 = 15.0;
/// Below this many seconds on the larger input, a ratio of times says more about the caches.
const NOTICEABLE: f64 = 0.01;

#[derive(Parser)]
struct Arguments {
    /// The shapes to run [default: all]
    shapes: Vec<String>,
    /// About how many instructions the smaller input has
    #[arg(long, default_value_t = 10_000)]
    size: usize,
    /// How often to run each. The least time counts
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// Write the inputs to this folder, and run nothing
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
    /// Compile the first shape once at this level, and print what it took as JSON
    #[arg(long, hide = true)]
    once: Option<Level>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// What one step took.
#[derive(Serialize, Deserialize)]
struct Step {
    name: String,
    seconds: f64,
    /// The most that the heap held meanwhile, the text apart.
    bytes: usize,
}

#[derive(Serialize, Deserialize)]
struct Run {
    instructions: usize,
    steps: Vec<Step>,
    heap_before: usize,
}

impl Run {
    fn step<T>(&mut self, name: &str, work: impl FnOnce() -> T) -> T {
        HEAP.reset_peak_usage();
        let start = ThreadTime::now();
        let result = work();
        let (seconds, bytes) =
            (start.elapsed().as_secs_f64(), HEAP.peak_usage() - self.heap_before);
        self.steps.push(Step { name: name.into(), seconds, bytes });
        result
    }

    /// Compiles `text`, one pass at a time.
    fn of(text: &str, level: Level) -> Result<Self> {
        let mut run = Self { instructions: 0, steps: vec![], heap_before: HEAP.current_usage() };
        let module = run.step("read", || phizz::llvm::read(text))?.module;
        let (symbols, mut functions) = (module.symbols, module.functions);
        run.instructions = functions.iter().map(|function| function.size()).sum();
        let mut verifier = Verifier::default();
        run.step("verify", || functions.iter().try_for_each(|f| verifier.verify(&symbols, f)))
            .map_err(|violation| anyhow!("{}", violation.message))?;
        drop(verifier);

        let (mut context, options, mut bodies) = (Context::default(), level.options(), vec![]);
        let is_alone = functions.len() == 1;
        context.begin(&options);
        for pass in level.passes() {
            run.step(pass.name, || {
                functions.iter_mut().try_for_each(|function| {
                    if !is_alone {
                        context.begin(&options);
                    }
                    context.run(pass, &symbols, function)?;
                    bodies.extend(context.code().map(|code| Body::new(function, code.clone())));
                    anyhow::Ok(())
                })
            })?;
        }
        run.step("object", || anyhow::Ok(Unit::new(&symbols, &bodies)?.to_elf()?))?;
        Ok(run)
    }

    /// Each run has a process of its own. In a shared one, only the large input would need new pages.
    fn best_of(runs: usize, shape: &str, size: usize, level: Level) -> Result<Self> {
        let once = || {
            let mut command = Command::new(std::env::current_exe()?);
            command.args([shape, "--size", &size.to_string(), "--once", &level.to_string()]);
            let output = command.stderr(Stdio::inherit()).output()?;
            ensure!(output.status.success(), "{shape} at {level}: {}", output.status);
            anyhow::Ok(serde_json::from_slice::<Self>(&output.stdout)?)
        };
        let mut best = once()?;
        for _ in 1..runs {
            for (best, again) in best.steps.iter_mut().zip(once()?.steps) {
                best.seconds = best.seconds.min(again.seconds);
            }
        }
        let seconds = best.steps.iter().map(|step| step.seconds).sum();
        let bytes = best.steps.iter().map(|step| step.bytes).max().unwrap_or(0);
        best.steps.push(Step { name: "all".into(), seconds, bytes });
        Ok(best)
    }
}

/// Prints a line for each step, and gives how many grow too fast.
fn compare(shape: &str, level: Level, [small, large]: [Run; 2]) -> usize {
    let scale = 10.0 * small.instructions as f64 / large.instructions as f64;
    let mut too_fast = 0;
    for (small, large) in small.steps.iter().zip(large.steps) {
        let time = scale * large.seconds / small.seconds;
        let memory = scale * large.bytes as f64 / small.bytes as f64;
        let is_over = time > LIMIT && large.seconds > NOTICEABLE || memory > LIMIT;
        too_fast += usize::from(is_over);
        println!(
            "{shape:14} {level} {:14} {:9.1} ms {time:6.1}x {:8.1} MiB {memory:6.1}x{}",
            large.name,
            large.seconds * 1e3,
            large.bytes as f64 / f64::from(1 << 20),
            if is_over { "  over" } else { "" },
        );
    }
    too_fast
}

fn run(Arguments { shapes, size, runs, write, once, .. }: Arguments) -> Result<()> {
    for shape in &shapes {
        ensure!(
            shapes::SHAPES.iter().any(|(name, _)| name == shape),
            "no shape is called `{shape}`"
        );
    }
    let is_wanted = |name: &str| shapes.is_empty() || shapes.iter().any(|shape| shape == name);
    let (sizes, mut too_fast) = ([size, 10 * size], 0);
    for (name, shape) in shapes::SHAPES.iter().filter(|(name, _)| is_wanted(name)) {
        let text = |size| {
            let mut text = String::new();
            shape(&mut text, size).map(|()| text)
        };
        if let Some(level) = once {
            println!("{}", serde_json::to_string(&Run::of(&text(size)?, level)?)?);
        } else if let Some(folder) = &write {
            std::fs::create_dir_all(folder)?;
            for size in sizes {
                std::fs::write(folder.join(format!("{name}-{size}.ll")), text(size)?)?;
            }
        } else {
            for level in [Level::O0, Level::O2] {
                let [small, large] = sizes.map(|size| Run::best_of(runs, name, size, level));
                too_fast += compare(name, level, [small?, large?]);
            }
        }
    }
    if write.is_none() && once.is_none() {
        println!("{too_fast} steps grow more than {LIMIT} times");
    }
    Ok(())
}

fn main() -> Result<()> {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    let arguments = Arguments::parse();
    thread.spawn(|| run(arguments))?.join().map_err(|_| anyhow!("a pass panicked"))?
}
