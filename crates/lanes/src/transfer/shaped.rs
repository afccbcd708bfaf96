//! Moves whole vectors, where a summary found that the indices allow it.

use std::marker::PhantomData;

use super::{Scalar, Transfer};
use crate::simd::{Active, Routine, routines};
use crate::vector::{Isa, Vector};
use crate::{CHUNK, CHUNKS, set_bits};

/// Moves one vector of words whose indices have a known shape.
pub(super) trait VectorMove {
    /// # Safety
    /// The processor has the vectors, the pointers are to one each, and all but `LoadRepeat` have
    /// a dense window.
    unsafe fn run<V: Vector>(transfer: &Transfer, values: *mut u32, indices: *const u32, bits: u32);
}

pub(super) struct LoadRun;
pub(super) struct LoadRepeat;
pub(super) struct LoadNear;
pub(super) struct StoreRun;

macro_rules! vector_moves {
    ($($name:ty, |$transfer:ident, $values:ident, $indices:ident, $bits:pat_param| $body:block)*) => {$(
        impl VectorMove for $name {
            #[inline(always)]
            unsafe fn run<V: Vector>($transfer: &Transfer, $values: *mut u32, $indices: *const u32, $bits: u32) {
                // SAFETY: a dense window has two vectors, and each move is kept in it.
                unsafe { $body }
            }
        }
    )*};
}

/// For a vector that hangs over an end of its window.
///
/// # Safety
/// The pointers are to as many lanes as `bits` has.
#[cold]
#[inline(never)]
unsafe fn move_lanes(
    transfer: Transfer,
    stores: bool,
    values: *mut u32,
    indices: *const u32,
    bits: u32,
) {
    for lane in set_bits(bits) {
        // SAFETY: the caller vouches for the lane, and the index is clamped.
        unsafe {
            let (word, value) = (transfer.at(*indices.add(lane)), values.add(lane));
            if stores { u32::write(word, *value) } else { *value = u32::read(word) }
        }
    }
}

vector_moves! {
    LoadRun, |transfer, values, indices, bits| {
        match *indices {
            first if first <= transfer.limit - (V::WIDTH as u32 - 1) => {
                V::load(transfer.start.cast::<u32>().add(first as usize)).write(values)
            }
            _ => move_lanes(*transfer, false, values, indices, bits & ((1 << V::WIDTH) - 1)),
        }
    }

    LoadRepeat, |transfer, values, indices, _| {
        V::splat(u32::read(transfer.at(*indices))).write(values)
    }

    LoadNear, |transfer, values, indices, _| {
        // A first index just below zero belongs to an inactive lane, but its neighbours may count.
        let first = if *indices > (2 * V::WIDTH as u32).wrapping_neg() { 0 } else { *indices };
        let first = first.min(transfer.limit - (2 * V::WIDTH as u32 - 1));
        let from = transfer.start.cast::<u32>().add(first as usize);
        let pair = [V::load(from), V::load(from.add(V::WIDTH))];
        V::read(indices).sub(V::splat(first)).pick(pair).write(values)
    }

    StoreRun, |transfer, values, indices, bits| {
        match *indices {
            first if first <= transfer.limit - (V::WIDTH as u32 - 1) => {
                V::read(values).store_lanes(transfer.start.cast::<u32>().add(first as usize), bits)
            }
            _ => move_lanes(*transfer, true, values, indices, bits & ((1 << V::WIDTH) - 1)),
        }
    }
}

/// # Safety
/// As for [`VectorMove::run`], over the active chunks.
#[inline(always)]
unsafe fn move_vectors<M: VectorMove, V: Vector>(
    values: *mut u32,
    transfer: Transfer,
    active: &Active,
) {
    for chunk in set_bits(active.chunks()) {
        for vector in 0..CHUNK / V::WIDTH {
            let (lane, bits) = (vector * V::WIDTH, active.lanes.0[chunk % CHUNKS]);
            // SAFETY: the caller vouches for all.
            unsafe {
                let indices = transfer.indices.add(chunk * CHUNK + lane);
                M::run::<V>(
                    &transfer,
                    values.add(chunk * transfer.step + lane),
                    indices,
                    bits >> lane,
                );
            }
        }
    }
}

pub(super) struct Shaped<M, const WIDE: bool>(PhantomData<M>);

routines! {
    Shaped<M, WIDE> where [M: VectorMove, const WIDE: bool], |values: u32, transfer: Transfer, active| {
        match WIDE {
            true => move_vectors::<M, I::Wide>(values, *transfer, active),
            false => move_vectors::<M, I::Octet>(values, *transfer, active),
        }
    }
}
