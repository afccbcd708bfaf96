//! A value that has been read, as text and as JSON.

use std::fmt::{self, Display, Formatter};

use serde::{Serialize, Serializer};
use warpscope_shader::{Layout, Scalar};

use crate::place::{Place, View, unwrapped};

/// How many elements of one array, and how many scalars in all, are read of a large value.
const MOST_ELEMENTS: u64 = 32;
pub(crate) const MOST_SCALARS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Scalar(Scalar, u64),
    /// A vector's components, or a matrix's columns.
    Vector(Vec<Datum>),
    /// The first elements, and how many more there are.
    Array(Vec<Datum>, u64),
    Struct(Vec<(String, Datum)>),
    /// Nothing has been stored there, or it cannot be computed.
    Unset,
}

impl Datum {
    pub(crate) fn read(place: &Place, view: &View<'_>) -> Self {
        let mut room = MOST_SCALARS;
        Self::read_some(place, view, &mut room)
    }

    fn read_some(place: &Place, view: &View<'_>, room: &mut usize) -> Self {
        let (count, parts) = (place.count(), (0..).map_while(|index| place.part(index)));
        match &place.layout {
            &Layout::Scalar(scalar) => {
                *room = room.saturating_sub(1);
                let bits = place.home.read(place.offset, scalar, view);
                bits.map_or(Self::Unset, |bits| Self::Scalar(scalar, bits))
            }
            Layout::Array { .. } => {
                let read = |part| (*room > 0).then(|| Self::read_some(&part, view, room));
                let elements: Vec<_> = parts.take(MOST_ELEMENTS as usize).map_while(read).collect();
                let more = count - elements.len() as u64;
                Self::Array(elements, more)
            }
            Layout::Struct(members) => {
                let values = parts.map(|part| Self::read_some(&part, view, room));
                Self::Struct(members.iter().map(|it| it.name.clone()).zip(values).collect())
            }
            _ => Self::Vector(parts.map(|part| Self::read_some(&part, view, room)).collect()),
        }
    }

    /// From the bits of each scalar, in order.
    pub(crate) fn of_scalars(layout: &Layout, mut bits: impl Iterator<Item = u64>) -> Self {
        Self::take_scalars(layout, &mut bits)
    }

    fn take_scalars(layout: &Layout, bits: &mut dyn Iterator<Item = u64>) -> Self {
        let layout = unwrapped(layout);
        let parts = (0..).map_while(|index| layout.element(index));
        let mut take = |layout: &Layout| Self::take_scalars(layout, bits);
        match *layout {
            Layout::Scalar(scalar) => {
                bits.next().map_or(Self::Unset, |it| Self::Scalar(scalar, it))
            }
            Layout::Array { .. } => Self::Array(parts.map(|(_, it)| take(&it)).collect(), 0),
            Layout::Struct(ref members) => {
                Self::Struct(members.iter().map(|it| (it.name.clone(), take(&it.layout))).collect())
            }
            _ => Self::Vector(parts.map(|(_, it)| take(&it)).collect()),
        }
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Scalar(scalar, bits) => Some(scalar.to_f64(bits)),
            _ => None,
        }
    }
}

impl Display for Datum {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let list = |all: &[Self]| all.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        match *self {
            Self::Scalar(Scalar::Bool, bits) => write!(f, "{}", bits != 0),
            Self::Scalar(Scalar::F64, bits) => write!(f, "{:?}", f64::from_bits(bits)),
            Self::Scalar(float, bits) if float.is_float() => {
                write!(f, "{:?}", float.to_f64(bits) as f32)
            }
            Self::Scalar(integer, bits) => write!(f, "{}", integer.to_i128(bits)),
            Self::Vector(ref parts) => write!(f, "({})", list(parts)),
            Self::Array(ref elements, 0) => write!(f, "[{}]", list(elements)),
            Self::Array(ref elements, more) if elements.is_empty() => write!(f, "[{more} more]"),
            Self::Array(ref elements, more) => write!(f, "[{}, and {more} more]", list(elements)),
            Self::Struct(ref members) => {
                let members = members.iter().map(|(name, value)| format!("{name}: {value}"));
                write!(f, "{{ {} }}", members.collect::<Vec<_>>().join(", "))
            }
            Self::Unset => write!(f, "unset"),
        }
    }
}

/// A float has the shortest digits that give it back. JSON has no infinity or NaN, so those are text.
impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Scalar(Scalar::Bool, bits) => serializer.serialize_bool(bits != 0),
            Self::Scalar(float, _) if float.is_float() => {
                let text = self.to_string();
                match text.parse().ok().filter(|number: &f64| number.is_finite()) {
                    Some(number) => serializer.serialize_f64(number),
                    None => serializer.serialize_str(&text),
                }
            }
            Self::Scalar(signed, bits) if signed.is_signed() => {
                serializer.serialize_i64(signed.to_i128(bits) as i64)
            }
            Self::Scalar(unsigned, bits) => serializer.serialize_u64(unsigned.to_i128(bits) as u64),
            Self::Vector(ref parts) | Self::Array(ref parts, _) => serializer.collect_seq(parts),
            Self::Struct(ref members) => {
                serializer.collect_map(members.iter().map(|(name, value)| (name, value)))
            }
            Self::Unset => serializer.serialize_none(),
        }
    }
}
