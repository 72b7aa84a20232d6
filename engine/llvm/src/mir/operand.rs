//! One operand of a machine instruction.

/// What an operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'t> {
    Virtual {
        name: &'t str,
        subregister: Option<&'t str>,
    },
    Physical(&'t str),
    Block(u32),
    Number(i128),
    /// The contents of the spill slot with this number.
    Slot(u32),
    /// What a folded load has just read.
    Loaded,
    /// Anything else. It means what it means elsewhere.
    Text(&'t str),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u8 {
        const DEF = 1;
        const IMPLICIT = 1 << 1;
        const UNDEF = 1 << 2;
        const EARLY_CLOBBER = 1 << 3;
        const DEAD = 1 << 4;
        const TIED = 1 << 5;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand<'t> {
    pub value: Value<'t>,
    pub flags: Flags,
    /// How many of its low bits count, or zero for all.
    pub width: u32,
    /// The register class or bank after a colon.
    pub class: Option<&'t str>,
    /// The type of a generic register, such as `<4 x s16>`.
    pub ty: Option<&'t str>,
}

/// What may follow a `%` and is not a register.
const OBJECTS: [&str; 8] =
    ["stack.", "fixed-stack.", "const.", "jump-table.", "subreg.", "ir.", "ir-block.", "bb."];

/// The number that follows `prefix`, as in `%stack.3.name`.
pub fn numbered(text: &str, prefix: &str) -> Option<u32> {
    text.strip_prefix(prefix)?.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

pub fn flag_named(word: &str) -> Option<Flags> {
    Some(match word {
        "implicit" => Flags::IMPLICIT,
        "implicit-def" => Flags::IMPLICIT | Flags::DEF,
        "def" => Flags::DEF,
        "undef" => Flags::UNDEF,
        "early-clobber" => Flags::EARLY_CLOBBER,
        "dead" => Flags::DEAD,
        "killed" | "renamable" | "internal" | "debug-use" => Flags::empty(),
        _ => return None,
    })
}

impl<'t> Operand<'t> {
    pub fn new(value: Value<'t>) -> Self {
        Self { value, flags: Flags::empty(), width: 0, class: None, ty: None }
    }

    /// Reads an operand that has no comment in it.
    pub fn parse(mut text: &'t str) -> Self {
        let mut flags = Flags::empty();
        while let Some((word, rest)) = text.split_once([' ', '\t'])
            && let Some(flag) = flag_named(word)
        {
            (flags, text) = (flags | flag, rest.trim_start());
        }
        let is_virtual = text
            .strip_prefix('%')
            .is_some_and(|it| !OBJECTS.iter().any(|kind| it.starts_with(kind)));
        if is_virtual || (text.starts_with('$') && !text.starts_with("$noreg")) {
            return Self::register(text, flags);
        }
        // A generic constant has its type before it.
        let is_type = |it: &str| numbered(it, "i").is_some();
        let digits = text.split_once(' ').filter(|(ty, _)| is_type(ty)).map_or(text, |(_, it)| it);
        let value = match (digits, numbered(text, "%bb.")) {
            (_, Some(block)) => Value::Block(block),
            ("true", _) => Value::Number(1),
            ("false", _) => Value::Number(0),
            _ if text == "_" || text.starts_with("$noreg") => Value::Text("$noreg"),
            _ => digits.parse().map_or(Value::Text(text), Value::Number),
        };
        Self { flags, ..Self::new(value) }
    }

    fn register(text: &'t str, mut flags: Flags) -> Self {
        let mut pieces = text[1..].split('(').map(|it| it.trim_end().trim_end_matches(')'));
        let head = pieces.next().unwrap_or_default();
        let mut ty = None;
        for piece in pieces {
            match piece.starts_with("tied-def") {
                true => flags |= Flags::TIED,
                false => ty = Some(piece),
            }
        }
        let split =
            |text: &'t str, at| text.split_once(at).map_or((text, None), |(a, b)| (a, Some(b)));
        let (head, class) = split(head, ':');
        let (name, subregister) = split(head, '.');
        let value = match text.starts_with('$') {
            true => Value::Physical(head),
            false => Value::Virtual { name, subregister },
        };
        Self { value, flags, width: 0, class, ty }
    }

    pub fn is_register(&self) -> bool {
        use Value::*;
        matches!(self.value, Virtual { .. } | Physical(_) | Slot(_) | Loaded)
    }

    pub fn is_def(&self) -> bool {
        self.flags.contains(Flags::DEF)
    }

    pub fn is_implicit(&self) -> bool {
        self.flags.contains(Flags::IMPLICIT)
    }

    /// The low `bits` bits of this operand, or all for zero.
    #[must_use]
    pub fn narrowed(self, bits: u32) -> Self {
        match self.value {
            _ if bits == 0 => self,
            Value::Number(number) if bits < 127 => {
                Self::new(Value::Number(number & ((1 << bits) - 1)))
            }
            _ => Self { width: bits, ..self },
        }
    }

    /// The register as the file spells it.
    pub fn spelling(&self) -> String {
        match self.value {
            Value::Virtual { name, subregister: Some(part) } => format!("%{name}.{part}"),
            Value::Virtual { name, .. } => format!("%{name}"),
            Value::Physical(name) => format!("${name}"),
            Value::Slot(number) => format!("%stack.{number}"),
            Value::Loaded => "the loaded value".into(),
            Value::Block(number) => format!("%bb.{number}"),
            Value::Number(number) => number.to_string(),
            Value::Text(text) => text.into(),
        }
    }
}
