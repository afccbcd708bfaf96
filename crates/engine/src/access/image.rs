//! Texels: their addresses and formats, and sampling.

use warpscope_kernel::{AccessKind, Sampling, Type};
use warpscope_lanes::Active;
use warpscope_memory::{
    Descriptor, Format, ImageView, Level, Lod, Packing, SampleRequest, Sampler, Swizzle,
};

use super::Element;
use super::locate::{LaneAddresses, Region};
use super::texel::TexelBytes;
use crate::code::{AccessPlan, Address, Piece, Term};
use crate::execute::Executor;
use crate::taint::Taint;
use crate::{AccessEvent, Bound, Mask, Place, Undefined, ValueUse};

impl Executor<'_, '_> {
    #[inline(never)]
    pub(super) fn access_image(
        &mut self,
        plan: &AccessPlan,
        view: &ImageView,
        element: u32,
        active: &Active,
        alone: bool,
    ) {
        if let Some(sampling) = &plan.sampling {
            return self.sample(plan, sampling, view, element, &active.lanes);
        }
        let mut left = active.lanes;
        while !left.is_empty() {
            let (lanes, level) = self.batch.registers.like_first(plan.coordinates()[3], &left);
            let level = view.levels.get(level as usize);
            let alone = alone && lanes == active.lanes;
            let inside = level
                .map(|level| self.access_level(plan, view.format, level, &lanes.into(), alone));
            let inside = inside.unwrap_or(Mask::NONE);
            // A store outside the image is dropped, so it does not use its value.
            if plan.kind == AccessKind::Store && self.batch.taints.is_active() {
                let stored = &plan.data()[..view.format.channels() as usize];
                self.require_defined(stored, plan.operands.word, ValueUse::Result, &inside);
            }
            let outside = lanes & !inside;
            if !outside.is_empty() {
                let Level { bytes, size } = level.unwrap_or(&view.levels[0]);
                let (levels, allocation) = (view.levels.len() as u32, &*bytes.allocation);
                self.overrun(plan, outside, Bound::Image { size: *size, levels, allocation });
            }
            left &= !lanes;
        }
    }

    /// Returns the lanes in bounds.
    fn access_level(
        &mut self,
        plan: &AccessPlan,
        format: Format,
        level: &Level,
        active: &Active,
        alone: bool,
    ) -> Mask {
        let span = format.bytes();
        let mut stride = span;
        let mut address = std::mem::take(&mut self.thread.texel_address).emptied(span);
        for (&slot, size) in plan.coordinates().iter().zip(level.size) {
            address = address.with(Term { slot, bound: Some(size), stride });
            stride = stride.wrapping_mul(size);
        }
        let lanes = self.access_texels(
            plan,
            format,
            Region::of(&level.bytes),
            &address,
            LaneAddresses::new(active, alone),
        );
        self.thread.texel_address = address;
        lanes
    }

    fn access_texels(
        &mut self,
        plan: &AccessPlan,
        format: Format,
        region: Region<'_>,
        address: &Address,
        addresses: LaneAddresses<'_>,
    ) -> Mask {
        let mut inside = None;
        let (span, alone, mut addresses) = (address.span, addresses.alone, addresses);
        if !self.locate(&mut addresses, address, region.len, &mut inside) {
            return Mask::NONE;
        }
        let lanes = addresses.active.lanes;
        addresses.base += region.start;

        // Channels of a word each move as they are. Others pass through scratch registers.
        let has_words = matches!(format.packing, Packing::Plain { bits: 32, .. });
        let is_direct = plan.kind.is_atomic() || (has_words && format.swizzle == Swizzle::NONE);
        let is_wide =
            plan.data().iter().copied().chain(plan.results()).any(|s| s.ty() == Type::Double);
        let bytes = 1 << span.trailing_zeros().min(if is_wide { 3 } else { 2 });
        let (scratch, simd) = (self.thread.code.scratch.texel, self.thread.code.simd);
        let pieces: [Piece; 4] = std::array::from_fn(|i| {
            let slot = if is_direct { plan.value(i) } else { Some(scratch[i]) };
            Piece { offset: i as u32 * bytes, bytes, slot }
        });
        let pieces = &pieces[..(span / bytes) as usize];
        let raw = TexelBytes { format, slots: &scratch[..pieces.len()], bytes: bytes as usize };
        if !is_direct {
            raw.slots.iter().for_each(|&slot| self.batch.taints.clear(slot));
            if plan.kind == AccessKind::Store {
                simd.within(
                    #[inline(always)]
                    || raw.encode(&mut self.batch.registers, plan.data(), &lanes),
                );
            }
        }
        let extent = 0..span;
        self.transfer(
            plan,
            Element { pieces, extents: std::slice::from_ref(&extent) },
            &region,
            &addresses,
        );
        if plan.kind == AccessKind::Load && is_direct {
            for (channel, blank) in format.blank().into_iter().enumerate().skip(pieces.len()) {
                match plan.value(channel) {
                    Some(result) if alone => self.batch.registers.fill(result, blank.into()),
                    Some(result) => self.batch.registers.fill_lanes(result, &lanes, blank.into()),
                    None => {}
                }
            }
        } else if plan.kind == AccessKind::Load {
            let (registers, results) = (&mut self.batch.registers, &plan.operands.results);
            simd.within(
                #[inline(always)]
                || raw.decode(registers, results, &lanes, alone),
            );
            let taint = self.batch.taints.of_any(raw.slots, &lanes);
            plan.results().for_each(|result| self.taint(result, taint.clone()));
        }
        lanes
    }

    fn sampler(
        &self,
        plan: &AccessPlan,
        sampling: &Sampling,
        element: u32,
        lane: usize,
    ) -> Option<Sampler> {
        let is_combined = plan.target == warpscope_kernel::Target::Variable(sampling.sampler);
        let element = if is_combined {
            element
        } else {
            self.batch.registers.word(plan.coordinates()[0], lane)
        };
        match self.thread.descriptors(sampling.sampler).get(element as usize)? {
            Descriptor::Sampler(sampler) | Descriptor::Combined(_, sampler) => Some(*sampler),
            _ => None,
        }
    }

    fn sample(
        &mut self,
        plan: &AccessPlan,
        sampling: &Sampling,
        view: &ImageView,
        element: u32,
        lanes: &Mask,
    ) {
        // The first texel of each lane makes one event, the second another, and so on.
        let mut taps: Vec<(Mask, Vec<u32>)> = Vec::new();
        let (is_watched, width) =
            (self.thread.observer.is_some(), self.thread.code.slots.layout.lanes());
        let record =
            self.thread.launch.written_record(&view.levels[0].bytes.allocation, 0..u32::MAX);
        let mut unwritten = Mask::NONE;
        for lane in lanes.lanes() {
            let sampler = self.sampler(plan, sampling, element, lane).unwrap_or_default();
            let registers = &mut self.batch.registers;
            let request =
                request(sampling, |operand| registers.word(plan.coordinates()[operand], lane));
            let mut tap = 0;
            let texel = warpscope_memory::sample(view, &sampler, &request, &mut |offset| {
                let mut is_written = [1];
                record.inspect(|record| record.read(offset as usize, &mut is_written));
                if is_written == [0] {
                    unwritten.insert(lane);
                }
                if is_watched {
                    taps.resize_with(taps.len().max(tap + 1), || (Mask::NONE, vec![0; width]));
                    taps[tap].0.insert(lane);
                    taps[tap].1[lane] = offset;
                    tap += 1;
                }
            });
            for (result, value) in plan.operands.results.iter().zip(texel) {
                result.iter().for_each(|&result| registers.set(result, lane, value.into()));
            }
        }
        if !unwritten.is_empty() {
            let taint = Taint::whole(unwritten, Undefined::Unset(plan.site));
            plan.results().for_each(|result| self.taint(result, taint.clone()));
        }
        let extent = 0..view.format.bytes();
        for (lanes, offsets) in &taps {
            let event = AccessEvent {
                site: plan.site,
                lanes,
                place: Place::Allocation(&view.levels[0].bytes.allocation),
                base: 0,
                scale: 1,
                index: Some(offsets),
                extents: std::slice::from_ref(&extent),
                store: None,
                wrote: &Mask::NONE,
            };
            self.thread.tell(|observer| observer.access(&self.batch.identity, &event));
        }
    }
}

/// Reads the operands in the order that [`Sampling`] gives.
fn request(sampling: &Sampling, operand: impl Fn(usize) -> u32) -> SampleRequest {
    let float = |position| f32::from_bits(operand(position));
    let gradient = |first: usize| std::array::from_fn(|axis| float(first + axis));
    SampleRequest {
        dimension: sampling.dimension,
        arrayed: sampling.arrayed,
        coordinates: std::array::from_fn(|axis| float(1 + axis)),
        offset: std::array::from_fn(|axis| operand(5 + axis) as i32),
        reference: sampling.compares.then(|| float(8)),
        lod: if sampling.gradients {
            Lod::Gradients(gradient(9), gradient(12))
        } else {
            Lod::Level(float(9))
        },
        gather: sampling.gather,
    }
}
