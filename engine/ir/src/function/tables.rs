//! The tables in which equal values have equal handles: constants, signatures and the like.

use super::{Function, Names, PadClause, PadInfo};
use crate::{
    Const, Constant, OpaqueInfo, OpaqueRef, Operand, OperandKind, PadRef, SigRef, Signature,
    Symbol, Type,
};
use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use std::hash::{BuildHasher, Hash};
use std::ops::Index;
use std::sync::Arc;

/// One such table.
#[derive(Clone, Debug)]
pub(super) struct Interned<K: EntityRef, V> {
    values: PrimaryMap<K, V>,
    /// By the hash of their values.
    handles: HashTable<K>,
}

impl<K: EntityRef, V> Default for Interned<K, V> {
    fn default() -> Self {
        Self { values: PrimaryMap::new(), handles: HashTable::new() }
    }
}

impl<K: EntityRef, V: PartialEq> PartialEq for Interned<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.values.values().eq(other.values.values())
    }
}

impl<K: EntityRef, V: Eq> Eq for Interned<K, V> {}

impl<K: EntityRef, V: Eq + Hash> Interned<K, V> {
    #[inline]
    fn find(&self, value: &V) -> Option<K> {
        let is_it = |&handle: &K| self.values[handle] == *value;
        self.handles.find(FxBuildHasher.hash_one(value), is_it).copied()
    }

    /// Adds a value that is not there.
    fn add(&mut self, value: V) -> K {
        let handle = self.values.push(value);
        let hash = |&handle: &K| FxBuildHasher.hash_one(&self.values[handle]);
        *self.handles.insert_unique(hash(&handle), handle, hash).get()
    }

    fn intern(&mut self, value: V) -> K {
        self.find(&value).unwrap_or_else(|| self.add(value))
    }

    pub(super) fn clear(&mut self) {
        // Clearing takes as long as the table is large, which one huge function must not make it stay.
        if self.handles.capacity() > 2048.max(8 * self.handles.len()) {
            self.handles = HashTable::new();
        }
        self.values.clear();
        self.handles.clear();
    }
}

/// The tables that passes rarely add to. Copies of a function share them until one does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Shared {
    pub signature: Signature,
    signatures: Interned<SigRef, Signature>,
    opaques: Interned<OpaqueRef, OpaqueInfo>,
    pads: Interned<PadRef, PadInfo>,
    pub names: Names,
}

impl Shared {
    pub(super) fn new(signature: Signature) -> Self {
        Self { signature, ..Self::default() }
    }

    pub(super) fn reset(&mut self, signature: Signature) {
        self.signature = signature;
        self.signatures.clear();
        self.opaques.clear();
        self.pads.clear();
        self.names = Names::default();
    }
}

impl Function {
    /// The handle of `constant`.
    pub fn intern(&mut self, constant: Constant) -> Const {
        // Looking first spares a shared table from being copied for nothing.
        let known = self.constants.find(&constant);
        known.unwrap_or_else(|| Arc::make_mut(&mut self.constants).add(constant))
    }

    /// An operand that holds `constant`.
    #[inline]
    pub fn constant(&mut self, constant: Constant) -> Operand {
        self.intern(constant).into()
    }

    /// An operand that holds the low bits of `bits`.
    #[inline]
    pub fn bits(&mut self, ty: Type, bits: u128) -> Operand {
        self.constant(Constant::bits(ty, bits))
    }

    /// The constant that `operand` holds.
    #[inline]
    pub fn as_constant(&self, operand: Operand) -> Option<Constant> {
        if let OperandKind::Const(constant) = operand.kind { Some(self[constant]) } else { None }
    }

    /// The bit pattern that `operand` holds.
    #[inline]
    pub fn as_bits(&self, operand: Operand) -> Option<u128> {
        if let Constant::Bits(_, bits) = self.as_constant(operand)? { Some(bits) } else { None }
    }

    /// Makes a handle for a call's signature.
    pub fn add_signature(&mut self, signature: Signature) -> SigRef {
        let known = self.shared.signatures.find(&signature);
        known.unwrap_or_else(|| Arc::make_mut(&mut self.shared).signatures.add(signature))
    }

    /// Makes a handle for an opaque instruction.
    pub fn add_opaque(&mut self, info: OpaqueInfo) -> OpaqueRef {
        Arc::make_mut(&mut self.shared).opaques.intern(info)
    }

    /// Makes a handle for a landing pad's clauses.
    pub fn add_pad(&mut self, info: PadInfo) -> PadRef {
        Arc::make_mut(&mut self.shared).pads.intern(info)
    }

    /// What the catch clauses of [`Function::pads`] name, each once and in order. A pad that is
    /// entered for the first of these gets the selector 1, for the second 2, and so on.
    pub fn caught_types(&self) -> Vec<Option<Symbol>> {
        let mut seen = rustc_hash::FxHashSet::default();
        let caught = |clause: &PadClause| match *clause {
            PadClause::Catch(symbol) => seen.insert(symbol).then_some(symbol),
            PadClause::Filter(_) => None,
        };
        self.pads().values().flat_map(|pad| &pad.clauses).filter_map(caught).collect()
    }
}

macro_rules! tables {
    ($($name:ident: $handle:ty => $value:ty, $($field:ident).+;)*) => {$(
        impl Function {
            #[doc = concat!("Every [`", stringify!($value), "`] that has a handle.")]
            #[inline]
            pub fn $name(&self) -> &PrimaryMap<$handle, $value> {
                &self.$($field).+.values
            }
        }

        impl Index<$handle> for Function {
            type Output = $value;

            #[inline]
            fn index(&self, handle: $handle) -> &$value {
                &self.$name()[handle]
            }
        }
    )*};
}

tables! {
    constants: Const => Constant, constants;
    signatures: SigRef => Signature, shared.signatures;
    opaques: OpaqueRef => OpaqueInfo, shared.opaques;
    pads: PadRef => PadInfo, shared.pads;
}
