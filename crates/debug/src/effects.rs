//! The loads and stores of a step, with their values.

use std::ops::Range;

use warpscope_engine::{AccessEvent, MarkEvent, Mask, Place};
use warpscope_kernel::{
    self as kernel, AccessKind, Atomic, Class, Function, Mark, MarkedAccess, Shape, SiteId, Storage,
};
use warpscope_memory::AllocationId;
use warpscope_shader::{Layout, ResourceKind};

use crate::Datum;
use crate::target::Target;

/// One invocation's load or store.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    /// Such as `tile[3].x`, or `image[3, 4]`.
    pub element: String,
    pub value: Datum,
    /// It read zero, or stored nothing.
    pub is_out_of_bounds: bool,
}

/// Some bytes of an allocation, or with `None` of shared memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Bytes {
    pub memory: Option<AllocationId>,
    pub range: Range<u32>,
}

impl Bytes {
    pub fn meets(&self, memory: Option<AllocationId>, range: Range<u32>) -> bool {
        self.memory == memory && self.range.start < range.end && range.start < self.range.end
    }
}

/// Where lanes wrote to one memory.
pub(crate) struct Write {
    memory: Option<AllocationId>,
    extents: Vec<Range<u32>>,
    /// Each lane with its address.
    addresses: Vec<(u16, u32)>,
}

impl Write {
    pub fn of(event: &AccessEvent<'_>) -> Option<Self> {
        let lanes = if event.store.is_some() { event.lanes } else { event.wrote };
        let memory = match event.place {
            Place::Shared => None,
            Place::Allocation(allocation) => Some(allocation.id()),
        };
        (!lanes.is_empty()).then(|| Self {
            memory,
            extents: event.extents.to_vec(),
            addresses: lanes.lanes().map(|lane| (lane as u16, event.address(lane))).collect(),
        })
    }

    /// The lanes that wrote any of these bytes, each with its address.
    pub fn meeting<'a>(&'a self, bytes: &'a Bytes) -> impl Iterator<Item = (usize, u32)> {
        let addresses = self.addresses.iter().map(|&(lane, address)| (usize::from(lane), address));
        addresses.filter(move |&(_, at)| {
            self.extents.iter().any(|it| bytes.meets(self.memory, at + it.start..at + it.end))
        })
    }
}

/// One argument of a mark, by lane.
enum Row {
    Uniform(u64),
    Words(Box<[u32]>),
    Doubles(Box<[u64]>),
}

impl Row {
    fn of(event: &MarkEvent<'_>, argument: usize, is_wide: bool) -> Self {
        let lanes = 0..event.lanes.lanes().last().map_or(0, |last| last + 1);
        let bits = lanes.map(|lane| event.argument(argument, lane));
        match is_wide {
            _ if event.is_uniform(argument) => Self::Uniform(event.argument(argument, 0)),
            true => Self::Doubles(bits.collect()),
            false => Self::Words(bits.map(|bits| bits as u32).collect()),
        }
    }

    fn get(&self, lane: usize) -> u64 {
        match self {
            Self::Uniform(bits) => *bits,
            Self::Words(words) => words[lane].into(),
            Self::Doubles(doubles) => doubles[lane],
        }
    }
}

/// What a mark of an access showed.
pub(crate) struct Effect {
    mark: SiteId,
    pub lanes: Mask,
    outside: Mask,
    /// The lanes that store a NaN.
    pub nan: Mask,
    pub writes: Vec<Write>,
    /// The arguments. A private variable's values are left out, since the state has them.
    rows: Vec<Row>,
}

/// The lanes for which a mark shows a NaN being stored.
pub(crate) fn nan_lanes(function: &Function, event: &MarkEvent<'_>, marked: &MarkedAccess) -> Mask {
    let first = function.site(marked.site).access().map_or(0, kernel::Access::first_data);
    let floats = (first..).zip(&marked.scalars).filter(|(_, it)| marked.writes && it.is_float());
    floats.fold(Mask::NONE, |all, (argument, scalar)| {
        let is_nan = |&lane: &usize| scalar.to_f64(event.argument(argument, lane)).is_nan();
        all | event.lanes.lanes().filter(is_nan).collect()
    })
}

impl Effect {
    pub fn new(
        function: &Function,
        event: &MarkEvent<'_>,
        marked: &MarkedAccess,
        writes: Vec<Write>,
        outside: Option<Mask>,
    ) -> Self {
        let access = function.site(marked.site).access().expect("the mark is of an access");
        let values = marked.scalars.iter().filter(|_| access.class != Class::Private);
        let widths =
            (0..access.first_data()).map(|_| false).chain(values.map(|it| it.bytes() == 8));
        Self {
            mark: event.site,
            lanes: *event.lanes,
            outside: outside.unwrap_or(Mask::NONE),
            nan: nan_lanes(function, event, marked),
            writes,
            rows: widths.enumerate().map(|(at, is_wide)| Row::of(event, at, is_wide)).collect(),
        }
    }

    pub fn bytes(&self) -> usize {
        let row = |row: &Row| match row {
            Row::Uniform(_) => 0,
            Row::Words(words) => size_of_val(&**words),
            Row::Doubles(doubles) => size_of_val(&**doubles),
        };
        let writes = self.writes.iter().map(|write| size_of_val(&*write.addresses));
        let rows = self.rows.iter().map(|it| size_of::<Row>() + row(it));
        size_of::<Self>() + writes.chain(rows).sum::<usize>()
    }

    pub fn described<'a>(&'a self, target: &'a Target) -> Described<'a> {
        let function = target.function();
        let Some(Mark::Access(marked)) = function.site(self.mark).mark() else {
            unreachable!("an effect is made of the mark of an access")
        };
        let access = function.site(marked.site).access().expect("the mark is of an access");
        Described { effect: self, target, marked, access }
    }
}

/// An effect, with what the kernel knows of its access.
pub(crate) struct Described<'a> {
    effect: &'a Effect,
    target: &'a Target,
    pub marked: &'a MarkedAccess,
    pub access: &'a kernel::Access,
}

impl Described<'_> {
    /// The array indices, the outermost first, or the texel's coordinates.
    pub fn indices(&self, lane: usize) -> Vec<i32> {
        let count = self.access.memory().map_or_else(|| self.axes(), |shape| shape.indices.len());
        // A sampling's first operand chooses the sampler.
        let first = 1 + usize::from(matches!(self.access.shape, Shape::Sample(_)));
        self.effect.rows[first..][..count].iter().map(|row| row.get(lane) as i32).collect()
    }

    fn variable(&self) -> Option<&kernel::Variable> {
        let kernel::Target::Variable(id) = self.access.target else { return None };
        Some(self.target.function().variable(id))
    }

    fn axes(&self) -> usize {
        let Some(&Storage::Resource(id)) = self.variable().map(|it| &it.storage) else { return 3 };
        match self.target.compiled.shader.reflection.resources[id.0 as usize].kind {
            ResourceKind::StorageImage(image)
            | ResourceKind::Texture(image)
            | ResourceKind::CombinedSampler(image) => {
                let is_cube = image.dimension == warpscope_memory::Dimension::Cube;
                image.dimension.axes() + usize::from(image.arrayed || is_cube)
            }
            _ => 3,
        }
    }

    pub fn element(&self, lane: usize) -> String {
        let indices = self.indices(lane).into_iter();
        let name = self.variable().map_or("", |variable| &variable.name);
        match &self.access.shape {
            Shape::Memory(shape) => {
                indices.fold(shape.path.clone(), |path, at| path.replacen("{}", &at.to_string(), 1))
            }
            Shape::Texel => format!("{name}[{}]", joined(indices)),
            Shape::Sample(_) => {
                format!("{name} at ({})", joined(indices.map(|it| f32::from_bits(it as u32))))
            }
        }
    }

    /// Whether this is the store of a compare-and-swap that found another value, and so made none.
    pub fn is_declined(&self, lane: usize) -> bool {
        let mut addresses = self.effect.writes.iter().flat_map(|write| &write.addresses);
        self.marked.writes
            && matches!(self.access.kind, AccessKind::Atomic(Atomic::CompareExchange))
            && !self.effect.outside.contains(lane)
            && addresses.all(|&(own, _)| usize::from(own) != lane)
    }

    /// Of memory that is not private.
    pub fn access(&self, lane: usize) -> Access {
        let value = Datum::of_scalars(&self.marked.layout, self.values(lane));
        let is_out_of_bounds = self.effect.outside.contains(lane);
        Access { element: self.element(lane), value, is_out_of_bounds }
    }

    fn values(&self, lane: usize) -> impl Iterator<Item = u64> {
        self.effect.rows[self.access.first_data()..].iter().map(move |row| row.get(lane))
    }

    /// What a store at `address` gives the element in these bytes, if it gives all of it.
    pub fn part(
        &self,
        lane: usize,
        address: u32,
        (bytes, layout): (&Bytes, &Layout),
    ) -> Option<Datum> {
        let mut count = 0;
        layout.for_each_scalar(layout.size(), &mut |_, _| count += 1);
        let Some(shape) = self.access.memory() else {
            return (count <= 4).then(|| Datum::of_scalars(layout, self.values(lane)));
        };
        let parts = shape.parts.iter().zip(self.values(lane));
        let inside = parts.filter(|(part, _)| bytes.range.contains(&(address + part.offset)));
        let values: Vec<_> = inside.map(|(_, bits)| bits).collect();
        (values.len() == count).then(|| Datum::of_scalars(layout, values.into_iter()))
    }
}

fn joined(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
