//! Copies, fills and host writes, and the record of which undefined bytes they define.

use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use warpscope_commands::Dispatch;
use warpscope_memory::{Allocation, AllocationId, BufferRange, OutOfMemory};

/// Transfers go through a buffer of this size, so that a large one allocates little.
const PIECE_BYTES: usize = 64 << 10;

/// Which bytes have been written. Each allocation that started undefined, or got a copy from one
/// that did, has a shadow of its size, whose bytes are not zero where it is written.
#[derive(Default)]
pub struct Definedness {
    shadows: FxHashMap<AllocationId, (Weak<Allocation>, Arc<Allocation>)>,
}

impl Definedness {
    fn shadow(&mut self, of: &Arc<Allocation>) -> Result<Option<Arc<Allocation>>, OutOfMemory> {
        let has_one = of.starts_undefined() || self.shadows.contains_key(&of.id());
        has_one.then(|| self.make_shadow(of)).transpose()
    }

    fn make_shadow(&mut self, of: &Arc<Allocation>) -> Result<Arc<Allocation>, OutOfMemory> {
        if !self.shadows.contains_key(&of.id()) {
            self.shadows.retain(|_, (owner, _)| owner.strong_count() > 0);
            let mut shadow = Allocation::zeroed(of.name(), of.len() as u64)?;
            if !of.starts_undefined() {
                shadow.bytes_mut().fill(!0);
            }
            self.shadows.insert(of.id(), (Arc::downgrade(of), Arc::new(shadow)));
        }
        Ok(self.shadows[&of.id()].1.clone())
    }

    fn shadow_range(&mut self, of: &BufferRange) -> Result<Option<BufferRange>, OutOfMemory> {
        Ok(self.shadow(&of.allocation)?.map(|allocation| BufferRange { allocation, ..of.clone() }))
    }

    pub fn of_dispatch(
        &mut self,
        dispatch: &Dispatch,
    ) -> Result<Vec<(AllocationId, Arc<Allocation>)>, OutOfMemory> {
        let mut shadows = Vec::new();
        for allocation in dispatch.allocations() {
            shadows.extend(self.shadow(allocation)?.map(|shadow| (allocation.id(), shadow)));
        }
        shadows.sort_by_key(|(id, _)| *id);
        shadows.dedup_by_key(|(id, _)| *id);
        Ok(shadows)
    }

    pub fn define(&mut self, range: &BufferRange) -> Result<(), OutOfMemory> {
        if let Some(shadow) = self.shadow_range(range)? {
            fill(&shadow, &[!0]);
        }
        Ok(())
    }

    /// Undefined bytes stay so when copied.
    pub fn copy(&mut self, from: &BufferRange, to: &BufferRange) -> Result<(), OutOfMemory> {
        if self.shadow(&from.allocation)?.is_some() {
            self.make_shadow(&to.allocation)?;
        }
        match (self.shadow_range(from)?, self.shadow_range(to)?) {
            (Some(from), Some(to)) => copy(&from, &to),
            (None, Some(to)) => fill(&to, &[!0]),
            (_, None) => {}
        }
        Ok(())
    }
}

/// The ranges have the same length, and may overlap.
pub fn copy(from: &BufferRange, to: &BufferRange) {
    let len = from.len as usize;
    let mut buffer = vec![0; len.min(PIECE_BYTES)];
    let pieces = len.div_ceil(PIECE_BYTES);
    for piece in 0..pieces {
        let piece = if to.offset > from.offset { pieces - 1 - piece } else { piece };
        let start = piece * PIECE_BYTES;
        let bytes = &mut buffer[..PIECE_BYTES.min(len - start)];
        from.allocation.read(from.offset as usize + start, bytes);
        to.allocation.write(to.offset as usize + start, bytes);
    }
}

/// The pattern is not empty. Its last repeat may be cut short.
pub fn fill(range: &BufferRange, pattern: &[u8]) {
    let len = range.len as usize;
    let piece = pattern.repeat(len.min(PIECE_BYTES).div_ceil(pattern.len()).max(1));
    for start in (0..len).step_by(piece.len()) {
        let bytes = &piece[..piece.len().min(len - start)];
        range.allocation.write(range.offset as usize + start, bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffer(allocation: Allocation) -> BufferRange {
        BufferRange::whole(Arc::new(allocation))
    }

    #[test]
    fn overlapping_copies_read_before_they_write() {
        let bytes: Vec<u8> = (0..3 * PIECE_BYTES).map(|i| (i % 251) as u8).collect();
        let len = 2 * PIECE_BYTES + 7;
        for (from, to) in [(0, 5), (5, 0)] {
            let all = buffer(Allocation::from_bytes("b", &bytes).unwrap());
            let part = |start: usize| all.slice(start as u64, len as u64).unwrap();
            copy(&part(from), &part(to));
            let mut expected = bytes.clone();
            expected.copy_within(from..from + len, to);
            assert!(all.to_vec() == expected);
        }
    }

    #[test]
    fn a_pattern_keeps_its_phase_across_pieces() {
        let all = buffer(Allocation::zeroed("b", 2 * PIECE_BYTES as u64).unwrap());
        fill(&all, &[1, 2, 3]);
        assert!(all.to_vec().iter().enumerate().all(|(i, &byte)| byte == (i % 3 + 1) as u8));
    }

    #[test]
    fn a_copy_carries_definedness() {
        let [from, to] = ["a", "b"].map(|n| buffer(Allocation::zeroed(n, 4).unwrap().undefined()));
        let mut written = Definedness::default();
        written.define(&to).unwrap();
        written.define(&from.slice(1, 2).unwrap()).unwrap();
        written.copy(&from, &to).unwrap();
        assert_eq!(written.shadow_range(&to).unwrap().unwrap().to_vec(), [0, !0, !0, 0]);
    }
}
