//! The target's registers, as the allocators see them.

use super::Infeasible;
use super::units::{Unit, Units};
use phizz_ir::target::Target;
use phizz_ir::{
    Bank, Class, ClobberSet, EntityRef, Function, Home, PReg, PrimaryMap, SecondaryMap, Type, VReg,
};
use std::sync::Arc;

/// One register class.
pub struct ClassUnits {
    /// The units that this function may use for the class.
    pub members: Units,
    /// All the units that the class has a register in.
    declared: Units,
    /// That register, for each unit.
    registers: Vec<Option<PReg>>,
}

impl ClassUnits {
    /// The register of this class that lies in `unit`.
    #[inline]
    pub fn register(&self, unit: Unit) -> PReg {
        self.registers[unit.index()].expect("the unit belongs to the class")
    }
}

/// Tables that are worked out once for each target.
#[derive(Default)]
pub struct RegisterFile {
    target: Option<Arc<Target>>,
    units: SecondaryMap<PReg, Option<Unit>>,
    unit_count: usize,
    classes: PrimaryMap<Class, ClassUnits>,
    clobbers: PrimaryMap<ClobberSet, Units>,
    /// The units that the `regs` option leaves. Others are only borrowed, for one instruction.
    pub usable: Units,
    /// The tables for the target before. A campaign goes back and forth between two.
    previous: Option<Box<Self>>,
}

impl RegisterFile {
    /// Gets ready for a function that may use `limit` registers of each bank, but none of `withheld`.
    pub fn configure(
        &mut self,
        target: &Arc<Target>,
        limit: usize,
        withheld: &[PReg],
    ) -> Result<(), Infeasible> {
        if self.target.as_ref().is_none_or(|known| !Arc::ptr_eq(known, target)) {
            let same = |file: &Self| file.target.as_ref().is_some_and(|it| Arc::ptr_eq(it, target));
            let known = self.previous.take().filter(|previous| same(previous));
            let file = known.map_or_else(|| Self::describe(target), |known| Ok(*known))?;
            self.previous = Some(Box::new(std::mem::replace(self, file)));
        }
        let withheld = self.units_of(withheld);
        self.classes.values_mut().for_each(|class| class.members = class.declared - withheld);
        self.usable = Units::NONE;
        for bank in target.banks.keys() {
            let classes = target.classes.iter().filter(|(_, info)| info.bank == bank);
            let all =
                classes.fold(Units::NONE, |all, (class, _)| all | self.classes[class].members);
            self.usable |= all.iter().take(limit).collect::<Units>();
        }
        Ok(())
    }

    fn describe(target: &Arc<Target>) -> Result<Self, Infeasible> {
        let mut file = Self { target: Some(target.clone()), ..Self::default() };
        for info in target.classes.values() {
            let mut registers = vec![None; Unit::LIMIT];
            let mut declared = Units::NONE;
            for &reg in info.registers.iter().filter(|&&reg| !target.registers[reg].reserved) {
                let root = target.registers[reg].root;
                if file.units[root].is_none() {
                    file.units[root] = Unit::new(file.unit_count);
                    file.unit_count += 1;
                }
                let unit = file.units[root].ok_or(Infeasible::TooManyRegisters)?;
                registers[unit.index()].get_or_insert(reg);
                declared |= unit;
            }
            file.classes.push(ClassUnits { members: declared, declared, registers });
        }
        for (reg, info) in &target.registers {
            file.units[reg] = file.units[info.root];
        }
        file.clobbers =
            target.clobber_sets.values().map(|set| file.units_of(&set.registers)).collect();
        Ok(file)
    }

    /// How many units there are.
    pub fn unit_count(&self) -> usize {
        self.unit_count
    }

    /// The unit that `reg` lies in, unless it is outside allocation.
    #[inline]
    pub fn unit(&self, reg: PReg) -> Option<Unit> {
        self.units[reg]
    }

    /// The units that `registers` lie in.
    pub fn units_of(&self, registers: &[PReg]) -> Units {
        registers.iter().filter_map(|&reg| self.unit(reg)).collect()
    }

    #[inline]
    pub fn clobbered_by(&self, set: ClobberSet) -> Units {
        self.clobbers[set]
    }

    /// The class of a register of prepared code.
    #[inline]
    pub fn class_of(&self, function: &Function, reg: VReg) -> &ClassUnits {
        self.class_at(function.home(reg))
    }

    /// The same, given the register's home.
    #[inline]
    pub fn class_at(&self, home: Home) -> &ClassUnits {
        let Home::Class(class) = home else { unreachable!("preparation gives each a class") };
        &self.classes[class]
    }
}

/// Whether arithmetic on `ty` is done in `bank`. The first is for integers and pointers.
#[inline]
pub fn bank_suits(bank: Bank, ty: Type) -> bool {
    (bank.index() != 0) == ty.is_float()
}

/// The first class that can hold a value of type `ty`, in the bank that suits it if there is one.
pub fn default_class(target: &Target, ty: Type, home: Home) -> Option<Class> {
    let fitting = || target.classes.iter().filter(|(_, info)| ty.width() <= info.width);
    let suited = fitting().find(|(_, info)| match home {
        Home::Bank(bank) => info.bank == bank,
        _ => bank_suits(info.bank, ty),
    });
    suited.or_else(|| fitting().next()).map(|(class, _)| class)
}
