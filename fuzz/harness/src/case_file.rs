//! Case files: a `.pz` module whose directives say how to replay it. `docs/cases.md` lists them.

use crate::{Case, Kind, Name, Plan};
use phizz_ir::target::Target;
use phizz_ir::text::{self, Directive, Document, Places};
use phizz_ir::{Function, Module, SourceError, Span};
use phizz_oracle::interpreter::{Input, Origin};
use std::sync::Arc;

/// What replaying a case file should show.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Expectation {
    /// No finding.
    #[default]
    Clean,
    /// A finding of this kind, blamed on this pass.
    Finding(Kind, Name),
}

/// All that a case file holds.
#[derive(Clone, Debug, Default)]
pub struct CaseFile {
    /// The code.
    pub module: Module,
    /// Where each function stands in the text.
    pub places: Vec<Places>,
    /// The name of the subject, unless it is our engine.
    pub subject: Option<String>,
    /// The passes and options. With no passes, the subject chooses.
    pub plan: Plan,
    /// The name of the function that the inputs are for.
    pub entry: Option<String>,
    /// The inputs, each with the result that the module gives when run as a program, if stated.
    pub inputs: Vec<(Input, Option<u128>)>,
    /// How long the function may run on each input.
    pub fuel: Option<u64>,
    /// What replaying it should show.
    pub expectation: Expectation,
    /// The injected faults that it shows, each in the pass that has it.
    pub catches: Vec<Name>,
}

impl From<Module> for CaseFile {
    fn from(module: Module) -> Self {
        Self { module, ..Self::default() }
    }
}

impl CaseFile {
    /// Reads a case file. Any `.pz` file is one.
    pub fn parse(text: &str) -> Result<Self, SourceError> {
        let Document { module, directives, places } = text::parse_document(text, &targets())?;
        let mut file = Self { module, places, ..Self::default() };
        for directive in &directives {
            file.apply(directive)?;
        }
        Ok(file)
    }

    /// The function that `!entry` names, or else the one called `f`, or else the first.
    pub fn entry(&self) -> Option<&Function> {
        match &self.entry {
            Some(name) => self.module.function(name),
            None => self.module.function("f").or(self.module.functions.first()),
        }
    }

    /// The name of the subject that the file is for.
    pub fn subject(&self) -> &str {
        self.subject.as_deref().unwrap_or(crate::Engine::NAME)
    }

    fn apply(&mut self, directive: &Directive) -> Result<(), SourceError> {
        let error = |message: &str| SourceError::new(directive.value_span.clone(), message);
        let value = directive.value.as_str();
        match directive.key.as_str() {
            "subject" => self.subject = Some(name(value, &directive.value_span)?),
            "passes" => {
                for (word, span) in words(directive) {
                    self.plan.passes.push(name(word, &span)?.into());
                }
            }
            "option" => {
                let (option, setting) =
                    value.split_once('=').ok_or_else(|| error("expected `NAME=VALUE`"))?;
                let setting = name(setting.trim(), &directive.value_span)?;
                self.plan.options.push((option.trim().to_owned().into(), setting.into()));
            }
            "entry" => {
                self.entry = Some(name(value.trim_start_matches('@'), &directive.value_span)?);
                self.entry().ok_or_else(|| error("this file has no such function"))?;
            }
            "input" => self.inputs.push(parse_input(directive)?),
            "fuel" => self.fuel = Some(number(value, &directive.value_span)?),
            "catches" => {
                self.catches.extend(words(directive).map(|(fault, _)| fault.to_owned().into()))
            }
            "expect" => {
                self.expectation = match words(directive).collect::<Vec<_>>().as_slice() {
                    [("clean", _)] => Expectation::Clean,
                    [(kind, _), (pass, span)] if let Ok(kind) = kind.parse() => {
                        Expectation::Finding(kind, name(pass, span)?.into())
                    }
                    _ => {
                        return Err(error(
                            "expected `clean`, or `miscompile`, `verifier`, `crash` or `hang` and then a pass",
                        ));
                    }
                }
            }
            _ => {
                let message = "unknown directive; there are `subject`, `passes`, `option`, `entry`, `input`, `fuel`, `expect` and `catches`";
                return Err(SourceError::new(directive.key_span.clone(), message));
            }
        }
        Ok(())
    }
}

/// The machines that a `target` line may name.
fn targets() -> Vec<Arc<Target>> {
    vec![phizz_ir::target::toy(), phizz_x64::target()]
}

/// The words of a directive's value, which spaces or commas separate, each with its place.
fn words(directive: &Directive) -> impl Iterator<Item = (&str, Span)> {
    let mut start = directive.value_span.start;
    directive.value.split([' ', '\t', ',']).filter_map(move |word| {
        let span = start..start + word.len();
        start = span.end + 1;
        (!word.is_empty()).then_some((word, span))
    })
}

fn name(word: &str, span: &Span) -> Result<String, SourceError> {
    if word.starts_with('"') {
        text::unquote(word).map_err(|error| SourceError::new(span.clone(), error.message))
    } else {
        Ok(word.to_owned())
    }
}

/// A name as one word.
fn word(name: &str) -> String {
    let plain =
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c));
    if plain {
        name.to_owned()
    } else {
        text::quote(name).replace(' ', "\\20").replace(',', "\\2C")
    }
}

/// The bits of a decimal or `0x` number, with a negative one in two's complement.
pub fn parse_integer(word: &str) -> Option<u128> {
    let (negative, digits) = word.strip_prefix('-').map_or((false, word), |digits| (true, digits));
    let magnitude = digits
        .strip_prefix("0x")
        .map_or_else(|| digits.parse(), |hex| u128::from_str_radix(hex, 16))
        .ok()?;
    Some(if negative { magnitude.wrapping_neg() } else { magnitude })
}

fn number<T: TryFrom<u128>>(word: &str, span: &Span) -> Result<T, SourceError> {
    let parsed =
        parse_integer(word).ok_or_else(|| SourceError::new(span.clone(), "expected a number"))?;
    parsed.try_into().map_err(|_| SourceError::new(span.clone(), "this number is out of range"))
}

fn parse_input(directive: &Directive) -> Result<(Input, Option<u128>), SourceError> {
    let (mut input, mut result) = (Input::default(), None);
    for (word, span) in words(directive) {
        let Some((key, value)) = word.split_once('=') else {
            input.arguments.push(number(word, &span)?);
            continue;
        };
        let origin = match *key.split('.').collect::<Vec<_>>() {
            ["seed"] => {
                input.seed = number(value, &span)?;
                continue;
            }
            ["returns"] => {
                result = Some(number(value, &span)?);
                continue;
            }
            ["argument", index] => Origin::Argument(number(index, &span)?),
            ["memory", epoch, address] => {
                Origin::Memory { epoch: number(epoch, &span)?, address: number(address, &span)? }
            }
            ["result", event, index] => {
                Origin::Result { event: number(event, &span)?, index: number(index, &span)? }
            }
            ["unwinds", event] => Origin::Unwinds { event: number(event, &span)? },
            _ => {
                return Err(SourceError::new(
                    span,
                    "expected an argument, `seed=`, `returns=` or the choice of an invented value",
                ));
            }
        };
        input.choices.push((origin, number(value, &span)?));
    }
    Ok((input, result))
}

/// An input as an `!input` directive gives it.
pub fn print_input(input: &Input) -> String {
    let number = |bits: u128| if bits < 1 << 16 { bits.to_string() } else { format!("{bits:#x}") };
    let choice = |&(origin, word): &(Origin, u64)| {
        let key = match origin {
            Origin::Argument(index) => format!("argument.{index}"),
            Origin::Memory { epoch, address } => format!("memory.{epoch}.{address:#x}"),
            Origin::Result { event, index } => format!("result.{event}.{index}"),
            Origin::Unwinds { event } => format!("unwinds.{event}"),
        };
        format!("{key}={}", number(word.into()))
    };
    let seed = (input.seed != 0).then(|| format!("seed={}", number(input.seed.into())));
    let words = input
        .arguments
        .iter()
        .copied()
        .map(number)
        .chain(seed)
        .chain(input.choices.iter().map(choice));
    words.collect::<Vec<_>>().join(" ")
}

impl From<Case> for CaseFile {
    fn from(case: Case) -> Self {
        Self {
            module: Module {
                symbols: Arc::unwrap_or_clone(case.symbols),
                functions: vec![case.function],
            },
            plan: case.plan,
            inputs: case.inputs.into_iter().map(|input| (input, None)).collect(),
            fuel: Some(case.fuel).filter(|&fuel| fuel != Case::AMPLE_FUEL),
            ..Self::default()
        }
    }
}

impl CaseFile {
    /// The file as text, which opens with `comment`.
    pub fn print(&self, comment: &str) -> String {
        let passes: Vec<String> = self.plan.passes.iter().map(|pass| word(pass)).collect();
        let mut directives = Vec::new();
        directives.extend(self.subject.as_ref().map(|subject| ("subject", word(subject))));
        directives.extend((!passes.is_empty()).then(|| ("passes", passes.join(","))));
        directives.extend(
            self.plan
                .options
                .iter()
                .map(|(option, value)| ("option", format!("{option}={}", word(value)))),
        );
        directives.extend(self.entry.as_ref().map(|entry| ("entry", word(entry))));
        for (input, result) in &self.inputs {
            let result = result.map(|result| format!(" returns={}", result as i128));
            directives.push(("input", print_input(input) + &result.unwrap_or_default()));
        }
        directives.extend(self.fuel.map(|fuel| ("fuel", fuel.to_string())));
        if let Expectation::Finding(kind, pass) = &self.expectation {
            directives.push(("expect", format!("{kind} {}", word(pass))));
        }
        directives.extend(self.catches.iter().map(|fault| ("catches", fault.to_string())));

        let directives: Vec<_> =
            directives.iter().map(|(key, value)| (*key, value.as_str())).collect();
        let comment = comment
            .split(['\n', '\r'])
            .filter(|line| !line.is_empty())
            .map(|line| format!("; {line}\n"));
        let functions: Vec<_> = self.module.functions.iter().collect();
        comment.collect::<String>()
            + &text::print_document(&self.module.symbols, &functions, &directives)
    }
}

impl Case {
    /// The case as a file for `subject`, which opens with `comment`.
    pub fn print(&self, subject: &str, comment: &str) -> String {
        let subject = (subject != crate::Engine::NAME).then(|| subject.to_owned());
        CaseFile { subject, ..self.clone().into() }.print(comment)
    }
}
