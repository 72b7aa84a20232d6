//! Modules of any size, each stretched in one direction.

use phizz::generator::{Choices, Features, Generator, Settings};
use phizz::ir::{Access, Definition, Opcode, Type};
use std::fmt::{Result, Write};

/// Writes a module of about so many instructions, as LLVM IR.
pub type Shape = fn(&mut String, usize) -> Result;

pub const SHAPES: &[(&str, Shape)] = &[
    ("one-block", one_block),
    ("pressure", pressure),
    ("calls", calls),
    ("chain", chain),
    ("diamonds", diamonds),
    ("wide-phi", wide_phi),
    ("many-phis", many_phis),
    ("dense-switch", |out, size| switch(out, size, 1)),
    ("sparse-switch", |out, size| switch(out, size, 1009)),
    ("many-switches", many_switches),
    ("invokes", invokes),
    ("loop-row", loop_row),
    ("loop-nest", loop_nest),
    ("counted-nest", counted_nest),
    ("functions", functions),
    ("generated", generated),
];

const HEAD: &str = "declare i64 @g(i64)\ndefine i64 @f(ptr %p, i64 %v0) {\nb0:";

/// A straight line in which few values are live at once.
fn one_block(out: &mut String, size: usize) -> Result {
    writeln!(out, "{HEAD}")?;
    let count = size / 4;
    for (i, n) in (0..count).zip(1..) {
        writeln!(out, "%a{i} = getelementptr i64, ptr %p, i64 {i}  %l{i} = load i64, ptr %a{i}")?;
        writeln!(out, "%v{n} = mul i64 %v{i}, %l{i}  store i64 %v{n}, ptr %p")?;
    }
    writeln!(out, "ret i64 %v{count} }}")
}

/// A straight line in which every value is live at once.
fn pressure(out: &mut String, size: usize) -> Result {
    writeln!(out, "{HEAD}")?;
    let count = size / 2;
    (0..count).try_for_each(|i| writeln!(out, "%l{i} = load volatile i64, ptr %p"))?;
    (0..count).try_for_each(|i| writeln!(out, "%v{} = sub i64 %v{i}, %l{i}", i + 1))?;
    writeln!(out, "ret i64 %v{count} }}")
}

/// Calls, each of whose results lives across the next twenty.
fn calls(out: &mut String, size: usize) -> Result {
    writeln!(out, "{HEAD}")?;
    let count = size / 2;
    for (i, n) in (0..count).zip(1..) {
        writeln!(out, "%c{i} = call i64 @g(i64 %v{i})")?;
        writeln!(out, "%v{n} = xor i64 %c{i}, %v{}", i.saturating_sub(20))?;
    }
    writeln!(out, "ret i64 %v{count} }}")
}

/// Blocks that jump from one to the next, laid out backwards.
fn chain(out: &mut String, size: usize) -> Result {
    let count = size / 2;
    writeln!(out, "{HEAD} br label %c0  c{count}: ret i64 %v{count}")?;
    for (i, n) in (0..count).map(|i| (i, i + 1)).rev() {
        writeln!(out, "c{i}: %v{n} = mul i64 %v{i}, %v0  br label %c{n}")?;
    }
    writeln!(out, "}}")
}

fn diamonds(out: &mut String, size: usize) -> Result {
    writeln!(out, "{HEAD}")?;
    let count = size / 5;
    for (i, n) in (0..count).zip(1..) {
        writeln!(out, "%c{i} = icmp ult i64 %v{i}, %v0  br i1 %c{i}, label %t{i}, label %b{n}")?;
        writeln!(out, "t{i}: %x{i} = call i64 @g(i64 %v{i})  br label %b{n}")?;
        writeln!(out, "b{n}: %v{n} = phi i64 [%v{i}, %b{i}], [%x{i}, %t{i}]")?;
    }
    writeln!(out, "ret i64 %v{count} }}")
}

/// One PHI with a critical edge from every block.
fn wide_phi(out: &mut String, size: usize) -> Result {
    writeln!(out, "{HEAD}")?;
    let count = size / 3;
    for (i, n) in (0..count).zip(1..) {
        writeln!(out, "%v{n} = mul i64 %v{i}, %v0  %c{i} = icmp eq i64 %v{n}, {i}")?;
        writeln!(out, "br i1 %c{i}, label %end, label %b{n}  b{n}:")?;
    }
    write!(out, "br label %end  end: %r = phi i64 [0, %b{count}]")?;
    (0..count).try_for_each(|i| write!(out, ", [%v{}, %b{i}]", i + 1))?;
    writeln!(out, "\nret i64 %r }}")
}

/// One loop whose PHIs pass their values round in a ring.
fn many_phis(out: &mut String, size: usize) -> Result {
    writeln!(out, "{HEAD} br label %loop  loop:")?;
    (0..size).try_for_each(|i| {
        writeln!(out, "%r{i} = phi i64 [{i}, %b0], [%r{}, %loop]", (i + 1) % size)
    })?;
    writeln!(out, "%c = icmp eq i64 %r0, %v0  br i1 %c, label %end, label %loop")?;
    writeln!(out, "end: ret i64 %r1 }}")
}

/// The loop of an interpreter, with its cases `stride` apart.
fn switch(out: &mut String, size: usize, stride: usize) -> Result {
    let count = size / 3;
    write!(out, "{HEAD} br label %loop  loop: %v = phi i64 [%v0, %b0]")?;
    (0..count).try_for_each(|i| write!(out, ", [%x{i}, %c{i}]"))?;
    writeln!(out, "\n%op = load i64, ptr %p  switch i64 %op, label %end [")?;
    (0..count).try_for_each(|i| writeln!(out, "i64 {}, label %c{i}", i * stride))?;
    writeln!(out, "] end: ret i64 %v")?;
    for i in 0..count {
        writeln!(out, "c{i}: %y{i} = add i64 %v, {i}  %x{i} = call i64 @g(i64 %y{i})")?;
        writeln!(out, "br label %loop")?;
    }
    writeln!(out, "}}")
}

/// Small switches that share their default.
fn many_switches(out: &mut String, size: usize) -> Result {
    writeln!(out, "{HEAD}")?;
    let count = size / 4;
    for (i, n) in (0..count).zip(1..) {
        writeln!(out, "%v{n} = load volatile i64, ptr %p  switch i64 %v{n}, label %end [")?;
        writeln!(out, "i64 1, label %b{n}  i64 700, label %b{n}]  b{n}: ; {i}")?;
    }
    write!(out, "br label %end  end: %r = phi i64 [0, %b{count}]")?;
    (0..count).try_for_each(|i| write!(out, ", [{i}, %b{i}]"))?;
    writeln!(out, "\nret i64 %r }}")
}

/// Calls that unwind to one landing pad.
fn invokes(out: &mut String, size: usize) -> Result {
    writeln!(out, "{}", HEAD.replace(") {", ") personality ptr @g {"))?;
    let count = size / 2;
    for (i, n) in (0..count).zip(1..) {
        writeln!(out, "%c{i} = invoke i64 @g(i64 %v{i}) to label %b{n} unwind label %pad")?;
        writeln!(out, "b{n}: %v{n} = add i64 %c{i}, %v0")?;
    }
    write!(out, "ret i64 %v{count}  pad: %r = phi i64 [0, %b0]")?;
    (1..count).try_for_each(|i| write!(out, ", [%v{i}, %b{i}]"))?;
    writeln!(out, "\n%e = landingpad {{ptr, i32}} cleanup  ret i64 %r }}")
}

/// Small loops, one after another.
fn loop_row(out: &mut String, size: usize) -> Result {
    writeln!(out, "{HEAD} br label %b1")?;
    let count = size / 5;
    for (before, i) in (0..count).zip(1..) {
        writeln!(out, "b{i}: %i{i} = phi i64 [%v{before}, %b{before}], [%v{i}, %b{i}]")?;
        writeln!(out, "%v{i} = add i64 %i{i}, 3  store i64 %i{i}, ptr %p")?;
        writeln!(
            out,
            "%c{i} = icmp ult i64 %v{i}, %v0  br i1 %c{i}, label %b{i}, label %b{}",
            i + 1
        )?;
    }
    writeln!(out, "b{}: ret i64 %v{count} }}", count + 1)
}

/// Loops inside each other, every one of which may leave them all.
fn loop_nest(out: &mut String, size: usize) -> Result {
    writeln!(out, "{HEAD} br label %h1")?;
    let count = size / 6;
    for (i, n) in (1..=count).zip(2..) {
        writeln!(out, "h{i}: %a{i} = load volatile i64, ptr %p  %c{i} = icmp eq i64 %a{i}, %v0")?;
        writeln!(out, "br i1 %c{i}, label %l0, label %h{n}")?;
    }
    writeln!(out, "h{}: br label %l{count}", count + 1)?;
    for i in (1..=count).rev() {
        writeln!(out, "l{i}: %x{i} = load volatile i64, ptr %p  %d{i} = icmp eq i64 %x{i}, 0")?;
        writeln!(out, "br i1 %d{i}, label %h{i}, label %l{}", i - 1)?;
    }
    writeln!(out, "l0: ret i64 0 }}")
}

/// Loops inside each other, each with a counter that is live through all the deeper ones.
fn counted_nest(out: &mut String, size: usize) -> Result {
    writeln!(out, "{HEAD} br label %b1")?;
    let count = size / 5;
    for (outer, i) in (0..count).zip(1..) {
        writeln!(
            out,
            "b{i}: %i{i} = phi i64 [0, %b{outer}], [%n{i}, %l{i}]  br label %b{}",
            i + 1
        )?;
    }
    writeln!(out, "b{}: br label %l{count}", count + 1)?;
    for i in (1..=count).rev() {
        writeln!(out, "l{i}: %n{i} = add i64 %i{i}, 1  %c{i} = icmp ult i64 %n{i}, %v0")?;
        writeln!(out, "br i1 %c{i}, label %b{i}, label %l{}", i - 1)?;
    }
    writeln!(out, "l0: ret i64 0 }}")
}

fn functions(out: &mut String, size: usize) -> Result {
    writeln!(out, "declare i64 @f0(i64)")?;
    for (before, i) in (0..size / 3).zip(1..) {
        writeln!(out, "define i64 @f{i}(i64 %v) {{ %c = call i64 @f{before}(i64 %v)")?;
        writeln!(out, "%r = add i64 %c, %v  ret i64 %r }}")?;
    }
    Ok(())
}

/// What the fuzzer writes, with irreducible loops and every kind of edge.
fn generated(out: &mut String, size: usize) -> Result {
    let settings = Settings { size, features: !Features::OPAQUE };
    let mut case = Generator::default().generate(&mut Choices::seeded(1, 0), &settings);
    // Its branches read their parameters, of which it would have more than the convention can pass.
    let function = &mut case.module.functions[0];
    let label = function.first_inst(function.entry()).expect("the entry has its label");
    let params = function.defs(label).to_vec();
    let (kept, loaded) = params.split_at(params.len().min(6));
    function.replace(label, Opcode::Params, kept, &[]);
    function.signature_mut().params.truncate(kept.len());
    let (load, null) =
        (Access { volatile: true, ..Access::default() }, function.bits(Type::Ptr, 0));
    for &param in loaded {
        function.insert(function.after(label), Opcode::Load(load), &[param], &[null]);
    }
    let definition = Definition::Function(function.signature().clone());
    case.module.symbols.get_mut(function.symbol).definition = definition;
    out.write_str(&phizz::llvm::write(&case.module).expect("it has no opaque instruction"))
}
