//! The text of a target description: `HEADING: WORDS`, with indented lines to continue it.

use super::{Bits, Facts, Fold, Kind, Machine, Register, Rest, Root, Rule};
use crate::mir::span_in;
use phizz_ir::SourceError;

/// The widest register, and the longest range of names.
const LIMIT: u32 = 8192;
const NAME_BYTES: usize = 256;

/// The word at fault, and what is wrong with it.
pub type Outcome<'t, T = ()> = Result<T, (&'t str, String)>;

pub fn expected<'t, T>(word: &'t str, wanted: &str) -> Outcome<'t, T> {
    Err((word, format!("expected {wanted}, found `{word}`")))
}

struct Entry<'t> {
    heading: &'t str,
    lines: Vec<&'t str>,
}

fn entries(text: &str) -> Outcome<'_, Vec<Entry<'_>>> {
    let mut entries = Vec::<Entry<'_>>::new();
    for line in text.trim_start_matches('\u{feff}').lines() {
        let line = line.split('#').next().unwrap_or_default().trim_end();
        match (line.starts_with([' ', '\t']), entries.last_mut(), line.split_once(':')) {
            _ if line.is_empty() => {}
            (true, Some(entry), _) => entry.lines.push(line),
            (false, _, Some((heading, rest))) => entries.push(Entry { heading, lines: vec![rest] }),
            _ => return expected(line, "a heading and a colon"),
        }
    }
    Ok(entries)
}

fn located<T>(text: &str, outcome: Outcome<'_, T>) -> Result<T, SourceError> {
    outcome.map_err(|(word, message)| SourceError::new(span_in(text, word), message))
}

pub fn target_name(text: &str) -> Result<&str, SourceError> {
    let entries = located(text, entries(text))?;
    let name = entries
        .iter()
        .find_map(|entry| entry.heading.strip_prefix("target")?.strip_prefix([' ', '\t']));
    name.map(str::trim).ok_or_else(|| SourceError::new(0..0, "there is no `target NAME:` line"))
}

pub fn add(machine: &mut Machine, text: &str) -> Result<(), SourceError> {
    let added = entries(text).and_then(|all| all.iter().try_for_each(|it| it.add_to(machine)));
    located(text, added)
}

pub fn number(word: &str) -> Outcome<'_, u32> {
    let number = word.parse().ok().filter(|&number| number <= LIMIT);
    number.map_or_else(|| expected(word, &format!("a number up to {LIMIT}")), Ok)
}

fn width(word: &str) -> Outcome<'_, u32> {
    number(word).and_then(|bits| if bits == 0 { expected(word, "a width") } else { Ok(bits) })
}

fn range(word: &str) -> Outcome<'_, Bits> {
    let Some((start, end)) = word.split_once("..") else { return expected(word, "`START..END`") };
    let range = number(start)?..number(end)?;
    if range.is_empty() { expected(word, "a rising range") } else { Ok(range) }
}

fn pair(word: &str) -> Outcome<'_, (usize, usize)> {
    let Some((a, b)) = word.split_once(',') else { return expected(word, "two operands") };
    Ok((number(a)? as usize, number(b)? as usize))
}

fn rest<'t>(words: &[&'t str]) -> Outcome<'t, Rest> {
    match *words {
        [] => Ok(Rest::Kept),
        ["loses"] => Ok(Rest::Lost),
        ["clears"] => Ok(Rest::Cleared),
        ["zeroes"] => Ok(Rest::Zeroed),
        [.., word] => expected(word, "`loses`, `clears` or `zeroes`"),
    }
}

/// The names that a word such as `r{8..15}d=r{8..15}` stands for.
fn expand(word: &str) -> Outcome<'_, Vec<String>> {
    if word.len() > NAME_BYTES {
        return Err((word, format!("a name may have at most {NAME_BYTES} bytes")));
    }
    let Some((_, rest)) = word.split_once('{') else { return Ok(vec![word.into()]) };
    let Some((inner, _)) = rest.split_once('}') else { return expected(word, "a closing `}`") };
    let (numbers, braces) = (range(inner)?, format!("{{{inner}}}"));
    Ok((numbers.start..=numbers.end).map(|it| word.replace(&braces, &it.to_string())).collect())
}

impl<'t> Entry<'t> {
    /// Calls `take` on each name. It says what it expected if the name will not do.
    fn each(&self, mut take: impl FnMut(String) -> Result<(), &'static str>) -> Outcome<'t> {
        let mut words = self.lines.iter().flat_map(|line| line.split_whitespace());
        words.try_for_each(|word| {
            expand(word)?.into_iter().try_for_each(&mut take).or_else(|it| expected(word, it))
        })
    }

    fn names(&self) -> Outcome<'t, Vec<String>> {
        let mut names = Vec::new();
        self.each(|name| {
            names.push(name);
            Ok(())
        })?;
        Ok(names)
    }

    fn pairs(&self, mut take: impl FnMut(String, &str) -> Result<(), &'static str>) -> Outcome<'t> {
        self.each(|word| word.split_once('=').map_or(Err("`A=B`"), |(a, b)| take(a.into(), b)))
    }

    fn registers(&self, machine: &Machine) -> Outcome<'t, Vec<Register>> {
        let mut registers = Vec::new();
        self.each(|name| {
            machine.registers(&name).map(|it| registers.extend(it)).ok_or("a register")
        })?;
        Ok(registers)
    }

    fn add_to(&self, machine: &mut Machine) -> Outcome<'t> {
        match self.heading.split_whitespace().collect::<Vec<_>>()[..] {
            ["target", _] => machine.architectures.extend(self.names()?),
            ["registers", bits, ref roles @ ..] => self.add_roots(machine, width(bits)?, roles)?,
            ["parts", bits, ref words @ ..] => {
                let (bits, rest) = (range(bits)?, rest(words)?);
                self.pairs(|name, whole| {
                    let root = machine
                        .roots
                        .iter()
                        .position(|it| it.name == whole && bits.end <= it.width);
                    let root = root.ok_or("a part of a whole register that is wide enough")?;
                    machine.registers.insert(name, Register { root, bits: bits.clone(), rest });
                    Ok(())
                })?;
            }
            ["subregisters", bits, ref words @ ..] => {
                let part = (range(bits)?, rest(words)?);
                machine.subregisters.extend(self.names()?.into_iter().map(|it| (it, part.clone())));
            }
            ["classes", bits] => {
                let bits = width(bits)?;
                machine.classes.extend(self.names()?.into_iter().map(|name| (name, bits)));
            }
            ["mask", name] => drop(machine.masks.insert(name.into(), self.registers(machine)?)),
            ["callee-saved"] => {
                (machine.callee_saved, machine.callee_saved_names) =
                    (self.registers(machine)?, self.names()?);
            }
            ["exception"] => machine.exception = self.registers(machine)?,
            ["slot-address"] => machine.slot_address = self.names()?,
            ["ignored"] => machine.ignored.extend(self.names()?),
            ["transfers"] => machine.transfers.extend(self.names()?),
            ["moves"] => machine.moves.extend(self.names()?),
            ["inverses"] => self.pairs(|opcode, inverse| {
                machine.inverses.insert(opcode, inverse.into());
                Ok(())
            })?,
            ["opcodes", ref facts @ ..] => {
                for name in self.names()? {
                    let known = machine.opcodes.entry(name).or_default();
                    facts.iter().try_for_each(|fact| known.add(fact))?;
                }
            }
            ["folded", role @ ("load" | "store" | "update"), at, bits] => {
                let (at, width) = (number(at)? as usize, width(bits)?);
                let (loads, stores) = (role != "store", role != "load");
                self.pairs(|name, plain| {
                    machine
                        .folds
                        .insert(name, Fold { plain: plain.into(), at, width, loads, stores });
                    Ok(())
                })?;
            }
            ["rewrite"] => {
                for line in self.lines.iter().map(|line| line.trim()).filter(|it| !it.is_empty()) {
                    let (opcode, rule) = Rule::parse(line)?;
                    machine.rules.entry(opcode.into()).or_default().push(rule);
                }
            }
            _ => return expected(self.heading, "a heading that docs/machine-ir.md lists"),
        }
        Ok(())
    }

    fn add_roots(&self, machine: &mut Machine, width: u32, roles: &[&'t str]) -> Outcome<'t> {
        const ROLES: [&str; 3] = ["reserved", "status", "zero"];
        if let Some(role) = roles.iter().find(|role| !ROLES.contains(role)) {
            return expected(role, "`reserved`, `status` or `zero`");
        }
        let [reserved, status, zero] = ROLES.map(|role| roles.contains(&role));
        self.each(|name| {
            let register = Register { root: machine.roots.len(), bits: 0..width, rest: Rest::Kept };
            machine.roots.push(Root { name: name.clone(), width, reserved, status, zero });
            machine.registers.insert(name, register).map_or(Ok(()), |_| Err("a new register"))
        })
    }
}

impl Facts {
    fn add<'t>(&mut self, fact: &'t str) -> Outcome<'t> {
        match fact.split_once('=').unwrap_or((fact, "")) {
            ("pure", "") => self.kind = Kind::Pure,
            ("reads", "") => self.kind = Kind::Reads,
            ("effects", "") => self.kind = Kind::Effects,
            ("call", "") => self.kind = Kind::Call,
            ("return", "") => self.kind = Kind::Return,
            ("branch", "") => self.kind = Kind::Branch,
            ("barrier", "") => self.barrier = true,
            ("commutes", "") => self.commutes = true,
            ("implicit", count) => self.implicit = number(count)? as usize,
            ("operands", count) => self.operands = Some(number(count)? as usize),
            ("condition", operand) => self.condition = Some(number(operand)? as usize),
            ("selects", operands) => self.selects = Some(pair(operands)?),
            ("tied", operands) => self.ties.push(pair(operands)?),
            ("widths", list) => {
                self.widths = list.split(',').map(number).collect::<Result<_, _>>()?
            }
            _ => return expected(fact, "a fact about opcodes"),
        }
        Ok(())
    }
}
