//! Runs the command in a folder of its own.

use std::path::{Path, PathBuf};

/// The result of `@f` is 1 or 2, by how many low bits of its argument are set.
pub const SWAP: &str = include_str!("../../corpus/phi-elim/swap.pz");

/// A folder that is deleted when the test ends.
pub struct Sandbox(tempfile::TempDir);

/// What a command wrote.
pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write(name, contents);
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in a folder, in order.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs a line of `sh`, in which `phizz` is the command under test. Gives its exit status too.
    pub fn shell(&self, line: &str) -> (Option<i32>, Output) {
        let script = format!("phizz() {{ \"$0\" \"$@\"; }}\n{line}");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_phizz")]).current_dir(self.0.path());
        let output = shell.output().unwrap();
        (output.status.code(), Output::from(&output))
    }

    /// Runs another program, which must succeed, and gives what it prints.
    #[track_caller]
    pub fn tool(&self, line: &str) -> String {
        let (status, output) = self.shell(line);
        assert_eq!(status, Some(0), "{line}\n{}{}", output.stdout, output.stderr);
        output.stdout
    }

    /// Runs `phizz` with the shell words of `arguments`. It must exit with `status`.
    #[track_caller]
    pub fn run(&self, status: i32, arguments: &str) -> Output {
        self.run_with(status, arguments, |_| {})
    }

    /// The same, once `prepare` has set its input or its environment.
    #[track_caller]
    pub fn run_with(
        &self,
        status: i32,
        arguments: &str,
        prepare: impl FnOnce(&mut assert_cmd::Command),
    ) -> Output {
        let mut command = assert_cmd::cargo_bin_cmd!("phizz");
        prepare(&mut command);
        let assertion = command
            .current_dir(self.0.path())
            .args(shlex::split(arguments).unwrap())
            .assert()
            .code(status);
        Output::from(assertion.get_output())
    }
}

impl From<&std::process::Output> for Output {
    fn from(output: &std::process::Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Output {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn last_line(&self) -> &str {
        self.stdout.lines().last().unwrap_or_default()
    }

    #[track_caller]
    pub fn says(&self, words: &str) {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "`{words}` is not in:\n{}{}",
            self.stdout,
            self.stderr
        );
    }
}
