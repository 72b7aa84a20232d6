//! Unrolls the `for` and `let` lines of a rule file, so that one entry can serve many widths.

/// One line with every placeholder filled in.
pub struct Line<'a> {
    /// Its number in the file, from 1.
    pub number: usize,
    /// Its text.
    pub text: &'a str,
    /// What `{T}` stands for here.
    pub default_type: Option<&'a str>,
}

struct Source<'a> {
    number: usize,
    indent: usize,
    text: &'a str,
}

struct Unroller<'a, V> {
    /// Placeholders and their text, innermost last.
    scope: Vec<(&'a str, String)>,
    filled: String,
    visit: V,
}

/// Calls `visit` on each instance of each line of `file`.
pub fn unroll(file: &str, visit: impl FnMut(Line<'_>)) {
    let lines: Vec<Source> = (1..)
        .zip(file.lines())
        .map(|(number, line)| {
            let text = line.trim_start();
            Source { number, indent: line.len() - text.len(), text }
        })
        .filter(|line| !line.text.is_empty() && !line.text.starts_with("//"))
        .collect();
    Unroller { scope: Vec::new(), filled: String::new(), visit }.block(&lines);
}

impl<'a, V: FnMut(Line<'_>)> Unroller<'a, V> {
    fn block(&mut self, mut lines: &[Source<'a>]) {
        let outer = self.scope.len();
        while let [line, rest @ ..] = lines {
            let nested = rest.iter().take_while(|next| next.indent > line.indent).count();
            let (body, after) = rest.split_at(nested);
            lines = after;
            if let Some((names, rows)) = binding(line.text, "for ") {
                self.repeat(names, rows, body);
            } else if let Some((name, text)) = binding(line.text, "let ") {
                let mut filled = String::new();
                fill(&self.scope, text, &mut filled);
                self.scope.push((name, filled));
            } else {
                self.filled.clear();
                // Deeper lines continue the entry.
                for piece in std::iter::once(line).chain(body) {
                    fill(&self.scope, piece.text, &mut self.filled);
                    self.filled.push(' ');
                }
                let default_type = look_up(&self.scope, "T");
                (self.visit)(Line { number: line.number, text: &self.filled, default_type });
            }
        }
        self.scope.truncate(outer);
    }

    fn repeat(&mut self, names: &'a str, rows: &str, body: &[Source<'a>]) {
        let mut filled = String::new();
        fill(&self.scope, rows, &mut filled);
        for row in filled.split_whitespace() {
            let outer = self.scope.len();
            self.scope.extend(names.split('/').zip(row.split('/').map(str::to_owned)));
            self.block(body);
            self.scope.truncate(outer);
        }
    }
}

fn binding<'a>(line: &'a str, keyword: &str) -> Option<(&'a str, &'a str)> {
    line.strip_prefix(keyword)?.split_once(" = ")
}

fn look_up<'s>(scope: &'s [(&str, String)], name: &str) -> Option<&'s str> {
    scope.iter().rev().find(|(bound, _)| *bound == name).map(|(_, text)| text.as_str())
}

fn fill(scope: &[(&str, String)], mut text: &str, out: &mut String) {
    while let Some((before, rest)) = text.split_once('{') {
        let (name, after) = rest.split_once('}').expect("a placeholder is closed");
        out.push_str(before);
        out.push_str(look_up(scope, name).unwrap_or_else(|| panic!("{{{name}}} is not bound")));
        text = after;
    }
    out.push_str(text);
}
