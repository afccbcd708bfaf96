//! Loads, stores and atomics: which memory the lanes reach, and then how.

mod atomic;
mod combining;
mod definedness;
mod fast;
mod image;
mod locate;
mod plain;
mod private;
mod texel;

use std::ops::Range;

pub(crate) use combining::{Sums, only_added_to};
use locate::{LaneAddresses, Region};
use warpscope_kernel::{AccessKind, Class, Storage, Target, VariableId};
use warpscope_lanes::Active;
use warpscope_memory::{Addressable, Allocation, Descriptor};

use crate::code::{AccessPlan, Address, Piece, Term};
use crate::execute::Executor;
use crate::taint::Taint;
use crate::{Bound, Mask, Overrun, Undefined, ValueUse};

/// What one address holds.
#[derive(Clone, Copy)]
struct Element<'p> {
    pieces: &'p [Piece],
    extents: &'p [Range<u32>],
}

/// How far a pointer leads into its memory, and the access's address with that added.
struct Pointer {
    term: Term,
    address: Address,
}

impl Executor<'_, '_> {
    #[inline(always)]
    pub fn access(&mut self, plan: &AccessPlan, active: &Active) {
        if let Some(fast) = &plan.fast
            && !self.batch.taints.is_active()
            && self.thread.watch.is_none()
            && self.access_fast(plan, fast, active)
        {
            return;
        }
        self.thread.code.simd.within(
            #[inline(always)]
            || self.access_any(plan, active),
        );
    }

    #[inline(always)]
    fn access_any(&mut self, plan: &AccessPlan, active: &Active) {
        if self.batch.taints.is_active() {
            self.check_operands(plan, &active.lanes);
        }
        match plan.target {
            Target::Variable(variable) if plan.selector().is_uniform() => {
                let element = self.batch.registers.word(plan.selector(), 0);
                self.access_variable(plan, variable, element, None, active, true);
            }
            _ => self.access_scattered(plan, active),
        }
        if self.thread.watch.is_some() {
            self.after_watched_access(plan);
        }
    }

    fn check_operands(&mut self, plan: &AccessPlan, lanes: &Mask) {
        let word = plan.operands.word;
        self.require_defined(plan.address_operands(), word, ValueUse::Address, lanes);
        if plan.kind.is_atomic() {
            self.require_defined(plan.data(), word, ValueUse::Atomic, lanes);
        } else if !plan.is_texel && !matches!(plan.class, Class::Private | Class::Shared) {
            self.require_defined(&plan.payload, word, ValueUse::Result, lanes);
        }
        plan.results().for_each(|result| self.batch.taints.clear(result));
    }

    /// Takes the lanes in groups that reach the same memory.
    #[inline(never)]
    fn access_scattered(&mut self, plan: &AccessPlan, active: &Active) {
        let mut left = active.lanes;
        while let Some(first) = left.first() {
            let selector = self.batch.registers.get(plan.selector(), first);
            let lanes = match plan.target {
                Target::Variable(variable) => {
                    let lanes = self.batch.registers.like_first(plan.selector(), &left).0;
                    self.access_variable(
                        plan,
                        variable,
                        selector as u32,
                        None,
                        &lanes.into(),
                        lanes == active.lanes,
                    );
                    lanes
                }
                Target::Pointer => self.access_pointer(plan, selector, &left, &active.lanes),
                Target::Address => self.access_address(plan, selector, &left, &active.lanes),
            };
            left &= !lanes;
        }
    }

    /// The lanes whose pointer lies in `reach`, and a term for how far past its start each points.
    fn pointers_in(
        &mut self,
        plan: &AccessPlan,
        reach: Range<u64>,
        left: &Mask,
    ) -> (Mask, Pointer) {
        let (registers, slot) = (&mut self.batch.registers, self.thread.code.scratch.offset);
        let (mut lanes, mut low_bits) = (Mask::NONE, 4);
        for lane in left.lanes() {
            let pointer = registers.get(plan.selector(), lane);
            if reach.contains(&pointer) {
                lanes.insert(lane);
                low_bits |= (pointer - reach.start) as u32;
                registers.set(slot, lane, pointer - reach.start);
            }
        }
        let shift = low_bits.trailing_zeros();
        registers.words_mut(slot).iter_mut().for_each(|offset| *offset >>= shift);
        let term = Term { slot, bound: None, stride: 1 << shift };
        (lanes, Pointer { term, address: plan.address.clone().with(term) })
    }

    fn access_pointer(&mut self, plan: &AccessPlan, pointer: u64, left: &Mask, all: &Mask) -> Mask {
        let variables = self.thread.kernel.function.variables.len();
        let variable = ((pointer >> 48) as u32).wrapping_sub(1);
        if variable as usize >= variables {
            return self.stray_pointer(plan, left);
        }
        let start = pointer >> 32 << 32;
        let (lanes, offset) = self.pointers_in(plan, start..start.saturating_add(1 << 32), left);
        let (element, alone) = ((pointer >> 32) as u32 & 0xffff, lanes == *all);
        self.access_variable(
            plan,
            VariableId(variable),
            element,
            Some(&offset),
            &lanes.into(),
            alone,
        );
        lanes
    }

    fn access_address(&mut self, plan: &AccessPlan, address: u64, left: &Mask, all: &Mask) -> Mask {
        let Some(buffer) = Addressable::find(self.thread.launch.addressable, address) else {
            return self.stray_pointer(plan, left);
        };
        let (range, end) = (&buffer.range, buffer.end().max(address.saturating_add(1)));
        let (lanes, offset) = self.pointers_in(plan, buffer.address..end, left);
        self.access_memory(plan, Region::of(range), Some(&offset), &lanes.into(), lanes == *all);
        lanes
    }

    #[cold]
    fn stray_pointer(&mut self, plan: &AccessPlan, left: &Mask) -> Mask {
        let (lanes, pointer) = self.batch.registers.like_first(plan.selector(), left);
        self.overrun(plan, lanes, Bound::Pointer(pointer));
        lanes
    }

    /// `alone` says that no other lanes take part, so that their results may be overwritten.
    #[inline(always)]
    fn access_variable(
        &mut self,
        plan: &AccessPlan,
        variable: VariableId,
        element: u32,
        pointer: Option<&Pointer>,
        active: &Active,
        alone: bool,
    ) {
        let shared = self.shared.bytes;
        let region = match &self.thread.kernel.function.variable(variable).storage {
            Storage::Shared { bytes, .. } => Region {
                allocation: shared,
                start: bytes.start,
                len: bytes.end - bytes.start,
                shared: Some(variable),
            },
            Storage::Resource(_) => {
                let descriptors = self.thread.descriptors(variable);
                let descriptor = descriptors.get(element as usize);
                let is_image = plan.is_texel || plan.sampling.is_some();
                match (descriptor, descriptor.and_then(Descriptor::image)) {
                    (Some(Descriptor::Buffer(range)), _) if !is_image => Region::of(range),
                    (_, Some(view)) if is_image => {
                        return self.access_image(plan, view, element, active, alone);
                    }
                    _ => {
                        let bound = Bound::Descriptor { element, bound: descriptors.len() as u32 };
                        return self.overrun(plan, active.lanes, bound);
                    }
                }
            }
            &Storage::Private { bytes } => {
                return self.access_private(plan, variable, bytes, pointer, active);
            }
            Storage::Table(_) => {
                let table = self.thread.code.tables[variable.index()].as_ref();
                let Some(table) = table.filter(|_| !plan.kind.may_write()) else {
                    return self.overrun(plan, active.lanes, Bound::Pointer(0));
                };
                Region::of(table)
            }
        };
        self.access_memory(plan, region, pointer, active, alone);
    }

    #[inline(always)]
    fn access_memory(
        &mut self,
        plan: &AccessPlan,
        region: Region<'_>,
        pointer: Option<&Pointer>,
        active: &Active,
        alone: bool,
    ) {
        let (mut inside, mut addresses) = (None, LaneAddresses::new(active, alone));
        let found = self.locate(
            &mut addresses,
            pointer.map_or(&plan.address, |p| &p.address),
            region.len,
            &mut inside,
        );
        if found {
            addresses.base += region.start;
            let element = Element { pieces: &plan.pieces, extents: &plan.extents };
            self.transfer(plan, element, &region, &addresses);
        }
        if !found || inside.is_some() {
            let is_bound = region.shared.is_none() && plan.class != Class::Private;
            let allocation = is_bound.then_some(region.allocation);
            self.overrun_memory(
                plan,
                pointer,
                region.len,
                allocation,
                active.lanes & !inside.unwrap_or_default().lanes,
            );
        }
    }

    #[inline(always)]
    fn transfer(
        &mut self,
        plan: &AccessPlan,
        element: Element<'_>,
        region: &Region<'_>,
        addresses: &LaneAddresses,
    ) {
        if self.thread.interests.undefined_values {
            self.follow_definedness(plan, element, region, addresses);
        }
        match plan.kind {
            AccessKind::Load => self.load(plan, element, region, addresses),
            AccessKind::Store => self.store(plan, element, region, addresses),
            AccessKind::Atomic(atomic) => self.atomic(plan, atomic, element, region, addresses),
        }
    }

    #[cold]
    fn overrun_memory(
        &mut self,
        plan: &AccessPlan,
        pointer: Option<&Pointer>,
        bytes: u32,
        allocation: Option<&Allocation>,
        lanes: Mask,
    ) {
        let first = lanes.first().expect("some lane is out of bounds");
        let index = |term: &Term| self.batch.registers.word(term.slot, first);
        let past = plan.terms.iter().enumerate().find_map(|(position, term)| {
            let length = term.bound.filter(|&length| index(term) >= length)?;
            Some(Bound::Index { position, length })
        });
        let offset = (plan.terms.iter().chain(pointer.map(|pointer| &pointer.term)))
            .map(|term| u64::from(index(term)) * u64::from(term.stride))
            .fold(plan.offset.into(), u64::saturating_add);
        self.overrun(plan, lanes, past.unwrap_or(Bound::End { offset, bytes, allocation }));
    }

    /// Reports lanes that reach nothing, and gives them zeros.
    #[cold]
    fn overrun(&mut self, plan: &AccessPlan, lanes: Mask, bound: Bound<'_>) {
        let first = lanes.first().expect("some lane is out of bounds");
        let (identity, registers) = (&self.batch.identity, &self.batch.registers);
        self.thread.tell(|observer| {
            let indices = plan.coordinates().iter().map(|&slot| registers.word(slot, first));
            let indices: smallvec::SmallVec<[u32; 4]> = indices.collect();
            observer
                .overrun(identity, &Overrun { site: plan.site, lanes, indices: &indices, bound });
        });
        for result in plan.results() {
            self.batch.registers.fill_lanes(result, &lanes, 0);
            self.taint(result, Taint::whole(lanes, Undefined::Overrun(plan.site)));
        }
    }
}
