//! The directives of a case file.

use phizz_harness::{CaseFile, Expectation, Kind};

const FILE: &str = r#"; A comment.
phizz 1
!subject "my\20pass"
!passes tail-dup,"odd\2Cname"
!option phi-elim.split=never
!entry g
!input 1 0x10000 seed=3 argument.2=5 result.0.1=7 unwinds.4=1 memory.1.0x1000=9 returns=-2
!fuel 50
!expect crash tail-dup
!catches some-fault

function @g(%a: i32, %b: i32) -> i32 {
  return %a
}
"#;

#[test]
fn every_directive_survives_printing() {
    let first = CaseFile::parse(FILE).unwrap();
    let windows = CaseFile::parse(&format!("\u{feff}{}", FILE.replace('\n', "\r\n"))).unwrap();
    for file in [CaseFile::parse(&first.print("two\nlines")).unwrap(), windows, first] {
        assert_eq!(
            (file.subject(), file.entry.as_deref(), file.fuel),
            ("my pass", Some("g"), Some(50))
        );
        assert_eq!(file.plan.passes, ["tail-dup", "odd,name"]);
        assert_eq!(file.plan.option("phi-elim.split"), Some("never"));
        assert_eq!(file.expectation, Expectation::Finding(Kind::Crash, "tail-dup".into()));
        assert_eq!(file.catches, ["some-fault"]);
        let [(input, result)] = file.inputs.as_slice() else { panic!() };
        assert_eq!(
            (&input.arguments[..], input.seed, input.choices.len()),
            (&[1, 0x10000][..], 3, 4)
        );
        assert_eq!(*result, Some(-2_i128 as u128));
    }
}

#[test]
fn a_bad_directive_is_pointed_at() {
    let mistakes = [
        ("!pases a", "pases"),
        ("!input 1 two", "two"),
        ("!input seed=0x10000000000000000", "seed=0x10000000000000000"),
        ("!option split", "split"),
        ("!entry nobody", "nobody"),
        ("!expect trouble", "trouble"),
    ];
    for (text, culprit) in mistakes {
        assert_eq!(&text[CaseFile::parse(text).unwrap_err().span], culprit);
    }
}
