//! Reads one rule into untyped trees.

use phizz_ir::Type;

/// What is wrong with a rule.
pub type Parsed<T> = Result<T, String>;

/// A word, with its arguments and its type if they are given. Infix operators become words.
#[derive(Debug)]
pub struct Tree<'a> {
    pub word: &'a str,
    pub arguments: Vec<Tree<'a>>,
    pub ty: Option<Type>,
}

/// `name: source => result if guard, guard`.
pub struct Entry<'a> {
    pub name: &'a str,
    pub source: Tree<'a>,
    pub result: Tree<'a>,
    pub guards: Vec<Tree<'a>>,
}

/// Comparisons are unsigned. They bind less tightly than arithmetic, which goes left to right.
const COMPARISONS: &[(&str, &str)] = &[
    ("==", "icmp.eq"),
    ("!=", "icmp.ne"),
    ("<=", "icmp.ule"),
    (">=", "icmp.uge"),
    ("<", "icmp.ult"),
    (">", "icmp.ugt"),
];
const ARITHMETIC: &[(&str, &str)] = &[
    ("<<", "shl"),
    (">>", "lshr"),
    ("+", "add"),
    ("-", "sub"),
    ("*", "mul"),
    ("&", "and"),
    ("|", "or"),
    ("^", "xor"),
];

/// Reads a whole rule.
pub fn parse_entry(line: &str) -> Parsed<Entry<'_>> {
    let mut cursor = Cursor { rest: line };
    let name = cursor.word()?;
    cursor.expect(":")?;
    let source = cursor.expression()?;
    cursor.expect("=>")?;
    let result = cursor.expression()?;
    let guards = if cursor.eat("if ") { cursor.list()? } else { Vec::new() };
    if !cursor.rest.trim().is_empty() {
        return Err(format!("`{}` is left over", cursor.rest));
    }
    Ok(Entry { name, source, result, guards })
}

/// Reads the name of a type.
pub fn parse_type(word: &str) -> Parsed<Type> {
    match word {
        "f32" => Ok(Type::F32),
        "f64" => Ok(Type::F64),
        _ => (word.strip_prefix('i').and_then(|bits| bits.parse().ok()))
            .map(Type::int)
            .ok_or_else(|| format!("`{word}` is not a type")),
    }
}

struct Cursor<'a> {
    rest: &'a str,
}

impl<'a> Tree<'a> {
    fn new(word: &'a str, arguments: Vec<Self>) -> Self {
        Self { word, arguments, ty: None }
    }
}

impl<'a> Cursor<'a> {
    #[inline]
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(format!("`{token}` is missing")) }
    }

    fn word(&mut self) -> Parsed<&'a str> {
        let rest = self.rest.trim_ascii_start();
        let is_inside = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-#@".contains(byte);
        let (word, rest) = rest.split_at(rest.bytes().take_while(is_inside).count());
        self.rest = rest;
        if word.is_empty() { Err(format!("a word is missing before `{rest}`")) } else { Ok(word) }
    }

    fn list(&mut self) -> Parsed<Vec<Tree<'a>>> {
        let mut trees = vec![self.expression()?];
        while self.eat(",") {
            trees.push(self.expression()?);
        }
        Ok(trees)
    }

    fn expression(&mut self) -> Parsed<Tree<'a>> {
        self.infix(COMPARISONS, |cursor| cursor.infix(ARITHMETIC, Self::operand))
    }

    fn infix(
        &mut self,
        operators: &[(&str, &'static str)],
        operand: fn(&mut Self) -> Parsed<Tree<'a>>,
    ) -> Parsed<Tree<'a>> {
        let mut tree = operand(self)?;
        while !self.rest.starts_with([',', ')'])
            && let Some(&(_, word)) = operators.iter().find(|(sign, _)| self.eat(sign))
        {
            tree = Tree::new(word, vec![tree, operand(self)?]);
        }
        Ok(tree)
    }

    fn operand(&mut self) -> Parsed<Tree<'a>> {
        if self.eat("~") {
            return Ok(Tree::new("xor", vec![self.operand()?, Tree::new("-1", Vec::new())]));
        }
        let mut tree = if self.eat("(") {
            let tree = self.expression()?;
            self.expect(")")?;
            tree
        } else {
            let mut tree = Tree::new(self.word()?, Vec::new());
            if self.rest.starts_with('(') && self.eat("(") && !self.eat(")") {
                tree.arguments = self.list()?;
                self.expect(")")?;
            }
            tree
        };
        if self.eat(":") {
            tree.ty = Some(parse_type(self.word()?)?);
        }
        Ok(tree)
    }
}
