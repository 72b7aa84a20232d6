//! A program in any language as a subject: it reads a module on standard input, and writes the
//! transformed one on standard output.

mod import;

use super::{PassError, Session, Subject};
use crate::generator::Features;
use crate::{Case, CaseFile, Guard, Kind, Name, Oracle, Plan, Symptom};
use phizz_ir::{Function, Module, Opcode, Operand, Symbols, text};
use phizz_llvm::tools::{Finished, Tool, ToolError};
use std::sync::Arc;
use std::time::Duration;

/// How long the trial run waits. A program that takes longer has at least been found.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// What a shell exits with when it cannot run a program, and when it cannot find one.
const CANNOT_RUN: [i32; 2] = [126, 127];
const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";
/// How many lines from each end of standard error a finding keeps, and how much of each.
const KEPT_LINES: usize = 20;
const KEPT_COLUMNS: usize = 400;

/// The text that a [`Command`] reads and writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Language {
    /// phizz's own text form.
    #[default]
    Pz,
    /// LLVM IR.
    Ll,
}

/// The subject `command`, whose one pass, also called `command`, is a shell command.
#[derive(Clone, Debug)]
pub struct Command {
    line: String,
    language: Language,
    timeout: Duration,
}

impl Command {
    /// Its name as a subject, and the name of its pass.
    pub const NAME: &str = "command";

    /// The subject that runs `line`. It is tried once, so that a typing mistake is no finding.
    pub fn new(line: &str, language: Language) -> Result<Self, ToolError> {
        let command = Self { line: line.to_owned(), language, timeout: Guard::DEFAULT_TIMEOUT };
        let unusable =
            |problem: String| Err(ToolError::Unusable { command: line.to_owned(), problem });
        if line.trim().is_empty() {
            return unusable("is not a command".to_owned());
        }
        let trial = match language {
            Language::Pz => "phizz 1\nfunction @f() ssa {\nentry:\n  return\n}\n",
            Language::Ll => "define void @f() {\n  ret void\n}\n",
        };
        let finished = command.shell().run(trial.as_bytes(), PROBE_TIMEOUT)?;
        let code = finished.status.and_then(|status| status.code());
        if code.is_some_and(|code| CANNOT_RUN.contains(&code)) {
            return unusable(format!("cannot be run: {}", finished.errors.trim()));
        }
        if finished.output.starts_with(BITCODE_MAGIC) {
            return unusable("writes bitcode, not text; add `-S`".to_owned());
        }
        Ok(command)
    }

    fn shell(&self) -> Tool {
        Tool::named("sh", "dash").with(["-c", &self.line])
    }

    /// The text that the program is given for `function`.
    fn request(&self, symbols: &Symbols, function: &Function) -> Result<String, PassError> {
        let Case { symbols, function, .. } =
            Case::extract_with(phizz_ir::SlotNumbers::Kept, symbols, function);
        let module = Module { symbols: Arc::unwrap_or_clone(symbols), functions: vec![function] };
        match self.language {
            Language::Pz => Ok(text::print_module(&module)),
            Language::Ll if !survives_as_llvm_ir(&module.functions[0]) => {
                let what = "an opaque instruction, or assembly with a float or an odd width";
                Err(PassError::Unsupported(format!("{what} does not read back from LLVM IR")))
            }
            Language::Ll => phizz_llvm::write(&module)
                .map_err(|error| PassError::Unsupported(error.to_string())),
        }
    }

    /// The function called `name` in `reply`, with the symbols that it needs.
    fn read(&self, reply: &str, name: &str) -> Result<Case, Unread> {
        let unreadable =
            |error: phizz_ir::SourceError| Unread::Malformed(error.render("its output", reply));
        let module = match self.language {
            Language::Pz => CaseFile::parse(reply).map_err(unreadable)?.module,
            Language::Ll => {
                let imported = phizz_llvm::read(reply).map_err(unreadable)?;
                if let Some(skipped) =
                    imported.skipped.iter().find(|skipped| skipped.function == name)
                {
                    return Err(Unread::Unsupported(skipped.reason.clone()));
                }
                imported.module
            }
        };
        let function = module.function(name);
        let function = function
            .ok_or_else(|| Unread::Malformed(format!("its output has no function `@{name}`")))?;
        import::extract(&module.symbols, function).map_err(Unread::Broken)
    }
}

/// Why a program's output gave no function.
enum Unread {
    Malformed(String),
    Broken(Box<Symptom>),
    Unsupported(String),
}

impl Subject for Command {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn passes(&self) -> Vec<Name> {
        vec![Self::NAME.into()]
    }

    fn session(&self) -> Box<dyn Session> {
        Box::new(self.clone())
    }

    fn features(&self, _: &Plan) -> Features {
        match self.language {
            Language::Pz => Features::all(),
            Language::Ll => !(Features::OPAQUE | Features::INLINE_ASM),
        }
    }

    fn variant(&self, _: &Plan) -> String {
        self.line.clone()
    }

    /// A case file never names a program to run, so that it is safe to replay a stranger's.
    fn replay_flags(&self) -> Option<Vec<String>> {
        let mut flags = vec!["--command".to_owned(), self.line.clone()];
        if self.language != Language::default() {
            flags.extend(["--format".to_owned(), self.language.to_string()]);
        }
        Some(flags)
    }

    fn keeps_time(&self) -> bool {
        true
    }
}

impl Session for Command {
    fn limit_time(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    fn run(
        &mut self,
        _: &str,
        symbols: &mut Arc<Symbols>,
        function: &mut Function,
    ) -> Result<(), PassError> {
        let request = self.request(symbols, function)?;
        let finished = self.shell().run(request.as_bytes(), self.timeout);
        let finished = finished.map_err(|error| PassError::Unsupported(error.to_string()))?;
        let broken = |kind, oracle, cause: Option<String>, message: String| {
            let message = message + &standard_error(&finished);
            PassError::Broken(Symptom::new(kind, oracle, cause.map(Name::from), message))
        };
        match finished.status {
            None => {
                return Err(broken(
                    Kind::Hang,
                    Oracle::Guard,
                    None,
                    "the program does not end".into(),
                ));
            }
            Some(status) if !status.success() => {
                let cause = status.to_string().replace(" (core dumped)", "");
                return Err(broken(
                    Kind::Crash,
                    Oracle::Guard,
                    Some(cause),
                    "the program fails".into(),
                ));
            }
            Some(_) => {}
        }

        let name = symbols.name(function.symbol).to_owned();
        let reply = str::from_utf8(&finished.output)
            .map_err(|_| Unread::Malformed("its output is not UTF-8 text".into()));
        let output =
            reply.and_then(|reply| self.read(reply, &name)).map_err(|unread| match unread {
                Unread::Malformed(message) => broken(
                    Kind::Verifier,
                    Oracle::Verifier,
                    Some("unreadable-output".into()),
                    message,
                ),
                Unread::Broken(symptom) => PassError::Broken(symptom),
                Unread::Unsupported(reason) => {
                    PassError::Unsupported(format!("its output {reason}"))
                }
            })?;
        // Text renumbers everything, so only the text can tell that nothing has changed.
        let printed = |case: &Case| text::print_function(&case.symbols, &case.function);
        let is_same = self.read(&request, &name).is_ok_and(|input| {
            input.symbols == output.symbols && printed(&input) == printed(&output)
        });
        if !is_same {
            *function = import::adopt(&output, symbols);
        }
        Ok(())
    }
}

/// Whether the function is the same once it has been written as LLVM IR and read back.
fn survives_as_llvm_ir(function: &Function) -> bool {
    let is_general = |&operand: &Operand| {
        function
            .type_of(operand)
            .is_some_and(|ty| !ty.is_float() && matches!(ty.bits(), 8 | 16 | 32 | 64))
    };
    function.all_insts().all(|inst| match function.opcode(inst) {
        Opcode::Opaque(_) => false,
        Opcode::Asm(_) => function.operands(inst).iter().all(is_general),
        _ => true,
    })
}

/// What the program wrote on standard error, as the end of a message.
fn standard_error(finished: &Finished) -> String {
    let lines: Vec<&str> = finished.errors.trim_end().lines().collect();
    let mut text = if lines.is_empty() { String::new() } else { "\n  standard error:".to_owned() };
    for (index, line) in lines.iter().enumerate() {
        if index < KEPT_LINES || lines.len() - index <= KEPT_LINES {
            let visible = line.chars().filter(|&letter| letter == '\t' || !letter.is_control());
            text += "\n    ";
            text.extend(visible.take(KEPT_COLUMNS));
        } else if index == KEPT_LINES {
            text += &format!("\n    ({} more lines)", lines.len() - 2 * KEPT_LINES);
        }
    }
    text
}
