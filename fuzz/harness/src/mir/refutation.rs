//! The first wrong value, as it is shown to the user.

use phizz_ir::{SourceError, Span};

/// Where one side is when the two first differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    /// The instruction.
    pub at: Span,
    /// The register that it reads, if a value differs and not the instruction itself.
    pub register: Option<String>,
    /// Whether the value is undefined.
    pub is_undefined: bool,
    /// The instruction that made the value or lost it, unless it is so on entry.
    pub maker: Option<Span>,
    /// The register that held the value on entry, if one did.
    pub entered_in: Option<String>,
}

/// The first wrong value, before the pass and after it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refutation(pub [Sighting; 2]);

/// The line number and the code of the instruction at `span`, in a text that has `skipped` lines
/// before it.
pub fn quote(text: &str, span: &Span, skipped: usize) -> String {
    let line = SourceError::new(span.clone(), "").line_and_column(text).0 + skipped;
    format!("{line} `{}`", text[span.clone()].split(" :: ").next().unwrap_or_default())
}

impl Sighting {
    /// What happens here, in the file called `name` that holds `text` after `skipped` lines.
    pub fn describe(&self, name: &str, text: &str, skipped: usize) -> String {
        let place = format!("{name}:{}", quote(text, &self.at, skipped));
        let Some(register) = &self.register else { return format!("{place} is reached") };
        let line = |span: &Span| format!("line {}", quote(text, span, skipped));
        let value = match (self.is_undefined, self.maker.as_ref().map(line)) {
            (false, Some(maker)) => format!("the result of {maker}"),
            (false, None) => {
                format!("what {} held on entry", self.entered_in.as_deref().unwrap_or("a register"))
            }
            (true, Some(maker)) => format!("bits that are undefined after {maker}"),
            (true, None) => "bits that were never written".into(),
        };
        format!("{place} reads in {register} {value}")
    }
}
