//! Finds and runs LLVM's programs, and the others that go with them. LLVM is never linked.

use crate::{Architecture, Dialect};
#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process_group};
use std::fmt;
use std::io::{self, Read, Seek, Write};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use wait_timeout::ChildExt;

/// How long a program may take to say its version or to compile next to nothing.
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);
/// A program that is still running when it has written this many bytes counts as hung.
const MAX_OUTPUT: u64 = 1 << 29;
const OUTPUT_CHECK_PERIOD: Duration = Duration::from_millis(50);
const EMPTY_FUNCTION: &str = "define void @f() {\n  ret void\n}\n";

/// Why a program could not do its job. None of these is a finding.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ToolError {
    /// It is not installed.
    #[error("cannot find `{program}`; {advice}")]
    Missing {
        /// Its name or path.
        program: String,
        /// How to get it.
        advice: String,
    },
    /// It could not be started, or it refused what it was given.
    #[error("`{command}` {problem}")]
    Unusable {
        /// The command, as a shell would take it.
        command: String,
        /// What went wrong.
        problem: String,
    },
}

/// What a program left behind.
#[derive(Clone, Debug)]
pub struct Finished {
    /// How it ended, unless it ran out of time and was killed.
    pub status: Option<ExitStatus>,
    /// Its standard output.
    pub output: Vec<u8>,
    /// Its standard error.
    pub errors: String,
}

impl Finished {
    /// Whether it exited with status 0.
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    /// Whether it was stopped by its timeout or its [allowance](Tool::allowed).
    pub fn ran_out_of_time(&self) -> bool {
        #[cfg(unix)]
        if let Some(status) = self.status {
            // A shell reports the signal that its child died of in this way.
            let signal = std::os::unix::process::ExitStatusExt::signal(&status);
            return signal.or(status.code().map(|code| code - 128)) == Some(Signal::XCPU.as_raw());
        }
        self.status.is_none()
    }
}

/// A program with its arguments. It is run with no shell, and displayed as a shell would take it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    words: Vec<String>,
    advice: String,
    /// How many seconds of processor time it may use.
    allowance: Option<u64>,
}

impl Tool {
    /// The program of this name on the path. `package` is where Debian has it.
    pub fn named(program: &str, package: &str) -> Self {
        let advice = format!("install it (on Debian and Ubuntu, the package `{package}`)");
        Self { words: vec![program.to_owned()], advice, allowance: None }
    }

    /// The program and its arguments.
    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// This with more arguments.
    #[must_use]
    pub fn with(&self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut tool = self.clone();
        tool.words.extend(arguments.into_iter().map(Into::into));
        tool
    }

    /// This, stopped on Linux once it has used so much processor time. Unlike a timeout, that does
    /// not depend on the machine's load, and LLVM says where it was.
    #[must_use]
    pub fn allowed(self, time: Duration) -> Self {
        Self { allowance: Some(time.as_secs().max(1)), ..self }
    }

    /// This without the arguments that `keep` rejects.
    #[must_use]
    pub fn retaining(&self, mut keep: impl FnMut(&str) -> bool) -> Self {
        let (mut tool, mut index) = (self.clone(), 0..);
        tool.words.retain(|word| index.next() == Some(0) || keep(word));
        tool
    }

    /// Runs it to its end, however that is, with `input` on its standard input.
    pub fn run(&self, input: &[u8], timeout: Duration) -> Result<Finished, ToolError> {
        let mut command = Command::new(&self.words[0]);
        // Resolving the stack trace of a crash takes LLVM longer than a hundred compilations.
        command.args(&self.words[1..]).env("LLVM_DISABLE_SYMBOLIZATION", "1");
        // Ctrl-C is for phizz: a program that died of it would seem to have crashed.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let files = || io::Result::Ok([file_of(input)?, file_of(&[])?, file_of(&[])?]);
        let files =
            files().map_err(|error| self.unusable(format!("has no temporary file: {error}")))?;
        run(command, files, timeout, self.allowance).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                ToolError::Missing { program: self.words[0].clone(), advice: self.advice.clone() }
            }
            _ => self.unusable(format!("cannot be run: {error}")),
        })
    }

    /// Runs it, and takes anything but success as an error.
    pub fn expect_success(&self, input: &[u8], timeout: Duration) -> Result<Finished, ToolError> {
        let finished = self.run(input, timeout)?;
        match finished.status {
            _ if finished.succeeded() => Ok(finished),
            Some(status) => {
                Err(self.unusable(format!("failed ({status}): {}", finished.errors.trim())))
            }
            None => Err(self.unusable(format!("did not end in {} seconds", timeout.as_secs()))),
        }
    }

    /// An error that says what is wrong with it.
    pub fn unusable(&self, problem: impl Into<String>) -> ToolError {
        ToolError::Unusable { command: self.to_string(), problem: problem.into() }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Quoting `-flag=value` would be right too, but harder to read.
        let is_plain = |word: &str| {
            let is_safe =
                |letter: char| letter.is_ascii_alphanumeric() || "-_=,./+:".contains(letter);
            word.starts_with('-') && word.chars().all(is_safe)
        };
        let quoted = self.words.iter().map(|word| match is_plain(word) {
            true => word.into(),
            false => shlex::try_quote(word).unwrap_or_default(),
        });
        f.write_str(&quoted.collect::<Vec<_>>().join(" "))
    }
}

fn file_of(contents: &[u8]) -> io::Result<std::fs::File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(contents)?;
    file.rewind()?;
    Ok(file)
}

/// Files stand in for pipes, which would need a thread each to keep them from filling up.
fn run(
    mut command: Command,
    files: [std::fs::File; 3],
    timeout: Duration,
    allowance: Option<u64>,
) -> io::Result<Finished> {
    let [input, output, errors] = files;
    let mut child =
        command.stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn()?;
    #[cfg(target_os = "linux")]
    if let Some(seconds) = allowance {
        use rustix::process::{Resource, Rlimit, prlimit};
        let limit = Rlimit { current: Some(seconds), maximum: Some(seconds + 1) };
        // This fails if the child has ended, or if it has a lower limit already.
        let _ = prlimit(Some(Pid::from_child(&child)), Resource::Cpu, limit);
    }
    let (start, mut status) = (Instant::now(), None);
    while let Some(left) = timeout.checked_sub(start.elapsed())
        && status.is_none()
        && output.metadata()?.len() + errors.metadata()?.len() <= MAX_OUTPUT
    {
        status = child.wait_timeout(left.min(OUTPUT_CHECK_PERIOD))?;
    }
    if status.is_none() {
        // A shell or a driver has children of its own.
        #[cfg(unix)]
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        child.kill()?;
        child.wait()?;
    }
    let contents = |mut file: std::fs::File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    };
    let errors = String::from_utf8_lossy(&contents(errors)?).into_owned();
    Ok(Finished { status, output: contents(output)?, errors })
}

/// An `llc` with the user's flags, which is known to run and to accept them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Llc {
    /// The program and the flags.
    pub tool: Tool,
    /// LLVM's major version.
    pub version: u32,
    /// The triple or the `-march` that the flags give, or else the program's default triple.
    pub target: String,
}

impl Llc {
    /// Finds the program of a command line such as `llc-22 -O2`, and tries it out.
    pub fn find(command: &str) -> Result<Self, ToolError> {
        let words = shlex::split(command).filter(|words| !words.is_empty()).ok_or_else(|| {
            let problem = "is not a command; give one such as `llc-22 -O2`".into();
            ToolError::Unusable { command: command.into(), problem }
        })?;
        let release =
            words[0].rsplit_once("llc-").map(|(_, it)| it).filter(|it| it.parse::<u32>().is_ok());
        let package = release.map_or("llvm".into(), |release| format!("llvm-{release}"));
        let mut tool = Tool::named(&words[0], &package).with(&words[1..]);
        tool.advice += ", or give its full path";

        let banner = tool.with(["--version"]).expect_success(&[], PROBE_TIMEOUT)?.output;
        let banner = String::from_utf8_lossy(&banner);
        let after = |label: &str| banner.split_once(label)?.1.split_whitespace().next();
        let version = after("LLVM version").and_then(|it| it.split('.').next()?.parse().ok());
        let (Some(version), Some(default)) = (version, after("Default target:")) else {
            return Err(
                tool.unusable("is not LLVM's `llc`: `--version` names no LLVM version and target")
            );
        };
        if version < Dialect::OLDEST {
            return Err(tool
                .unusable(format!("is LLVM {version}; phizz needs {} or later", Dialect::OLDEST)));
        }
        let mut llc = Self { tool, version, target: default.into() };
        if let Some(target) = llc.flag("march").or(llc.flag("mtriple")) {
            llc.target = target.into();
        }
        llc.tool
            .with(["-filetype=null"])
            .expect_success(EMPTY_FUNCTION.as_bytes(), PROBE_TIMEOUT)?;
        Ok(llc)
    }

    /// The value that the flags give an option: empty for a bare `-name` at the end or before
    /// another flag.
    pub fn flag(&self, name: &str) -> Option<&str> {
        let words = self.tool.words();
        words.iter().enumerate().rev().find_map(|(index, word)| {
            match word.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)? {
                "" => {
                    Some(words.get(index + 1).filter(|it| !it.starts_with('-')).map_or("", |it| it))
                }
                rest => rest.strip_prefix('='),
            }
        })
    }

    /// How to write code for it.
    pub fn dialect(&self) -> Result<Dialect, ToolError> {
        let architecture = Architecture::of(&self.target).ok_or_else(|| {
            let known = "code is only generated for x86-64, AArch64 and 64-bit RISC-V";
            self.tool.unusable(format!("compiles for `{}`; {known}", self.target))
        })?;
        Ok(Dialect { version: self.version, architecture })
    }

    /// The passes and analyses that it runs, in order and with repeats, as `-stop-after` names them.
    pub fn pipeline(&self) -> Result<Vec<String>, ToolError> {
        let probe = self.tool.with(["-filetype=null", "-debug-pass=Arguments"]);
        let errors = probe.expect_success(EMPTY_FUNCTION.as_bytes(), PROBE_TIMEOUT)?.errors;
        let listed = errors.lines().find_map(|line| line.strip_prefix("Pass Arguments:"));
        let listed = listed.ok_or_else(|| probe.unusable("lists no passes"))?;
        Ok(listed.split_whitespace().map(|word| word.trim_start_matches('-').to_owned()).collect())
    }
}
