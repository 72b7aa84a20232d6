//! The text of a function's body: blocks and instructions.

use super::operand::{Flags, Operand, Value, flag_named, numbered};
use super::span_in;
use phizz_ir::{SourceError, Span};
use rustc_hash::FxHashSet;

#[derive(Debug, Default)]
pub struct Block<'t> {
    pub number: u32,
    pub is_landing_pad: bool,
    /// The block of LLVM IR whose address leads here.
    pub address: Option<&'t str>,
    /// They may be left out where the code shows them.
    pub successors: Option<Vec<u32>>,
    pub live_ins: Vec<&'t str>,
    pub instructions: Vec<Instruction<'t>>,
}

#[derive(Clone, Debug)]
pub struct Instruction<'t> {
    pub span: Span,
    pub opcode: &'t str,
    /// The defs before the `=`, and then the rest.
    pub operands: Vec<Operand<'t>>,
    /// What follows `::`.
    pub memory: &'t str,
    pub builds_frame: bool,
    pub is_bundled: bool,
}

/// The positions of the bytes that stand outside strings and comments, each with its depth in
/// brackets.
fn outside_quotes(text: &str) -> impl Iterator<Item = (usize, u8, u32)> {
    let (bytes, mut next, mut depth) = (text.as_bytes(), 0, 0u32);
    std::iter::from_fn(move || {
        loop {
            let (at, byte) = (next, *bytes.get(next)?);
            next += 1;
            let close = match byte {
                b'"' => "\"",
                b'/' if bytes.get(next) == Some(&b'*') => "*/",
                _ => {
                    depth += u32::from(matches!(byte, b'(' | b'<' | b'['));
                    depth = depth.saturating_sub(matches!(byte, b')' | b'>' | b']').into());
                    return Some((at, byte, depth));
                }
            };
            next = text[next..].find(close).map_or(text.len(), |it| next + it + close.len());
        }
    })
}

fn split_outside<'t>(text: &'t str, mark: &str) -> Option<(&'t str, &'t str)> {
    let mut places = outside_quotes(text).filter(|it| it.2 == 0 && it.1 == mark.as_bytes()[0]);
    let (at, ..) = places.find(|it| text[it.0..].starts_with(mark))?;
    Some((&text[..at], &text[at + mark.len()..]))
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    let commas = outside_quotes(text).filter(|it| (it.1, it.2) == (b',', 0)).map(|it| it.0);
    let mut start = 0;
    let items = commas.chain([text.len()]).map(move |end| {
        let item = text[std::mem::replace(&mut start, end + 1)..end].trim();
        item.strip_suffix("*/").and_then(|it| it.rsplit_once("/*")).map_or(item, |it| it.0.trim())
    });
    items.filter(|item| !item.is_empty())
}

/// Reads `body`, which is a part of `file`.
pub fn parse<'t>(file: &'t str, body: &'t str) -> Result<Vec<Block<'t>>, SourceError> {
    let error = |part: &str, message: &str| SourceError::new(span_in(file, part), message);
    let (mut blocks, mut numbers) = (Vec::<Block<'t>>::new(), FxHashSet::default());
    let (mut mentions, mut in_bundle) = (Vec::new(), false);
    for line in body.lines() {
        let line = split_outside(line, ";").map_or(line, |(code, _)| code).trim();
        if line.starts_with("bb.") {
            let block = header(line).ok_or_else(|| error(line, "expected `bb.NUMBER:`"))?;
            if !numbers.insert(block.number) {
                return Err(error(line, "this block is defined twice"));
            }
            blocks.push(block);
            continue;
        }
        match (line, blocks.last_mut()) {
            ("", _) => {}
            ("}", _) => in_bundle = false,
            (_, None) => return Err(error(line, "expected `bb.NUMBER:`")),
            (_, Some(block)) if let Some(rest) = line.strip_prefix("successors:") => {
                let successors = block.successors.get_or_insert_default();
                for item in list(rest) {
                    let number =
                        numbered(item, "%bb.").ok_or_else(|| error(item, "expected a block"))?;
                    successors.push(number);
                    mentions.push((number, item));
                }
            }
            (_, Some(block)) if let Some(rest) = line.strip_prefix("liveins:") => {
                let names = list(rest).filter_map(|it| it.strip_prefix('$')?.split(':').next());
                block.live_ins.extend(names);
            }
            (_, Some(block)) => {
                let opener = line.strip_suffix('{').map(str::trim_end);
                in_bundle |= opener.is_some();
                let mut read =
                    instruction(file, opener.unwrap_or(line)).map_err(|it| error(line, it))?;
                read.is_bundled = in_bundle;
                mentions.extend(read.targets().map(|number| (number, line)));
                block.instructions.push(read);
            }
        }
    }
    match mentions.iter().find(|(number, _)| !numbers.contains(number)) {
        Some((number, place)) => Err(error(place, &format!("`%bb.{number}` is not defined"))),
        None => Ok(blocks),
    }
}

fn header(line: &str) -> Option<Block<'_>> {
    let attributes = line.strip_suffix(':')?.split_once('(').map_or("", |(_, rest)| rest);
    let attributes = || list(attributes.trim_end_matches(')'));
    Some(Block {
        number: numbered(line, "bb.")?,
        is_landing_pad: attributes().any(|it| it == "landing-pad"),
        address: attributes().find_map(|it| it.strip_prefix("ir-block-address-taken ")),
        ..Block::default()
    })
}

fn instruction<'t>(file: &'t str, line: &'t str) -> Result<Instruction<'t>, &'static str> {
    if outside_quotes(line).last().is_some_and(|(.., depth)| depth > 0) {
        return Err("a bracket in this instruction is not closed");
    }
    let (code, memory) = split_outside(line, "::").unwrap_or((line, ""));
    let first_word = code.split_whitespace().next().unwrap_or_default();
    let (defs, mut rest) =
        match first_word.starts_with(['%', '$']) || flag_named(first_word).is_some() {
            true => split_outside(code, "=").ok_or("expected `=` after the results")?,
            false => ("", code),
        };
    let mut builds_frame = false;
    let opcode = loop {
        let word;
        rest = rest.trim_start();
        (word, rest) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
        builds_frame |= word.starts_with("frame-");
        if word.is_empty() || !word.bytes().all(|it| it.is_ascii_lowercase() || it == b'-') {
            break word;
        }
    };
    let is_name = opcode.starts_with(char::is_alphabetic)
        && opcode.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    if !is_name {
        return Err("expected an opcode");
    }
    let def = |text| {
        let operand = Operand::parse(text);
        Operand { flags: operand.flags | Flags::DEF, ..operand }
    };
    let is_note =
        |text: &str| ["debug-", "!", "pcsections", "mmra"].iter().any(|it| text.starts_with(it));
    let inputs = list(rest).filter(|text| !is_note(text)).map(Operand::parse);
    let operands: Vec<_> = list(defs).map(def).chain(inputs).collect();
    if operands
        .iter()
        .any(|it| it.is_def() && !it.is_register() && it.value != Value::Text("$noreg"))
    {
        return Err("a result must be a register");
    }
    Ok(Instruction {
        span: span_in(file, line),
        opcode,
        operands,
        memory,
        builds_frame,
        is_bundled: false,
    })
}

impl Instruction<'_> {
    /// The blocks among its operands.
    pub fn targets(&self) -> impl Iterator<Item = u32> {
        self.operands
            .iter()
            .filter_map(|it| if let Value::Block(block) = it.value { Some(block) } else { None })
    }

    pub fn is_phi(&self) -> bool {
        matches!(self.opcode, "PHI" | "G_PHI")
    }

    /// The words of each memory operand.
    pub fn accesses(&self) -> impl Iterator<Item = impl Iterator<Item = &str> + Clone> {
        list(self.memory).map(|access| access.split([' ', '(', ')', ',']))
    }
}
