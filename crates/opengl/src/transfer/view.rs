//! The memory behind a persistent mapping.
//!
//! The host's reads are seen by guarding pages. The driver's own pages cannot be guarded: its
//! threads use them, and a small buffer shares them with the heap. So a program that maps for
//! reading is given a *shadow*, which is kept equal to the driver's memory. Only bytes that have
//! changed are copied, since the program's other threads may be writing those beside them.
//!
//! Safety argument: a view is dropped before the driver's mapping ends, and every range is cut to
//! the mapped bytes. Memory that others may change is only copied or compared, as plain bytes.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use warpscope_exec::Mapping;

/// A shadow that the host can write is compared at every call, so its size is bounded.
pub const MOST_COMPARED_BYTES: u32 = 16 << 20;

const CHUNK: usize = 4096;

/// All offsets are from the start of the buffer.
pub struct View {
    pub bytes: Range<u32>,
    /// The address that offset 0 would have in the driver's mapping.
    driver: usize,
    pub shadow: Option<Arc<Mapping>>,
    /// If the host can write the shadow: what it and the driver's memory last agreed on.
    agreed: Option<Vec<u8>>,
}

fn at(base: usize, offset: usize) -> *mut u8 {
    with_exposed_provenance_mut(base.wrapping_add(offset))
}

impl View {
    /// `address` is what the driver has just returned for a mapping of these bytes.
    pub fn new(address: usize, bytes: Range<u32>) -> Self {
        let driver = address.wrapping_sub(bytes.start as usize);
        Self { bytes, driver, shadow: None, agreed: None }
    }

    /// Does nothing if it is too large, or the system has no room.
    pub fn add_shadow(&mut self, is_writable: bool) {
        if !is_writable || self.bytes.len() <= MOST_COMPARED_BYTES as usize {
            self.shadow = Mapping::new(self.bytes.end).ok();
            self.pull(self.bytes.clone());
            if is_writable && self.shadow.is_some() {
                let mut agreed = vec![0; self.bytes.end as usize];
                self.copy_to(&mut agreed, self.bytes.clone());
                self.agreed = Some(agreed);
            }
        }
    }

    /// The program's pointer to the first mapped byte.
    pub fn address(&self) -> usize {
        let shadow = self.shadow.as_ref().map(|it| it.host_pointer().expose_provenance());
        shadow.unwrap_or(self.driver).wrapping_add(self.bytes.start as usize)
    }

    /// Where offset 0 of the program's bytes can be reached with no fault.
    fn unguarded(&self) -> usize {
        self.shadow.as_ref().map_or(self.driver, |it| it.unguarded_pointer().expose_provenance())
    }

    fn cut(&self, bytes: Range<u32>) -> Range<usize> {
        let [start, end] =
            [bytes.start, bytes.end].map(|at| at.clamp(self.bytes.start, self.bytes.end) as usize);
        start..end.max(start)
    }

    /// Copies what the program would read to the same offsets of `copy`.
    pub fn copy_to(&self, copy: &mut [u8], bytes: Range<u32>) {
        let bytes = self.cut(bytes);
        let (from, to) = (at(self.unguarded(), bytes.start), &mut copy[bytes]);
        // SAFETY: the bytes are mapped.
        unsafe { from.copy_to_nonoverlapping(to.as_mut_ptr(), to.len()) };
    }

    /// The first run that differs from the same offsets of `copy`.
    pub fn first_change(&self, copy: &[u8], bytes: Range<u32>) -> Option<Range<u32>> {
        let mut now = [0; CHUNK];
        chunks(self.cut(bytes)).find_map(|chunk| {
            // SAFETY: the bytes are mapped.
            let new = unsafe { load(self.unguarded(), &chunk, &mut now) };
            let run = super::changes(&copy[chunk.clone()], new).next()?;
            Some((chunk.start + run.start) as u32..(chunk.start + run.end) as u32)
        })
    }

    /// Gives the driver what the host has written to the shadow.
    pub fn push(&mut self) {
        self.merge(self.unguarded(), self.driver, self.bytes.clone());
    }

    /// Gives the shadow what the device has written.
    pub fn pull(&mut self, bytes: Range<u32>) {
        if self.agreed.is_some() {
            self.merge(self.driver, self.unguarded(), bytes);
        } else if self.shadow.is_some() {
            let bytes = self.cut(bytes);
            let [from, to] = [self.driver, self.unguarded()].map(|base| at(base, bytes.start));
            // SAFETY: the bytes are mapped in both.
            unsafe { from.copy_to_nonoverlapping(to, bytes.len()) };
        }
    }

    fn merge(&mut self, from: usize, to: usize, bytes: Range<u32>) {
        let bytes = self.cut(bytes);
        let Some(agreed) = &mut self.agreed else { return };
        let mut now = [0; CHUNK];
        for chunk in chunks(bytes) {
            // SAFETY: the bytes are mapped.
            let new = unsafe { load(from, &chunk, &mut now) };
            for run in super::changes(&agreed[chunk.clone()], new) {
                let (to, run) = (at(to, chunk.start + run.start), &new[run]);
                // SAFETY: the bytes are mapped in both, for writing too.
                unsafe { to.copy_from_nonoverlapping(run.as_ptr(), run.len()) };
            }
            agreed[chunk].copy_from_slice(new);
        }
    }
}

fn chunks(bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    bytes.clone().step_by(CHUNK).map(move |start| start..bytes.end.min(start + CHUNK))
}

/// # Safety
/// The chunk's offsets from `base` must be readable.
unsafe fn load<'a>(base: usize, chunk: &Range<usize>, room: &'a mut [u8; CHUNK]) -> &'a [u8] {
    let room = &mut room[..chunk.len()];
    // SAFETY: the caller's promise.
    unsafe { at(base, chunk.start).copy_to_nonoverlapping(room.as_mut_ptr(), room.len()) };
    room
}
