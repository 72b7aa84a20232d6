//! Bad input gets a place and a cause, and never a panic.

use super::PROGRAMS;

fn error(text: &str) -> String {
    let error = phizz_llvm::read(text).unwrap_err();
    let (line, column) = error.line_and_column(text);
    format!("{line}:{column}: {error}")
}

#[test]
fn errors_have_a_line_a_column_and_a_cause() {
    for (body, expected) in [
        ("ret i32 %y", "2:9: the value `%y` is not defined"),
        ("ret i64 0", "2:5: expected"),
        ("%y = add i32 %x %x", "2:17: expected `,`"),
        ("%y = add i32 %x, 1", "3:1: expected a terminator"),
        ("%y = call i32 @g()\nret i32 0", "2:15: `@g` is not defined"),
    ] {
        let message = error(&format!("define i32 @f(i32 %x) {{\n{body}\n}}"));
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn limits_are_refused_by_name() {
    assert!(error(&format!("@g = global {}", "[1 x ".repeat(100_000))).contains("levels deep"));
    let statement = "store <4096 x i8> zeroinitializer, ptr null\n";
    let text = format!("define void @f() {{\n{}ret void }}", statement.repeat(1000));
    assert!(error(&text).contains("too many scalars"));
}

#[test]
fn damaged_files_never_panic() {
    let words: Vec<&str> = PROGRAMS.split_inclusive([' ', '\n']).collect();
    let mut refused = 0;
    for index in 0..words.len() {
        let (head, tail) = (words[..index].concat(), words[index + 1..].concat());
        let other = words[index * 7919 % words.len()];
        for text in [format!("{head}{tail}"), format!("{head}{other}{tail}"), head] {
            match phizz_llvm::read(&text) {
                Ok(_) => {}
                Err(error) => refused += usize::from(!error.render("test", &text).is_empty()),
            }
        }
    }
    assert!(refused > words.len());
}
