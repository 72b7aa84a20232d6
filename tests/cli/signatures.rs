//! Writes a C program whose calls have random signatures, to be compiled half by us and half by clang.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use phizz::generator::Choices;

const PRELUDE: &str = r#"
#include <stdarg.h>
#include <stdio.h>
typedef float float4 __attribute__((vector_size(16)));
typedef float float2 __attribute__((vector_size(8)));
typedef short short8 __attribute__((vector_size(16)));
typedef signed char char16 __attribute__((vector_size(16)));
typedef struct { char a[3]; } tiny;
typedef struct { float a[3]; } floats;
typedef struct { double x; int a[2]; } mixed;
typedef struct { long a[2]; } pair;
typedef struct { short a[13]; } middle;
typedef struct { int a[75]; } large;
typedef struct { _Alignas(64) long a[3]; } aligned;
extern int wrong;
"#;

/// A type, how to reach its elements, how many there are, and whether `...` passes it as it is.
type CType = (&'static str, &'static str, usize, bool);

const TYPES: [CType; 22] = [
    ("_Bool", "", 0, false),
    ("signed char", "", 0, false),
    ("unsigned char", "", 0, false),
    ("short", "", 0, false),
    ("unsigned short", "", 0, false),
    ("int", "", 0, true),
    ("long", "", 0, true),
    ("__int128", "", 0, true),
    ("float", "", 0, false),
    ("double", "", 0, true),
    ("long double", "", 0, true),
    ("float4", "", 4, true),
    ("float2", "", 2, true),
    ("short8", "", 8, true),
    ("char16", "", 16, true),
    ("tiny", ".a", 3, true),
    ("floats", ".a", 3, true),
    ("mixed", ".a", 2, true),
    ("pair", ".a", 2, true),
    ("middle", ".a", 13, true),
    ("large", ".a", 75, true),
    ("aligned", ".a", 3, true),
];

/// A variable with a value that both sides know.
struct Value {
    name: String,
    ty: CType,
    number: i32,
}

impl Value {
    fn draw(name: String, choices: &mut Choices<'_>, is_extra: bool) -> Self {
        let fitting: Vec<_> = TYPES.into_iter().filter(|ty| ty.3 || !is_extra).collect();
        // Scalars come twice as often, so that each kind of register runs out.
        let count = if choices.chance(1, 2) {
            fitting.len()
        } else {
            fitting.iter().filter(|ty| ty.2 == 0).count()
        };
        Self { name, ty: choices.pick(&fitting[..count]), number: choices.below(100) as i32 - 50 }
    }

    /// `action` on each element and its value.
    fn each(&self, action: impl Fn(&str, &str) -> String) -> String {
        let Self { name, ty: (ty, field, count, _), number } = self;
        match (*ty, count) {
            ("__int128", _) => {
                action(name, &format!("((__int128){number} * 0x7edcba9876543210 * 77)"))
            }
            (_, 0) => action(name, &format!("({ty}){number}")),
            _ => format!(
                "for (int i = 0; i < {count}; i++) {}",
                action(&format!("{name}{field}[i]"), &format!("({number} + i)"))
            ),
        }
    }

    fn declaration(&self) -> String {
        format!("{} {}", self.ty.0, self.name)
    }

    fn set(&self) -> String {
        format!(
            "  {} = {{0}}; {}\n",
            self.declaration(),
            self.each(|place, value| format!("{place} = {value};"))
        )
    }

    fn check(&self) -> String {
        format!("  {}\n", self.each(|place, value| format!("wrong += {place} != {value};")))
    }
}

fn joined(values: &[Value], text: impl Fn(&Value) -> String, separator: &str) -> String {
    values.iter().map(text).collect::<Vec<_>>().join(separator)
}

fn call(index: usize, choices: &mut Choices<'_>) -> String {
    let fixed = choices.between(1, 16);
    let extra = if choices.chance(1, 3) { choices.between(1, 12) } else { 0 };
    let values: Vec<_> =
        (0..fixed + extra).map(|at| Value::draw(format!("v{at}"), choices, at >= fixed)).collect();
    let result = Value::draw("result".into(), choices, false);
    let params =
        joined(&values[..fixed], Value::declaration, ", ") + if extra == 0 { "" } else { ", ..." };
    let header = format!("{} callee{index}({params})", result.ty.0);
    let mut fetch = joined(
        &values[fixed..],
        |value| format!("  {} = va_arg(list, {});\n", value.declaration(), value.ty.0),
        "",
    );
    if extra != 0 {
        fetch =
            format!("  va_list list; va_start(list, v{});\n{fetch}  va_end(list);\n", fixed - 1);
    }
    let (checks, sets) = (joined(&values, Value::check, ""), joined(&values, Value::set, ""));
    let arguments = joined(&values, |value| value.name.clone(), ", ");
    format!(
        "{header};\n#ifdef CALLEE\n{header} {{\n{fetch}{checks}{}  return result;\n}}\n#endif\n\
         #ifdef CALLER\nvoid caller{index}(void) {{\n{sets}  {} = callee{index}({arguments});\n{}}}\n#endif\n",
        result.set(),
        result.declaration(),
        result.check()
    )
}

/// With `CALLER` defined it has `main`, and with `CALLEE` the functions that are called.
pub fn program(seed: u64, count: usize) -> String {
    let calls: String =
        (0..count).map(|index| call(index, &mut Choices::seeded(seed, index as u64))).collect();
    let callers =
        (0..count).map(|index| format!("  caller{index}();\n")).collect::<Vec<_>>().concat();
    format!(
        "{PRELUDE}{calls}#ifdef CALLER\nint wrong;\nint main(void) {{\n{callers}  \
         printf(\"{count} calls, %d wrong\\n\", wrong);\n}}\n#endif\n"
    )
}
