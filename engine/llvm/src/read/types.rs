//! LLVM's types: how they lie in memory, and which scalars their values are made of.

use super::data_layout::DataLayout;
use super::limits;
use super::problem::{Problem, Result, malformed, unsupported};
use cranelift_entity::{PrimaryMap, entity_impl};
use phizz_ir::{Align, Type};
use rustc_hash::FxHashMap;

/// The scalar that holds an `x86_fp80`.
pub const X87_BITS: Type = Type::int(80);

/// An entry of [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShapeRef(u32);
entity_impl!(ShapeRef);

/// An LLVM type. Equal types are `==`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Void,
    Scalar(Type),
    Vector(Type, u16),
    /// An integer of so many bits, which are more than 128.
    Wide(u16),
    /// `x86_fp80`, where it is read.
    X87,
    Other(ShapeRef),
}

impl From<Type> for Ty {
    fn from(scalar: Type) -> Self {
        Self::Scalar(scalar)
    }
}

impl Ty {
    /// The type of a scalar, or of a vector's lanes.
    #[inline]
    pub fn element(self) -> Option<Type> {
        if let Self::Scalar(element) | Self::Vector(element, _) = self {
            Some(element)
        } else {
            None
        }
    }

    /// Whether it is one value to LLVM, for which the IR has no type.
    #[inline]
    pub fn is_emulated(self) -> bool {
        matches!(self, Self::Wide(_) | Self::X87)
    }

    /// How many lanes a vector has.
    #[inline]
    pub fn lanes(self) -> Option<u16> {
        if let Self::Vector(_, lanes) = self { Some(lanes) } else { None }
    }

    /// A vector of as many `element`s, if this is a vector, and otherwise `element`.
    #[inline]
    pub fn with_element(self, element: Type) -> Self {
        self.lanes().map_or(element.into(), |lanes| Self::Vector(element, lanes))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Array(Ty, u64),
    Struct {
        fields: Vec<Ty>,
        packed: bool,
    },
    Function {
        result: Ty,
        params: Vec<Ty>,
        variadic: bool,
    },
    /// A named structure with no body.
    Opaque,
    /// An integer that is past the limit.
    WideInt(u32),
    /// Another type that no register holds, with its size in bits. It may still take up memory.
    Foreign(Box<str>, Option<u64>),
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The distance between the elements of an array.
    pub size: u64,
    pub align: Align,
    /// How many scalars a value has. It saturates.
    scalars: u64,
    /// A type within this one that no register holds.
    foreign: Option<Ty>,
    /// How many levels of aggregate it has.
    depth: u32,
}

/// A field, an element or a lane.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub ty: Ty,
    /// In bytes.
    pub offset: u64,
    /// How many scalars come before it.
    pub first_scalar: u64,
}

#[derive(Clone)]
struct Entry {
    shape: Shape,
    name: Option<Box<str>>,
    /// Found on first use, as a structure may name types that are defined later.
    layout: Option<Layout>,
    /// A structure's fields, once it has its layout.
    members: Vec<Member>,
}

#[derive(Clone, Default)]
pub struct Types {
    pub data_layout: DataLayout,
    /// Whether what only x86-64 has is read. Otherwise `x86_fp80` is foreign.
    pub is_for_object: bool,
    entries: PrimaryMap<ShapeRef, Entry>,
    interned: FxHashMap<Shape, ShapeRef>,
}

impl Types {
    pub fn intern(&mut self, shape: Shape) -> Ty {
        Ty::Other(*self.interned.entry(shape).or_insert_with_key(|shape| {
            self.entries.push(Entry {
                shape: shape.clone(),
                name: None,
                layout: None,
                members: vec![],
            })
        }))
    }

    /// A named structure, which is equal to no other type.
    pub fn declare(&mut self, name: &str) -> Ty {
        let (shape, name) = (Shape::Opaque, Some(name.into()));
        Ty::Other(self.entries.push(Entry { shape, name, layout: None, members: vec![] }))
    }

    pub fn define(&mut self, declared: Ty, shape: Shape) {
        if let Ty::Other(entry) = declared {
            self.entries[entry].shape = shape;
        }
    }

    pub fn shape(&self, ty: Ty) -> Option<&Shape> {
        if let Ty::Other(entry) = ty { Some(&self.entries[entry].shape) } else { None }
    }

    /// The size of `ty` as a lane, if it can be one.
    pub fn element_bits(&self, ty: Ty) -> Option<u64> {
        match (ty, self.shape(ty)) {
            (Ty::Scalar(scalar), _) => Some(scalar.bits().into()),
            (Ty::Wide(bits), _) => Some(bits.into()),
            (Ty::X87, _) => Some(80),
            (_, Some(&Shape::WideInt(bits))) => Some(bits.into()),
            (_, Some(Shape::Foreign(name, bits))) if !name.starts_with('<') => *bits,
            _ => None,
        }
    }

    #[inline]
    pub fn layout(&mut self, ty: Ty) -> Result<Layout> {
        self.layout_within(ty, 0)
    }

    fn layout_within(&mut self, ty: Ty, depth: u32) -> Result<Layout> {
        let (bits, align, scalars) = match ty {
            Ty::Void => return Err(malformed("`void` has no size")),
            Ty::Scalar(scalar) => {
                let bits = scalar.bits().into();
                let align = match scalar {
                    Type::Int(_) => self.data_layout.integer(bits),
                    Type::Ptr => Align::natural(scalar),
                    Type::F32 | Type::F64 => self.data_layout.listed_or_natural('f', bits),
                };
                (bits, align, 1)
            }
            Ty::Vector(element, lanes) => {
                let bits = u64::from(element.bits()) * u64::from(lanes);
                (bits, self.data_layout.listed_or_natural('v', bits), lanes.into())
            }
            Ty::Wide(bits) => {
                (bits.into(), self.data_layout.integer(bits.into()), bits.div_ceil(64).into())
            }
            Ty::X87 => (80, self.data_layout.listed_or_natural('f', 80), 1),
            Ty::Other(entry) => {
                let layout = match self.entries[entry].layout {
                    Some(layout) => return Ok(layout),
                    None if depth > limits::NESTING => None,
                    None => Some(self.lay_out(entry, depth + 1)?),
                };
                self.entries[entry].layout = layout.filter(|it| it.depth <= limits::NESTING);
                let problem = || self.complain(ty, "contains itself, or nests too deeply");
                return self.entries[entry].layout.ok_or_else(problem);
            }
        };
        Ok(Layout { scalars, ..Layout::of_bits(bits, align) })
    }

    fn lay_out(&mut self, entry: ShapeRef, depth: u32) -> Result<Layout> {
        let ty = Ty::Other(entry);
        let foreign =
            |bits, align| Ok(Layout { foreign: Some(ty), ..Layout::of_bits(bits, align) });
        let layout = match self.entries[entry].shape {
            Shape::Array(element, count) => {
                let element = self.layout_within(element, depth)?;
                let (scalars, depth) = (element.scalars.saturating_mul(count), element.depth + 1);
                element.size.checked_mul(count).map(|size| Layout {
                    size,
                    scalars,
                    depth,
                    ..element
                })
            }
            Shape::Struct { ref fields, packed } => {
                self.lay_out_fields(entry, fields.clone(), packed, depth)?
            }
            Shape::WideInt(bits) => {
                return foreign(bits.into(), self.data_layout.integer(bits.into()));
            }
            Shape::Foreign(ref name, Some(bits)) => {
                let kind = if name.starts_with('<') { 'v' } else { 'f' };
                return foreign(bits, self.data_layout.listed_or_natural(kind, bits));
            }
            Shape::Foreign(_, None) => return Err(self.foreign(ty)),
            Shape::Function { .. } | Shape::Opaque => return Err(self.complain(ty, "has no size")),
        };
        layout.ok_or_else(|| self.complain(ty, "is larger than the address space"))
    }

    /// None if the size overflows.
    fn lay_out_fields(
        &mut self,
        entry: ShapeRef,
        fields: Vec<Ty>,
        packed: bool,
        depth: u32,
    ) -> Result<Option<Layout>> {
        let mut whole = Layout::of_bits(0, Align::BYTE);
        let mut members = Vec::with_capacity(fields.len());
        for ty in fields {
            let field = self.layout_within(ty, depth)?;
            let align = if packed { Align::BYTE } else { field.align };
            let offset = whole.size.checked_next_multiple_of(align.bytes());
            let Some(end) = offset.and_then(|offset| offset.checked_add(field.size)) else {
                return Ok(None);
            };
            members.push(Member { ty, offset: end - field.size, first_scalar: whole.scalars });
            whole = Layout {
                size: end,
                align: whole.align.max(align),
                scalars: whole.scalars.saturating_add(field.scalars),
                foreign: whole.foreign.or(field.foreign),
                depth: whole.depth.max(field.depth + 1),
            };
        }
        self.entries[entry].members = members;
        let size = whole.size.checked_next_multiple_of(whole.align.bytes());
        Ok(size.map(|size| Layout { size, ..whole }))
    }

    /// How many scalars a value of type `ty` has, if registers can hold one.
    #[inline]
    pub fn scalar_count(&mut self, ty: Ty) -> Result<usize> {
        match ty {
            Ty::Void => Ok(0),
            Ty::Scalar(_) | Ty::X87 => Ok(1),
            Ty::Wide(bits) => Ok(bits.div_ceil(64).into()),
            Ty::Vector(_, lanes) => Ok(lanes.into()),
            Ty::Other(_) => match self.layout(ty)? {
                Layout { foreign: Some(inner), .. } => Err(self.foreign(inner)),
                Layout { scalars: scalars @ ..=limits::SCALARS, .. } => Ok(scalars as usize),
                _ => Err(unsupported(format!("a value of more than {} scalars", limits::SCALARS))),
            },
        }
    }

    /// How many members an array or a structure has.
    pub fn member_count(&self, ty: Ty) -> Option<u64> {
        match self.shape(ty)? {
            Shape::Array(_, count) => Some(*count),
            Shape::Struct { fields, .. } => Some(fields.len() as u64),
            _ => None,
        }
    }

    /// One member of an array or a structure.
    pub fn member(&mut self, ty: Ty, index: u64) -> Result<Member> {
        self.layout(ty)?;
        let (Ty::Other(entry), true) = (ty, Some(index) < self.member_count(ty)) else {
            return Err(self.complain(ty, &format!("has no member {index}")));
        };
        let Shape::Array(ty, _) = self.entries[entry].shape else {
            return Ok(self.entries[entry].members[index as usize]);
        };
        let Layout { size, scalars, .. } = self.layout(ty)?;
        Ok(Member { ty, offset: size * index, first_scalar: scalars.saturating_mul(index) })
    }

    /// Visits the scalars and vectors within a type that has a [`Types::scalar_count`], each with
    /// its offset in bytes.
    pub fn for_each_leaf(&self, ty: Ty, offset: u64, visit: &mut impl FnMut(Ty, u64)) {
        let entry = match ty {
            Ty::Void => return,
            Ty::Scalar(_) | Ty::Vector(..) | Ty::X87 => return visit(ty, offset),
            Ty::Wide(bits) => {
                for low in (0..bits).step_by(64) {
                    visit(
                        Type::int((bits - low).min(64).into()).into(),
                        offset + u64::from(low / 8),
                    );
                }
                return;
            }
            Ty::Other(entry) => &self.entries[entry],
        };
        let Some(layout) = entry.layout.filter(|layout| layout.scalars > 0) else { return };
        if let Shape::Array(element, count) = entry.shape {
            for index in 0..count {
                self.for_each_leaf(element, offset + index * (layout.size / count), visit);
            }
        }
        for member in &entry.members {
            self.for_each_leaf(member.ty, offset + member.offset, visit);
        }
    }

    pub fn foreign(&self, ty: Ty) -> Problem {
        unsupported(format!("the type `{}`", self.show(ty)))
    }

    /// An error that says what is wrong with `ty`. LLVM may allow an emulated type where we do not.
    #[cold]
    pub fn complain(&self, ty: Ty, fault: &str) -> Problem {
        if ty.is_emulated() {
            return unsupported(format!("`{}` in such a way", self.show(ty)));
        }
        malformed(format!("`{}` {fault}", self.show(ty)))
    }

    #[cold]
    pub fn mismatch(&self, expected: Ty, found: Ty) -> Problem {
        malformed(format!("expected type `{}`, found `{}`", self.show(expected), self.show(found)))
    }

    /// `ty` as LLVM writes it, cut short if it is long.
    pub fn show(&self, ty: Ty) -> String {
        self.show_levels(ty, 3)
    }

    fn show_levels(&self, ty: Ty, levels: u32) -> String {
        let entry = match ty {
            Ty::Void => return "void".into(),
            Ty::Scalar(Type::F32) => return "float".into(),
            Ty::Scalar(Type::F64) => return "double".into(),
            Ty::Scalar(scalar) => return scalar.to_string(),
            Ty::Wide(bits) => return format!("i{bits}"),
            Ty::X87 => return "x86_fp80".into(),
            Ty::Vector(lane, lanes) => return format!("<{lanes} x {}>", self.show(lane.into())),
            Ty::Other(entry) => &self.entries[entry],
        };
        let inner = |ty| self.show_levels(ty, levels - 1);
        let list = |types: &[Ty]| {
            let shown = types.iter().take(8).map(|&ty| inner(ty));
            shown.chain((types.len() > 8).then(|| "...".into())).collect::<Vec<_>>().join(", ")
        };
        match (&entry.name, &entry.shape) {
            (Some(name), _) | (_, Shape::Foreign(name, _)) => name.to_string(),
            (_, Shape::WideInt(bits)) => format!("i{bits}"),
            _ if levels == 0 => "...".into(),
            (_, Shape::Array(element, count)) => format!("[{count} x {}]", inner(*element)),
            (_, Shape::Struct { fields, packed: false }) => format!("{{ {} }}", list(fields)),
            (_, Shape::Struct { fields, packed: true }) => format!("<{{ {} }}>", list(fields)),
            (_, Shape::Function { result, params, .. }) => {
                format!("{} ({})", inner(*result), list(params))
            }
            (_, Shape::Opaque) => "opaque".into(),
        }
    }
}

impl Layout {
    fn of_bits(bits: u64, align: Align) -> Self {
        let size = bits.div_ceil(8).next_multiple_of(align.bytes());
        Self { size, align, scalars: 0, foreign: None, depth: 0 }
    }
}
