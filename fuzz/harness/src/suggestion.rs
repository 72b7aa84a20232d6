//! Guesses what a mistyped name was meant to be.

/// How alike two names must be, from 0 to 1, for one to be offered in place of the other.
const LEAST_LIKENESS: f64 = 0.8;

/// The end of a message about an unknown `name`: ` (did you mean ...?)`, or nothing if none of the
/// `known` names is like it.
pub fn did_you_mean(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let name = name.to_lowercase().replace('_', "-");
    let rated = known.into_iter().map(|known| (strsim::jaro_winkler(&name, known.as_ref()), known));
    let best = rated
        .filter(|&(likeness, _)| likeness >= LEAST_LIKENESS)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or(String::new(), |(_, known)| format!(" (did you mean `{}`?)", known.as_ref()))
}
