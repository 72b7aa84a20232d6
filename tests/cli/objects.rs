//! `phizz compile` as a stand-in for `llc`, and `phizz run --native`.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use crate::signatures;
use crate::support::{SWAP, Sandbox};

const LEVELS: [&str; 2] = ["-O0", "-O2"];

impl Sandbox {
    /// Builds `ll` in each way that we can, links it by `link` and runs `./program`. It must print
    /// what clang's build does, which is returned.
    #[track_caller]
    fn agrees_with_clang(&self, ll: &str, link: &[&str]) -> String {
        let link_and_run = || {
            link.iter().for_each(|flags| {
                drop(self.tool(&format!("clang-22 -Wl,--fatal-warnings {flags}")))
            });
            self.tool("./program")
        };
        self.tool(&format!("clang-22 -w -c -fPIC {ll} -o ours.o"));
        let expected = link_and_run();
        for level in LEVELS {
            self.run(0, &format!("compile {level} {ll} -o ours.o"));
            assert_eq!(link_and_run(), expected, "at {level}");
        }
        self.run(0, &format!("compile {ll} -o ours.s"));
        self.tool("as --fatal-warnings ours.s -o ours.o");
        assert_eq!(link_and_run(), expected, "as assembly");
        expected
    }
}

#[test]
fn generated_signatures_agree_with_clang_as_caller_and_as_callee() {
    const COUNT: usize = 30;
    let sandbox = Sandbox::with("both.c", signatures::program(1, COUNT));
    for (ours, theirs) in [("CALLER", "CALLEE"), ("CALLEE", "CALLER")] {
        sandbox.tool(&format!("clang-22 -w -O1 -D{ours} -S -emit-llvm both.c -o ours.ll"));
        sandbox.tool(&format!("clang-22 -w -O1 -D{theirs} -c both.c -o theirs.o"));
        let printed = sandbox.agrees_with_clang("ours.ll", &["ours.o theirs.o -o program"]);
        assert_eq!(printed, format!("{COUNT} calls, 0 wrong\n"));
    }
}

#[test]
fn every_kind_of_symbol_links_into_an_executable_and_a_shared_library() {
    let sandbox = Sandbox::with("symbols.c", include_str!("programs/symbols.c"));
    sandbox.tool("clang-22 -O2 -fPIC -fcommon -fstack-protector-strong -mcx16 -S -emit-llvm symbols.c -o ours.ll");
    sandbox.tool("clang-22 -DOTHER_FILE -c symbols.c -o main.o");
    let linked = sandbox.agrees_with_clang("ours.ll", &["ours.o main.o -o program"]);
    assert!(
        linked.starts_with("constructors 12\n") && linked.ends_with("destructor\n"),
        "{linked}"
    );
    let as_library =
        ["-shared -Wl,-z,text ours.o -o libours.so", "main.o -L. -lours -Wl,-rpath,. -o program"];
    assert_eq!(sandbox.agrees_with_clang("ours.ll", &as_library), linked);
}

#[test]
fn exceptions_land_in_our_pads_and_pass_through_our_frames() {
    let sandbox = Sandbox::with("throw.cpp", include_str!("programs/exceptions.cpp"));
    sandbox.tool("clang-22 -std=c++14 -w -O1 -S -emit-llvm throw.cpp -o ours.ll");
    sandbox.tool("clang-22 -std=c++14 -w -DOTHER_FILE -c throw.cpp -o main.o");
    let printed = sandbox.agrees_with_clang("ours.ll", &["ours.o main.o -lstdc++ -o program"]);
    assert_eq!(printed.matches("caught").count(), 5, "{printed}");
}

#[test]
fn wide_integers_long_doubles_and_sse_agree_with_clang() {
    for source in [
        include_str!("programs/wide.c"),
        include_str!("programs/long_double.c"),
        include_str!("programs/sse.c"),
    ] {
        let sandbox = Sandbox::with("numbers.c", source);
        sandbox.tool("clang-22 -w -O1 -S -emit-llvm numbers.c -o ours.ll");
        assert!(
            sandbox.agrees_with_clang("ours.ll", &["ours.o -lm -o program"]).lines().count() > 4
        );
    }
}

#[test]
fn only_an_object_gives_long_double_a_meaning() {
    let sandbox = Sandbox::with("f.ll", "define x86_fp80 @f(x86_fp80 %x) { ret x86_fp80 %x }");
    sandbox.run(0, "compile f.ll -o f.o");
    sandbox.run(3, "check f.ll").says("uses the type `x86_fp80`");
}

#[test]
fn a_library_with_large_thread_locals_can_be_opened_late() {
    let sandbox = Sandbox::with("both.c", include_str!("programs/thread_locals.c"));
    sandbox.tool("clang-22 -O2 -fPIC -S -emit-llvm both.c -o ours.ll");
    sandbox.tool("clang-22 -DOTHER_FILE both.c -o program");
    let printed = sandbox.agrees_with_clang("ours.ll", &["-shared ours.o -o libours.so"]);
    assert_eq!(printed, "8.5\n8.5\n8.5\n17\n");
}

#[test]
fn what_c_cannot_say_agrees_with_llvm() {
    let sandbox = Sandbox::with("callee.ll", include_str!("programs/callee.ll"));
    sandbox.write("caller.ll", include_str!("programs/caller.ll"));
    for (ours, theirs) in [("caller.ll", "callee.ll"), ("callee.ll", "caller.ll")] {
        sandbox.tool(&format!("clang-22 -w -O1 -c {theirs} -o theirs.o"));
        assert_eq!(
            sandbox.agrees_with_clang(ours, &["ours.o theirs.o -o program"]),
            "4321 -2 32 21 99\n1.5 4.5 7 77\n"
        );
    }
}

#[test]
fn the_object_is_the_same_for_any_number_of_jobs() {
    let sandbox = Sandbox::with("both.c", signatures::program(2, 10));
    sandbox.tool(
        "clang-22 -w -DCALLER -DCALLEE -S -emit-llvm -Xclang -disable-O0-optnone both.c -o both.ll",
    );
    let object = |jobs| {
        sandbox.run(0, &format!("compile both.ll -o both.o --jobs {jobs}"));
        std::fs::read(sandbox.path("both.o")).unwrap()
    };
    assert!(object(1) == object(5));
}

#[test]
fn a_failed_compile_names_the_function_and_leaves_the_old_output() {
    let huge = |name| {
        format!(
            "function @{name}() {{\n slot0 = size 2000000000\n store slot0, 1:i8\n return\n}}\n"
        )
    };
    let sandbox = Sandbox::with("huge.pz", huge("first") + &huge("second"));
    sandbox.write("out.o", "old");
    let output = sandbox.run(2, "compile huge.pz -o out.o --jobs 2");
    output.says("in @first");
    output.says("a stack frame of more than 1 GiB");
    assert_eq!(sandbox.read("out.o"), "old");

    sandbox.write("arm.ll", "target triple = \"aarch64-unknown-linux-gnu\"\n");
    sandbox.run(2, "compile arm.ll -o arm.o").says("only made for x86-64 Linux");
    assert!(!sandbox.path("arm.o").exists());
}

#[test]
fn a_native_run_gives_the_interpreter_s_result() {
    let sandbox = Sandbox::with("swap.pz", SWAP);
    for (level, argument) in LEVELS.into_iter().zip([1, 3]) {
        let expected = sandbox.run(0, &format!("run swap.pz {argument}"));
        assert_eq!(
            sandbox.run(0, &format!("run --native {level} swap.pz {argument}")).stdout,
            expected.stdout
        );
    }
}

#[test]
fn a_native_run_is_given_the_results_that_the_interpreter_invents() {
    let sandbox = Sandbox::with(
        "world.pz",
        "variable @cell size 4 = \"\"
         declare @outside() -> i32
         function @f() -> i32 {
           store.volatile @cell, 1:i32
           %a = call @outside()
           %b: i32 = opaque.ordered \"probe\" %a
           %sum = add %a, %b
           return %sum
         }",
    );
    assert_eq!(
        sandbox.run(0, "run --native world.pz").stdout,
        sandbox.run(0, "run world.pz").stdout
    );
}

#[test]
fn a_native_run_survives_a_crash_a_trap_and_an_endless_loop() {
    for (body, ending) in [
        ("store.volatile null, 1:i8\n return", "crashes with a memory fault"),
        ("trap\n return", "traps"),
        ("entry:\n again:\n jump again", "is still running"),
        ("call @f()\n return", "crashes with a memory fault"),
    ] {
        let sandbox = Sandbox::with("f.pz", format!("function @f() {{\n {body}\n}}\n"));
        let fuel = if ending.contains("running") { 1000 } else { 1_000_000_000 };
        sandbox.run(3, &format!("run --native f.pz --fuel {fuel}")).says(ending);
    }
}

#[test]
fn a_loop_is_rotated_and_a_cold_block_goes_last() {
    let sandbox = Sandbox::with(
        "loop.pz",
        "declare @fail() no_return
         function @f(%n: i32) {
         entry:
           %fine = icmp.sge %n, 0
           branch_if %fine, test
         cold:
           call @fail()
           unreachable
         test:
           %i: i32 = phi [0, entry], [%next, body]
           %over = icmp.sge %i, %n
           branch_if %over, done
         body:
           asm.ordered %i
           %next = add %i, 1
           jump test
         done:
           return
         }",
    );
    let listing = sandbox.run(0, "compile loop.pz --passes layout").stdout;
    let labels = listing
        .lines()
        .filter(|line| !line.starts_with([' ', 'f']))
        .filter_map(|line| line.split_once(':'));
    let order: Vec<_> =
        labels.map(|(label, _)| label).filter(|label| !label.starts_with("bb")).collect();
    assert_eq!(order, ["entry", "body", "test", "done", "cold"], "{listing}");
}
