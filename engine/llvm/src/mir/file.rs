//! A file of YAML documents: an optional module of LLVM IR, and then one for each function.
//!
//! Most functions of a pair of files are spelled alike, so a document is only cut into its
//! top-level fields until it is needed.

use super::body::{self, Block};
use super::machine::{Machine, Machines};
use super::operand::{Value, numbered};
use super::span_in;
use phizz_ir::{SourceError, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The fields that decide what a function does.
const MEANINGFUL: [&str; 5] = ["body", "jumpTable", "stack", "fixedStack", "constants"];

/// A `.mir` file.
pub struct File<'t> {
    /// Its functions, in order.
    pub functions: Vec<Document<'t>>,
    /// The target triple, if the file has a module that names one.
    pub triple: Option<&'t str>,
}

/// One function, not yet parsed.
pub struct Document<'t> {
    /// Its name.
    pub name: String,
    /// Where it stands in the file.
    pub span: Span,
    file: &'t str,
    /// Each key, and all that follows its colon.
    fields: Vec<(&'t str, &'t str)>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackObject {
    pub id: u32,
    #[serde(default, rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub offset: i64,
    #[serde(default)]
    pub size: u64,
    #[serde(default)]
    pub alignment: u64,
    #[serde(default)]
    pub is_immutable: bool,
}

#[derive(Deserialize)]
struct Declared {
    id: u32,
    class: String,
}

#[derive(Deserialize)]
struct PoolEntry {
    id: u32,
    value: String,
}

#[derive(Default, Deserialize)]
struct JumpTables {
    #[serde(default)]
    entries: Vec<JumpTable>,
}

#[derive(Deserialize)]
struct JumpTable {
    id: u32,
    #[serde(default)]
    blocks: Vec<String>,
}

/// One function, parsed.
pub struct Parsed<'t> {
    pub(super) blocks: Vec<Block<'t>>,
    /// The class and the generic type of each virtual register.
    pub(super) registers: FxHashMap<&'t str, (Option<String>, Option<&'t str>)>,
    pub(super) stack: FxHashMap<u32, StackObject>,
    pub(super) fixed_stack: FxHashMap<u32, StackObject>,
    pub(super) constants: FxHashMap<u32, String>,
    pub(super) jump_tables: Vec<(u32, Vec<u32>)>,
    pub(super) tracks_liveness: bool,
    pub(super) returns_twice: bool,
    /// Whether it has its prologue, and so must restore what its caller relies on.
    pub(super) is_framed: bool,
}

impl<'t> File<'t> {
    /// Finds the functions of a file.
    pub fn read(text: &'t str) -> Result<Self, SourceError> {
        let mut file = Self { functions: Vec::new(), triple: None };
        let (mut fields, mut in_module) = (Vec::<(&str, usize)>::new(), false);
        let mut names = FxHashSet::default();
        let lines = text.trim_start_matches('\u{feff}').split_inclusive('\n');
        for line in lines.chain([&text[text.len()..]]) {
            let start = span_in(text, line).start;
            if line.is_empty() || line.starts_with("---") || line.starts_with("...") {
                in_module = line.get(3..).is_some_and(|rest| rest.trim_start().starts_with('|'));
                let document = Document::new(text, &std::mem::take(&mut fields), start)?;
                if let Some(document) =
                    document.as_ref().filter(|it| !names.insert(it.name.clone()))
                {
                    return Err(SourceError::new(
                        document.span.clone(),
                        "this function is defined twice",
                    ));
                }
                file.functions.extend(document);
            } else if in_module {
                let triple = line.trim_start().strip_prefix("target triple");
                file.triple = file.triple.or(triple.and_then(|it| it.split('"').nth(1)));
            } else if !line.starts_with([' ', '\t', '\r', '\n', '#', '-']) {
                let is_key =
                    |key: &&str| key.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
                let key = line.split_once(':').map(|(key, _)| key).filter(is_key);
                let error = || SourceError::new(span_in(text, line), "expected `key: value`");
                fields.push((key.ok_or_else(error)?, start));
            }
        }
        Ok(file)
    }

    /// The target that the file names, or else the one that has most of its registers and opcodes.
    pub fn machine<'m>(&self, machines: &'m Machines) -> Result<&'m Machine, String> {
        if let Some(triple) = self.triple {
            return machines.for_triple(triple);
        }
        let bodies = self.functions.iter().take(20).filter_map(|function| function.parse().ok());
        let code: Vec<_> = bodies.flat_map(|it| it.blocks).flat_map(|it| it.instructions).collect();
        let score = |machine: &&Machine| {
            let operands = code.iter().flat_map(|it| &it.operands).filter(|it| match it.value {
                Value::Physical(name) => machine.registers(name).is_some(),
                _ => it.class.and_then(|class| machine.class_width(class)).is_some(),
            });
            operands.count()
                + code.iter().filter(|it| machine.opcodes.contains_key(it.opcode)).count()
        };
        let best = machines.iter().min_by_key(|machine| std::cmp::Reverse(score(machine)));
        Ok(best.expect("some targets are built in"))
    }
}

impl<'t> Document<'t> {
    fn new(
        file: &'t str,
        starts: &[(&'t str, usize)],
        end: usize,
    ) -> Result<Option<Self>, SourceError> {
        let Some(&(_, first)) = starts.first() else { return Ok(None) };
        let ends = starts.iter().skip(1).map(|&(_, start)| start).chain([end]);
        let fields = starts
            .iter()
            .zip(ends)
            .map(|(&(key, start), end)| (key, &file[start + key.len() + 1..end]));
        let mut document =
            Self { name: String::new(), span: first..end, file, fields: fields.collect() };
        document.name = document.yaml("name")?;
        match document.name.is_empty() {
            true => Err(SourceError::new(document.span, "this function has no `name`")),
            false => Ok(Some(document)),
        }
    }

    fn field(&self, key: &str) -> Option<&'t str> {
        self.fields.iter().find(|(name, _)| *name == key).map(|&(_, text)| text)
    }

    fn yaml<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, SourceError> {
        let Some(text) = self.field(key).filter(|it| !matches!(it.trim(), "" | "[]")) else {
            return Ok(T::default());
        };
        // The budget guards against aliases that expand, and a long list must not exhaust it.
        let budget = serde_saphyr::budget! { max_nodes: usize::MAX, max_events: usize::MAX };
        let options = serde_saphyr::options! { budget: budget, with_snippet: false };
        serde_saphyr::from_str_with_options(text, options).map_err(|error| {
            let start = span_in(self.file, text).start;
            SourceError::new(start - key.len() - 1..start, format!("`{key}` is malformed: {error}"))
        })
    }

    /// Whether the two have the same code, letter for letter.
    pub fn is_spelled_like(&self, other: &Document<'_>) -> bool {
        MEANINGFUL
            .iter()
            .all(|key| self.field(key).map(str::trim) == other.field(key).map(str::trim))
    }

    /// Whether GlobalISel gave up on it, and left it with no code.
    pub fn failed_selection(&self) -> bool {
        self.field("failedISel").is_some_and(|it| it.trim() == "true")
    }

    /// Parses the function.
    pub fn parse(&self) -> Result<Parsed<'t>, SourceError> {
        let body = self.field("body").and_then(|it| it.split_once('\n'));
        let blocks = body.map_or(Ok(Vec::new()), |(_, body)| body::parse(self.file, body))?;
        let by_id = |objects: Vec<StackObject>| objects.into_iter().map(|it| (it.id, it)).collect();
        let constants = self.yaml::<Vec<PoolEntry>>("constants")?.into_iter();
        let builds_frame = blocks.iter().flat_map(|it| &it.instructions).any(|it| it.builds_frame);
        let frame = self.field("frameInfo").unwrap_or_default();
        let has_saves =
            frame.lines().any(|it| it.split_whitespace().eq(["isCalleeSavedInfoValid:", "true"]));
        Ok(Parsed {
            registers: self.registers(&blocks)?,
            stack: by_id(self.yaml("stack")?),
            fixed_stack: by_id(self.yaml("fixedStack")?),
            constants: constants.map(|it| (it.id, it.value)).collect(),
            jump_tables: self.jump_tables(&blocks)?,
            tracks_liveness: self.yaml("tracksRegLiveness")?,
            returns_twice: self.yaml("exposesReturnsTwice")?,
            is_framed: builds_frame || has_saves,
            blocks,
        })
    }

    fn registers(
        &self,
        blocks: &[Block<'t>],
    ) -> Result<FxHashMap<&'t str, ClassAndType<'t>>, SourceError> {
        let mut registers = FxHashMap::<_, (Option<String>, _)>::default();
        for operand in blocks.iter().flat_map(|it| &it.instructions).flat_map(|it| &it.operands) {
            if let Value::Virtual { name, .. } = operand.value {
                let (class, ty) = registers.entry(name).or_default();
                *class = class.take().or_else(|| operand.class.map(String::from));
                *ty = operand.ty.or(*ty);
            }
        }
        if registers.values().any(|it| *it == (None, None)) {
            for declared in self.yaml::<Vec<Declared>>("registers")? {
                if let Some((class, _)) = registers.get_mut(&*declared.id.to_string()) {
                    class.get_or_insert(declared.class);
                }
            }
        }
        Ok(registers)
    }

    fn jump_tables(&self, blocks: &[Block<'t>]) -> Result<Vec<(u32, Vec<u32>)>, SourceError> {
        let known: FxHashSet<u32> = blocks.iter().map(|block| block.number).collect();
        let block = |name: &String| {
            numbered(name, "%bb.").filter(|number| known.contains(number)).ok_or_else(|| {
                let span = span_in(self.file, self.field("jumpTable").unwrap_or(self.file));
                SourceError::new(span, format!("a jump table names `{name}`, which is not defined"))
            })
        };
        let tables = self.yaml::<JumpTables>("jumpTable")?.entries.into_iter();
        tables
            .map(|it| Ok((it.id, it.blocks.iter().map(block).collect::<Result<_, _>>()?)))
            .collect()
    }
}

impl Parsed<'_> {
    pub(super) fn instructions(&self) -> impl Iterator<Item = &body::Instruction<'_>> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }
}

/// What the text says of a virtual register.
type ClassAndType<'t> = (Option<String>, Option<&'t str>);
