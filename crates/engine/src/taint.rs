//! What is undefined of one value: which lanes, which of their bits, and why.
//!
//! Nearly always the lanes are wholly undefined and for one reason, and then a taint is only a mask
//! and an origin. Anything finer is allocated when it arises.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use warpscope_kernel::{MAX_LANES, SiteId, Type};

use crate::{Mask, Undefined};

/// The origins that one value remembers. The lanes of any more count under the last.
const MOST_ORIGINS: usize = 32;

type Origins = SmallVec<[(Undefined, Mask); 4]>;
type Bits = [u64; MAX_LANES as usize];

#[derive(Clone)]
pub(crate) struct Taint {
    /// The lanes with any undefined bit. The other fields mean nothing for the rest.
    lanes: Mask,
    origin: Undefined,
    /// Stands for `origin` where there are several. A lane may have more than one.
    origins: Option<Arc<Origins>>,
    /// By lane: its undefined bits. `None` if those are all of them.
    bits: Option<Arc<Bits>>,
}

impl Taint {
    pub const NONE: Self = Self::whole(Mask::NONE, Undefined::Unnamed);
    /// Memory that nothing has written. A load gives it a name.
    pub const UNSET: Self = Self::whole(Mask::ALL, Undefined::Unnamed);

    /// Lanes that are undefined in every bit.
    #[inline]
    pub const fn whole(lanes: Mask, origin: Undefined) -> Self {
        Self { lanes, origin, origins: None, bits: None }
    }

    #[inline(always)]
    pub fn lanes(&self) -> Mask {
        self.lanes
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.lanes = Mask::NONE;
    }

    /// Whether some lane may have both defined and undefined bits.
    #[inline]
    pub fn is_partial(&self) -> bool {
        self.bits.is_some() && !self.is_empty()
    }

    /// A lane's undefined bits, which may go past the width of its type.
    #[inline]
    pub fn bits(&self, lane: usize) -> u64 {
        match &self.bits {
            _ if !self.lanes.contains(lane) => 0,
            Some(bits) => bits[lane],
            None => !0,
        }
    }

    /// Each origin, with the lanes that it reaches.
    pub fn origins(&self) -> impl Iterator<Item = (Undefined, Mask)> {
        let only = self.origins.is_none().then_some((self.origin, Mask::ALL));
        let all = self.origins.iter().flat_map(|list| list.iter().copied()).chain(only);
        all.map(|(origin, lanes)| (origin, lanes & self.lanes)).filter(|it| !it.1.is_empty())
    }

    /// For memory that has room for one origin. An overrun is reported anyway, so it comes last.
    pub fn origin_of(&self, lane: usize) -> Option<Undefined> {
        let own = self.origins().filter(|(_, lanes)| lanes.contains(lane)).map(|it| it.0);
        own.min_by_key(|origin| matches!(origin, Undefined::Overrun(_)))
    }

    #[inline]
    pub fn within(&self, lanes: Mask) -> Self {
        let lanes = self.lanes & lanes;
        if lanes.is_empty() { Self::NONE } else { Self { lanes, ..self.clone() } }
    }

    /// What is undefined in either.
    #[inline]
    pub fn or(self, other: &Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (_, true) => self,
            (true, _) => other.clone(),
            _ => self.merged(other),
        }
    }

    fn merged(&self, other: &Self) -> Self {
        let mut merged = Self::whole(self.lanes | other.lanes, self.origin);
        if self.origins.is_some() || other.origins.is_some() || self.origin != other.origin {
            merged.set_origins(self.origins().chain(other.origins()));
        }
        match self.bits.is_some() || other.bits.is_some() {
            true => merged.with_bits(Type::Double, |lane| self.bits(lane) | other.bits(lane)),
            false => merged,
        }
    }

    fn set_origins(&mut self, origins: impl Iterator<Item = (Undefined, Mask)>) {
        let mut list = Origins::new();
        origins.for_each(|(origin, lanes)| add_origin(&mut list, origin, lanes));
        self.origin = list.first().map_or(Undefined::Unnamed, |first| first.0);
        self.origins = (list.len() > 1).then(|| list.into());
    }

    /// With each origin, and the lanes that it reaches, as `change` has them. It may add no lane.
    pub fn retold(&self, change: impl Fn(Undefined, Mask) -> (Undefined, Mask)) -> Self {
        if self.origins.is_none() {
            let (origin, lanes) = change(self.origin, self.lanes);
            return Self { origin, lanes, ..self.clone() };
        }
        let changed = self.origins().map(|(origin, lanes)| change(origin, lanes));
        let changed: Origins = changed.filter(|(_, lanes)| !lanes.is_empty()).collect();
        let lanes = changed.iter().fold(Mask::NONE, |all, (_, lanes)| all | *lanes);
        let mut retold = Self { lanes, ..self.clone() };
        retold.set_origins(changed.into_iter());
        retold
    }

    /// Takes `lanes` from `new`.
    #[inline]
    pub fn overwrite(&mut self, new: &Self, lanes: Mask) {
        self.lanes &= !lanes;
        if !(new.lanes & lanes).is_empty() {
            *self = new.within(lanes).or(self);
        }
    }

    /// The same lanes and origins, undefined in every bit.
    #[inline]
    pub fn widened(self) -> Self {
        Self { bits: None, ..self }
    }

    /// The same origins, with these undefined bits in each lane. A lane with none is left out.
    pub fn with_bits(self, ty: Type, mut bits_of: impl FnMut(usize) -> u64) -> Self {
        let (mut lanes, mut all, mut is_partial) = (self.lanes, [!0; MAX_LANES as usize], false);
        for lane in self.lanes.lanes() {
            let bits = bits_of(lane) & ty.mask();
            if bits == 0 {
                lanes.remove(lane);
            } else if bits != ty.mask() {
                (all[lane], is_partial) = (bits, true);
            }
        }
        Self { lanes, bits: is_partial.then(|| Arc::new(all)), ..self }
    }

    /// The first lane's taint in all lanes, as a uniform register has it.
    pub fn broadcast(&self) -> Self {
        let Some(first) = self.lanes.first() else { return Self::NONE };
        let mut all = Self::whole(Mask::ALL, self.origin);
        if self.origins.is_some() {
            all.set_origins(self.origins().map(|(origin, _)| (origin, Mask::ALL)));
        }
        all.bits = self.bits.as_ref().map(|bits| Arc::new([bits[first]; MAX_LANES as usize]));
        all
    }

    /// As a load at `site` finds it.
    #[inline]
    pub fn loaded_at(mut self, site: SiteId) -> Self {
        let named = |origin| match origin {
            Undefined::Unnamed => Undefined::Unset(site),
            named => named,
        };
        self.origin = named(self.origin);
        if self.origins.is_some() {
            let renamed: Vec<_> = self.origins().map(|(it, lanes)| (named(it), lanes)).collect();
            self.set_origins(renamed.into_iter());
        }
        self
    }

    /// Makes some bits of a lane undefined, which had none. For building a taint lane by lane.
    pub fn insert(&mut self, lane: usize, bits: u64, origin: Undefined) {
        if self.is_empty() {
            *self = Self::whole(Mask::NONE, origin);
        } else if self.origins.is_some() || self.origin != origin {
            let list =
                self.origins.get_or_insert_with(|| Arc::new(smallvec![(self.origin, Mask::ALL)]));
            let list = Arc::make_mut(list);
            list.iter_mut().for_each(|(_, lanes)| lanes.remove(lane));
            add_origin(list, origin, Mask::from_iter([lane]));
        }
        self.lanes.insert(lane);
        if bits != !0 || self.bits.is_some() {
            let all = self.bits.get_or_insert_with(|| Arc::new([!0; MAX_LANES as usize]));
            Arc::make_mut(all)[lane] = bits;
        }
    }

    /// Gives a lane the taint of a lane of another value.
    #[inline]
    pub fn copy_lane(&mut self, lane: usize, from: &Self, from_lane: usize) {
        self.lanes.remove(lane);
        if from.lanes.contains(from_lane)
            && let Some(origin) = from.origin_of(from_lane)
        {
            self.insert(lane, from.bits(from_lane), origin);
        }
    }
}

fn add_origin(list: &mut Origins, origin: Undefined, lanes: Mask) {
    let known = list.iter().position(|(known, _)| *known == origin);
    match known.or((list.len() == MOST_ORIGINS).then_some(MOST_ORIGINS - 1)) {
        Some(position) => list[position].1 |= lanes,
        None => list.push((origin, lanes)),
    }
}
