//! The toy target, and through it `Meaning::run`.

use phizz_ir::semantics::{Concrete, Value};
use phizz_ir::target::{Flow, InstructionInfo, Machine, StepId, toy};
use phizz_ir::{Effects, EntityRef, Type};

#[derive(Debug, PartialEq)]
enum Stop {
    Trap,
    UndefinedBehaviour,
}

/// A machine whose memory holds each address plus one.
struct Inputs<'a>(Concrete, &'a [u64]);

impl Machine<Concrete> for Inputs<'_> {
    type Stop = Stop;

    fn domain(&mut self) -> &mut Concrete {
        &mut self.0
    }

    fn input(&mut self, index: usize) -> Value<u128> {
        Value { bits: self.1[index].into(), ..Value::default() }
    }

    fn load(&mut self, _: Type, address: Value<u128>) -> Result<Value<u128>, Stop> {
        Ok(Value { bits: address.bits + 1, ..address })
    }

    fn trap_if(&mut self, condition: Value<u128>) -> Result<(), Stop> {
        if condition.bits == 0 { Ok(()) } else { Err(Stop::Trap) }
    }

    fn undefined_if(&mut self, condition: u128) -> Result<(), Stop> {
        if condition == 0 { Ok(()) } else { Err(Stop::UndefinedBehaviour) }
    }
}

fn instruction(name: &str) -> InstructionInfo {
    toy().instructions.values().find(|info| info.name == name).unwrap().clone()
}

/// The results, then the address and value stored, then what decides the branch.
fn run(name: &str, inputs: &[u64]) -> Result<Vec<Option<u64>>, Stop> {
    let (meaning, mut values) = (instruction(name).meaning, Vec::new());
    meaning.run(&mut Inputs(Concrete, inputs), &mut values)?;
    let mut steps: Vec<StepId> = meaning.results.clone();
    steps.extend(meaning.store.iter().flat_map(|store| [store.address, store.value]));
    if let Flow::Branch(step) | Flow::Table(step) = meaning.flow {
        steps.push(step);
    }
    let values = steps.iter().map(|step| values[step.index()]);
    Ok(values.map(|value| (value.undefined == 0).then_some(value.bits as u64)).collect())
}

#[test]
fn meanings() {
    let cases: [(&str, &[u64], &[u64]); 19] = [
        ("movi", &[7], &[7]),
        ("fmov", &[7], &[7]),
        ("load", &[64], &[65]),
        ("store", &[64, 5], &[64, 5]),
        ("add", &[2, 3], &[5, 0]),
        ("add", &[u64::MAX, 1], &[0, 3]),
        ("cmp", &[4, 4], &[1]),
        ("cmp", &[3, 4], &[2]),
        ("div", &[17, 5], &[3]),
        ("madd", &[3, 4, 5], &[17]),
        ("jz", &[1], &[1]),
        ("jz", &[2], &[0]),
        ("jc", &[1], &[0]),
        ("jc", &[2], &[1]),
        ("loop", &[2], &[1, 1]),
        ("loop", &[1], &[0, 0]),
        ("loop", &[0], &[u64::MAX, 1]),
        ("jtab", &[3], &[3]),
        ("jmp", &[], &[]),
    ];
    for (name, inputs, expected) in cases {
        assert_eq!(run(name, inputs), Ok(expected.iter().copied().map(Some).collect()), "{name}");
    }
    assert_eq!(run("shl", &[3, 66]), Ok(vec![Some(12), None]));
    assert_eq!(run("div", &[1, 0]), Err(Stop::Trap));
}

#[test]
fn each_meaning_fits_its_operands() {
    let toy = toy();
    for info in toy.instructions.values() {
        let results = info.meaning.results.iter().map(|&step| Some(info.meaning.type_of(step)));
        assert!(results.eq(info.defs.iter().map(|rule| rule.ty())), "{}", info.name);
        assert_eq!(info.effects.contains(Effects::TERMINATOR), info.meaning.flow != Flow::Next);
        if let Some(inverse) = info.inverse {
            let inverse = &toy.instructions[inverse].name;
            (0..4).for_each(|flags| assert_ne!(run(&info.name, &[flags]), run(inverse, &[flags])));
        }
    }
}

#[test]
fn registers_overlap() {
    let toy = toy();
    let reg = |name| toy.registers.iter().find(|(_, info)| info.name == name).unwrap().0;
    let class = |name| toy.classes.iter().find(|(_, info)| info.name == name).unwrap().0;
    assert!(toy.overlap(reg("r0"), reg("h0")) && toy.overlap(reg("w0"), reg("l0")));
    assert!(!toy.overlap(reg("l0"), reg("h0")) && !toy.overlap(reg("r0"), reg("r1")));
    assert_eq!(toy.written_bits(reg("w2")), u64::MAX.into());
    assert_eq!(toy.written_bits(reg("h2")), 0xff00);
    assert!(toy.is_subclass(class("low"), class("gpr")));
    assert!(!toy.is_subclass(class("gpr"), class("low")));
}
