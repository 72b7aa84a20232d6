//! The programs that turn text into a running process: `llc`, a C compiler to link with, and QEMU.

use super::stops::Stops;
use phizz_llvm::tools::{Finished, Llc, Tool, ToolError};
use phizz_llvm::{Architecture, Dialect};
use std::path::Path;
use std::time::{Duration, Instant};
use tempfile::{TempDir, TempPath};

pub const RUNTIME: &str = include_str!("runtime.c");

/// Exceptions pass through the runtime, and it scrubs the register that a frame pointer would take.
pub const RUNTIME_FLAGS: [&str; 3] = ["-O1", "-funwind-tables", "-fomit-frame-pointer"];

/// How long a program other than the `llc` under test may take. The runtime has its own limit.
pub const PATIENCE: Duration = Duration::from_secs(600);

/// A release build of `llc` starts in less than this.
const QUICK_START: Duration = Duration::from_millis(250);

/// The flags that say which machine and ABI code is for. The driver must agree on these.
const TARGET_FLAGS: [&str; 8] = [
    "mtriple",
    "march",
    "mcpu",
    "mattr",
    "target-abi",
    "float-abi",
    "relocation-model",
    "code-model",
];

/// What Linux distributions assume of a RISC-V machine, and LLVM does not.
const RISCV_FEATURES: &str = "-mattr=+m,+a,+f,+d,+c";

pub struct Toolchain {
    /// The `llc` under test.
    pub llc: Llc,
    pub dialect: Dialect,
    /// How many times the usual time it gets, since it may be a debug build or run under a tool.
    pub slowness: f64,
    /// The names of its passes.
    pub pipeline: Vec<String>,
    /// Those whose machine IR is looked at when a case is miscompiled.
    pub checked_passes: Vec<(&'static str, Stops)>,
    /// The same program, as it compiles drivers.
    pub plain_llc: Tool,
    /// The C compiler, and what it needs after the objects to link them.
    pub cc: Tool,
    pub link_flags: Vec<&'static str>,
    /// QEMU, unless the code runs on this machine.
    pub emulator: Option<Tool>,
    folder: TempDir,
}

impl Toolchain {
    pub fn find(command: &str) -> Result<Self, ToolError> {
        let mut llc = Llc::find(command)?;
        let dialect = llc.dialect()?;
        complete_flags(&mut llc, dialect.architecture);
        let (name, debian) =
            (dialect.architecture.name(), dialect.architecture.name().replace('_', "-"));
        let is_native = name == std::env::consts::ARCH;
        if !cfg!(target_os = "linux") {
            return Err(llc.tool.unusable("makes code that phizz can only run on Linux"));
        }
        let start = Instant::now();
        let pipeline = llc.pipeline()?;
        let toolchain = Self {
            slowness: start.elapsed().div_duration_f64(QUICK_START).max(1.0),
            checked_passes: Stops::for_blame(&llc, &pipeline),
            pipeline,
            plain_llc: plain(&llc),
            cc: match is_native {
                true => Tool::named("cc", "gcc"),
                false => Tool::named(
                    &format!("{name}-linux-gnu-gcc"),
                    &format!("gcc-{debian}-linux-gnu"),
                ),
            },
            link_flags: vec![if is_native { "-no-pie" } else { "-static" }, "-lm", "-latomic"],
            emulator: (!is_native).then(|| Tool::named(&format!("qemu-{name}"), "qemu-user")),
            folder: tempfile::tempdir()
                .map_err(|error| llc.tool.unusable(format!("has no temporary folder: {error}")))?,
            llc,
            dialect,
        };
        let object = toolchain.runtime_object();
        toolchain
            .cc
            .with(RUNTIME_FLAGS)
            .with(["-c", "-xc", "-", "-o", &object])
            .expect_success(RUNTIME.as_bytes(), PATIENCE)?;
        Ok(toolchain)
    }

    fn runtime_object(&self) -> String {
        text_of(&self.folder.path().join("runtime.o"))
    }

    /// A file that vanishes with the value.
    pub fn temporary(&self) -> Result<TempPath, ToolError> {
        let file = tempfile::NamedTempFile::new_in(&self.folder);
        Ok(file
            .map_err(|error| self.llc.tool.unusable(format!("has no temporary file: {error}")))?
            .into_temp_path())
    }

    pub fn link(&self, objects: [&Path; 2]) -> Result<TempPath, ToolError> {
        let program = self.temporary()?;
        let files = [
            text_of(objects[0]),
            text_of(objects[1]),
            self.runtime_object(),
            "-o".into(),
            text_of(&program),
        ];
        self.cc.with(files).with(self.link_flags.iter().copied()).expect_success(&[], PATIENCE)?;
        Ok(program)
    }

    /// The command that runs a linked program.
    pub fn launcher(&self, program: &str) -> Tool {
        self.emulator
            .as_ref()
            .map_or_else(|| Tool::named(program, "libc6"), |it| it.with([program]))
    }

    pub fn run(&self, program: &Path, script: &[u8]) -> Result<Finished, ToolError> {
        self.launcher(&text_of(program)).run(script, PATIENCE)
    }
}

/// `llc`, as it writes an object file to `path`.
pub fn to_object(llc: &Tool, path: &Path) -> Tool {
    llc.with(["-filetype=obj", "-o", &text_of(path)])
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Where the flags start. A wrapper such as `env` has words of its own before them.
fn first_flag(tool: &Tool) -> usize {
    tool.words().iter().position(|word| word.starts_with('-')).unwrap_or(tool.words().len())
}

/// The program of `tool`, with `flags` in place of its own.
fn with_flags(tool: &Tool, flags: impl IntoIterator<Item = String>) -> Tool {
    tool.retaining(|_| false).with(&tool.words()[1..first_flag(tool).max(1)]).with(flags)
}

/// Adds what the code needs to be linked with the C library, and to be compiled at all.
pub fn complete_flags(llc: &mut Llc, architecture: Architecture) {
    let mut flags = llc.tool.words()[first_flag(&llc.tool)..].to_vec();
    if architecture == Architecture::RiscV64 {
        // These go first, so that the user's own features override them.
        if !flags.iter().any(|flag| flag == RISCV_FEATURES) {
            flags.insert(0, RISCV_FEATURES.into());
        }
        flags.extend(llc.flag("target-abi").is_none().then(|| "-target-abi=lp64d".into()));
    }
    let selects_globally =
        llc.flag("global-isel").is_some_and(|value| !["0", "false"].contains(&value));
    flags.extend(
        (selects_globally && llc.flag("global-isel-abort").is_none())
            .then(|| "-global-isel-abort=2".into()),
    );
    llc.tool = with_flags(&llc.tool, flags);
}

fn plain(llc: &Llc) -> Tool {
    let words = llc.tool.words();
    let is_kept = |word: &str| {
        TARGET_FLAGS.contains(&word.trim_start_matches('-').split('=').next().unwrap_or_default())
    };
    // A flag's value may be the next word.
    let kept = (first_flag(&llc.tool)..words.len())
        .filter(|&index| is_kept(&words[index - usize::from(!words[index].starts_with('-'))]));
    with_flags(&llc.tool, kept.map(|index| words[index].clone())).with([
        "-O0",
        "-global-isel=false",
        "-disable-verify",
    ])
}

/// Whether a command that a file gives may be run: some `llc` on the path, with flags that name no
/// file and load nothing.
pub fn is_harmless(command: &str) -> bool {
    let Some(words) = shlex::split(command).filter(|words| !words.is_empty()) else { return false };
    let release = words[0].strip_prefix("llc").map(|rest| rest.strip_prefix('-').unwrap_or(rest));
    let is_harmless = |flag: &String| {
        let name = flag.trim_start_matches('-').split('=').next().unwrap_or_default();
        let names_a_file = ["load", "plugin", "file", "output", "dir", "path", "dump", "view"]
            .iter()
            .any(|it| name.contains(it));
        let is_switch =
            ["disable-", "enable-"].iter().any(|it| name.starts_with(it)) && !flag.contains('=');
        flag.starts_with('-')
            && flag.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_=,+".contains(letter))
            && name != "o"
            && (is_switch || !names_a_file)
    };
    release.is_some_and(|it| it.bytes().all(|digit| digit.is_ascii_digit()))
        && words[1..].iter().all(is_harmless)
}
