//! The machine that code with no target is allocated for.

use super::{ClassInfo, ClobberInfo, Target};
use crate::{Class, Width};
use std::sync::{Arc, LazyLock};

/// The target named `generic`. It has no instructions of its own, and every text may select it.
///
/// | Registers | Class and bank | |
/// |---|---|---|
/// | `r0`–`r79` | `int` | 128 bits, for integers and pointers. |
/// | `r0`–`r7` | `low`, in the bank `int` | For values that fewer registers can hold. |
/// | `f0`–`f47` | `float` | 128 bits. |
///
/// The clobber set `call` holds the even ones among the first 16 of each class, so that even a
/// very small register file has some that a call keeps and some that it does not.
pub fn generic() -> Arc<Target> {
    static GENERIC: LazyLock<Arc<Target>> = LazyLock::new(|| {
        let mut target = Target { name: "generic".into(), ..Target::default() };
        let mut clobbered = Vec::new();
        for (name, prefix, count) in [("int", "r", 80), ("float", "f", 48)] {
            let add = |number| target.add_register(&format!("{prefix}{number}"), Width::MAX);
            let registers: Vec<_> = (0..count).map(add).collect();
            clobbered.extend(registers[..16].iter().step_by(2));
            let bank = target.banks.push(name.into());
            target.classes.push(ClassInfo {
                name: name.into(),
                bank,
                width: Width::MAX,
                registers,
            });
        }
        let all = &target.classes[Class::from_u32(0)];
        let low = ClassInfo { name: "low".into(), registers: all.registers[..8].into(), ..*all };
        target.classes.push(low);
        target.clobber_sets.push(ClobberInfo { name: "call".into(), registers: clobbered });
        Arc::new(target)
    });
    GENERIC.clone()
}
