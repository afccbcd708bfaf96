//! Data that seem to be packed for another layout than the shader's.
//!
//! Nothing says how the host laid its data out, so this goes by evidence: the size of the bound range,
//! and what lies in the bytes that the shader takes for padding.

use std::ops::Range;
use std::sync::{Arc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_commands::Dispatch;
use warpscope_findings::Finding;
use warpscope_memory::{AllocationId, BufferRange, Descriptor};
use warpscope_shader::{Layout, Member, ResourceKind, Shader};

use crate::{describe, reach};

/// How many elements are looked at, and the most bytes that one may have.
const SAMPLE: u64 = 96;
const MOST_ELEMENT_BYTES: u64 = 4096;
/// Past this many shaders and buffers, it forgets which it has looked at.
const MOST_SEEN: usize = 4096;
/// The alignment of a vector of three or four words.
const VECTOR_BYTES: u64 = 16;

#[derive(Default)]
pub struct LayoutCheck {
    /// By the shader's address, which the weak handle keeps from being reused, and the resource.
    seen: FxHashMap<(usize, usize, AllocationId), Weak<Shader>>,
    /// The buffers that a shader may have written, or whose stride is known. Only their sizes count.
    trusted: FxHashSet<AllocationId>,
}

/// The layout that a buffer's data seem to have.
pub struct Misfit {
    pub layout: Layout,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// The size fits only the packed layout.
    Size,
    /// The size fits both, and the shader's padding holds values like the others.
    Padding,
    /// The same word follows each of the shader's elements.
    Filler,
}

impl LayoutCheck {
    pub fn trust(&mut self, buffers: &[AllocationId]) {
        self.trusted.extend(buffers);
    }

    /// Before the dispatch runs. Each buffer is looked at the first time that a shader binds it.
    pub fn check(&mut self, dispatch: &Dispatch) -> Vec<Finding> {
        if self.seen.len().max(self.trusted.len()) >= MOST_SEEN {
            self.seen.clear();
            self.trusted.clear();
        }
        let (shader, mut findings) = (&dispatch.shader, Vec::new());
        let resources = shader.reflection.resources.iter().zip(&dispatch.bindings).enumerate();
        for (index, (resource, descriptors)) in resources.filter(|(_, (it, _))| it.used) {
            if let ResourceKind::StorageBuffer(layout) | ResourceKind::UniformBuffer(layout) =
                &resource.kind
                && let Some(Descriptor::Buffer(range)) = descriptors.first()
                && let key = (Arc::as_ptr(shader).addr(), index, range.allocation.id())
                && self.seen.insert(key, Arc::downgrade(shader)).is_none()
                && let Some(misfit) = misfit(layout, range)
                && (misfit.evidence == Evidence::Size || !self.trusted.contains(&key.2))
            {
                findings
                    .push(describe::layout::misfit(shader, resource, layout, range.len, &misfit));
            }
        }
        let written = reach::declared(dispatch).filter(|bound| bound.writable);
        self.trusted.extend(written.map(|bound| bound.range.allocation.id()));
        findings
    }
}

fn misfit(layout: &Layout, range: &BufferRange) -> Option<Misfit> {
    let (packed, len) = (packed(layout).0, u64::from(range.len));
    let (Some(own), Some(other)) = (layout.runtime_array(), packed.runtime_array()) else {
        let is_packed = len == packed.size() && len < end_of_values(layout);
        return is_packed.then_some(Misfit { layout: packed, evidence: Evidence::Size });
    };
    let (stride, packed_stride) = (u64::from(own.stride), u64::from(other.stride));
    if stride > MOST_ELEMENT_BYTES || packed_stride == 0 || stride % 4 != 0 {
        return None;
    }
    let divides = |offset, stride| len > offset && (len - offset).is_multiple_of(stride);
    let sample = |stride: u64| {
        let bytes = len.checked_sub(own.offset)?.min(SAMPLE * stride);
        Some(Words::read(&range.slice(own.offset, bytes)?))
    };
    if stride == packed_stride && own.offset == other.offset {
        let wider = stride.next_multiple_of(VECTOR_BYTES);
        let has_filler = stride > VECTOR_BYTES / 2
            && wider > stride
            && divides(own.offset, wider)
            && sample(wider)?.has_filler(stride / 4..wider / 4, wider / 4);
        let layout = has_filler.then(|| with_stride(layout, wider as u32))?;
        return Some(Misfit { layout, evidence: Evidence::Filler });
    }
    let words = divides(other.offset, packed_stride).then(|| sample(stride))??;
    let padding = padding_words(own.element, stride);
    // The last element needs no padding after it.
    let fits = divides(own.offset, stride) || divides(own.offset + own.element.size(), stride);
    let evidence = if fits { Evidence::Padding } else { Evidence::Size };
    let is_misfit = if padding.is_empty() {
        let gap = range.slice(other.offset, own.offset.checked_sub(other.offset)?)?;
        !fits && gap.to_vec().iter().any(|&byte| byte != 0)
    } else {
        let [stride, packed_stride] = [stride / 4, packed_stride / 4];
        let is_member = || {
            words.keeps_stride(&padding, stride, packed_stride)
                || words.stands_out(&padding, stride, packed_stride)
        };
        words.is_filled(&padding, stride) && !(fits && is_member())
    };
    is_misfit.then_some(Misfit { layout: packed, evidence })
}

/// The type as C lays it out, with each vector as an array of its components, and its alignment.
fn packed(layout: &Layout) -> (Layout, u32) {
    let size = |layout: &Layout, alignment: u32| {
        u32::try_from(layout.size().next_multiple_of(alignment.into())).unwrap_or(u32::MAX)
    };
    match *layout {
        Layout::Scalar(scalar) | Layout::Vector { scalar, .. } => (layout.clone(), scalar.bytes()),
        Layout::Matrix { scalar, columns, rows, row_major, .. } => {
            let stride = scalar.bytes() * if row_major { columns } else { rows };
            (Layout::Matrix { scalar, columns, rows, stride, row_major }, scalar.bytes())
        }
        Layout::Array { ref element, count, .. } => {
            let (element, alignment) = packed(element);
            let stride = size(&element, alignment);
            (Layout::Array { element: element.into(), count, stride }, alignment)
        }
        Layout::Struct(ref members) => {
            let (mut end, mut widest) = (0u32, 1);
            let place = |member: &Member| {
                let (layout, alignment) = packed(&member.layout);
                let offset = end.checked_next_multiple_of(alignment).unwrap_or(end);
                (end, widest) =
                    (offset.saturating_add(size(&layout, alignment)), widest.max(alignment));
                Member { name: member.name.clone(), offset, layout }
            };
            (Layout::Struct(members.iter().map(place).collect()), widest)
        }
    }
}

/// The same type, with another stride for its array of run-time size.
fn with_stride(layout: &Layout, stride: u32) -> Layout {
    let mut layout = layout.clone();
    let mut last = &mut layout;
    while let Layout::Struct(members) = last {
        last = &mut members.last_mut().expect("it ends in an array").layout;
    }
    if let Layout::Array { stride: own, .. } = last {
        *own = stride;
    }
    layout
}

/// Where the last scalar of a type of fixed size ends.
fn end_of_values(layout: &Layout) -> u64 {
    match layout {
        Layout::Array { element, count, stride } => {
            u64::from(count.unwrap_or(1).saturating_sub(1)) * u64::from(*stride)
                + end_of_values(element)
        }
        Layout::Struct(members) => {
            let ends = members.iter().map(|it| u64::from(it.offset) + end_of_values(&it.layout));
            ends.max().unwrap_or(0)
        }
        _ => layout.size(),
    }
}

/// The words of an element that hold no part of any scalar.
fn padding_words(element: &Layout, stride: u64) -> Vec<u64> {
    let mut padding: Vec<_> = (0..stride / 4).collect();
    element.for_each_scalar(stride, &mut |offset, scalar| {
        padding.retain(|word| {
            4 * word + 4 <= offset || offset + u64::from(scalar.bytes()) <= 4 * word
        });
    });
    padding
}

/// The start of an array. Strides and columns count in words.
struct Words(Vec<u32>);

impl Words {
    fn read(range: &BufferRange) -> Self {
        Self(range.to_vec().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
    }

    /// The positions of these words of each element.
    fn positions(&self, columns: &[u64], stride: u64) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(move |&at| columns.contains(&(at as u64 % stride)))
    }

    /// Whether the padding is not zero at least half as often as all the words are.
    fn is_filled(&self, padding: &[u64], stride: u64) -> bool {
        let (all, filled) = (self.0.len(), self.0.iter().filter(|&&word| word != 0).count());
        let own = self.positions(padding, stride).count();
        let own_filled = self.positions(padding, stride).filter(|&at| self.0[at] != 0).count();
        own_filled > 0 && 2 * own_filled * all >= filled * own
    }

    /// Whether a word of padding is much more like the word that is one `stride` on than like the
    /// one `other` on. Then it is a member that the shader leaves out, such as a position's `w`.
    fn keeps_stride(&self, padding: &[u64], stride: u64, other: u64) -> bool {
        let magnitude = |at: usize| self.0[at] & !(1 << 31);
        let distance = |step: u64| -> u64 {
            let starts = self.positions(padding, stride);
            let starts = starts.filter(|at| at + (stride as usize) < self.0.len());
            starts.map(|at| u64::from(magnitude(at).abs_diff(magnitude(at + step as usize)))).sum()
        };
        2 * distance(stride) <= distance(other)
    }

    /// Whether the padding differs in kind from the words that would be the same members if elements
    /// had the `other` stride: by over three standard errors in how many are zero, negative or small.
    fn stands_out(&self, padding: &[u64], stride: u64, other: u64) -> bool {
        let own: Vec<_> = self.positions(padding, stride).collect();
        let columns: Vec<_> = own.iter().map(|&at| at as u64 % other).collect();
        let mut peers: Vec<_> = self.positions(&columns, other).collect();
        peers.retain(|at| own.binary_search(at).is_err());
        let mut magnitudes: Vec<_> = self.0.iter().map(|word| word << 1).collect();
        magnitudes.sort_unstable();
        let median = magnitudes.get(magnitudes.len() / 2).copied().unwrap_or(0);
        let kinds: [&dyn Fn(u32) -> bool; 3] =
            [&|it| it == 0, &|it| it >> 31 == 1, &|it| it << 1 < median];
        kinds.into_iter().any(|is_of_kind| {
            let count =
                |all: &[usize]| all.iter().filter(|&&at| is_of_kind(self.0[at])).count() as f64;
            let ([a, b], [m, n]) =
                ([count(&own), count(&peers)], [own.len() as f64, peers.len() as f64]);
            let share = (a + b) / (m + n);
            (a / m - b / n).abs() > 3.0 * (share * (1.0 - share) * (1.0 / m + 1.0 / n)).sqrt()
        })
    }

    /// Whether these words are the same in many elements, while each of the other words varies.
    fn has_filler(&self, filler: Range<u64>, stride: u64) -> bool {
        let elements = self.0.len() as u64 / stride;
        let changes = |column: u64| {
            let word = |element: u64| self.0[(element * stride + column) as usize];
            (1..elements).filter(|&element| word(element) != word(element - 1)).count() as u64
        };
        elements >= 8
            && (0..stride).all(|column| match filler.contains(&column) {
                true => changes(column) == 0,
                false => 2 * changes(column) > elements,
            })
    }
}

#[cfg(test)]
mod tests {
    use warpscope_memory::Allocation;
    use warpscope_shader::Scalar;

    use super::*;

    const VEC3: Layout = Layout::Vector { scalar: Scalar::F32, count: 3 };

    fn array(element: Layout, count: Option<u32>, stride: u32) -> Layout {
        Layout::Array { element: element.into(), count, stride }
    }

    /// `count` random points, each followed by `w` if that gives a value.
    fn judge(layout: &Layout, count: u32, w: impl Fn(f32) -> Option<f32>) -> Option<Evidence> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut point = || [(); 4].map(|()| 2.0 * random.f32() - 1.0);
        let points = (0..count).map(|_| point());
        let floats = points.flat_map(|[x, y, z, extra]| [x, y, z].into_iter().chain(w(extra)));
        let bytes: Vec<_> = floats.flat_map(f32::to_le_bytes).collect();
        let range = BufferRange::whole(Allocation::from_bytes("points", &bytes).unwrap().into());
        misfit(layout, &range).map(|misfit| misfit.evidence)
    }

    #[test]
    fn packed_vectors_are_told_from_padded_ones() {
        let layout = array(VEC3, None, 16);
        assert_eq!(judge(&layout, 102, |_| None), Some(Evidence::Size));
        assert_eq!(judge(&layout, 100, |_| None), Some(Evidence::Padding));
        assert_eq!(judge(&layout, 99, |_| Some(0.0)), None);
        assert_eq!(judge(&layout, 99, |_| Some(1.0)), None);
        assert_eq!(judge(&layout, 99, |mass| Some(50.0 + 40.0 * mass)), None);
        assert_eq!(judge(&layout, 99, |life| Some(life.abs())), None);
        assert_eq!(judge(&layout, 99, |flag| Some(f32::from(flag > -0.5))), None);
    }

    #[test]
    fn padded_vectors_are_told_from_packed_ones() {
        let layout = array(VEC3, None, 12);
        assert_eq!(judge(&layout, 99, |_| Some(1.0)), Some(Evidence::Filler));
        assert_eq!(judge(&layout, 100, |_| None), None);
    }

    #[test]
    fn an_array_can_start_too_early() {
        let member = |name: &str, offset, layout| Member { name: name.into(), offset, layout };
        let vectors = array(Layout::Vector { scalar: Scalar::F32, count: 4 }, None, 16);
        let layout = Layout::Struct(vec![
            member("n", 0, Layout::Scalar(Scalar::U32)),
            member("a", 16, vectors),
        ]);
        assert_eq!(judge(&layout, 7, |_| None), Some(Evidence::Size));
        assert_eq!(judge(&layout, 8, |_| None), None);
    }

    #[test]
    fn a_type_of_fixed_size_goes_by_its_size() {
        let floats = array(Layout::Scalar(Scalar::F32), Some(12), 16);
        assert_eq!(judge(&floats, 4, |_| None), Some(Evidence::Size));
        assert_eq!(judge(&floats, 12, |_| Some(0.0)), None);
        assert_eq!(judge(&array(VEC3, Some(1), 16), 1, |_| None), None);
    }
}
