//! Copies, fills and host writes.

use warpscope_memory::BufferRange;

/// Transfers go through a buffer of this size, so that a large one allocates little.
const PIECE_BYTES: usize = 64 << 10;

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
    use std::sync::Arc;

    use warpscope_memory::Allocation;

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
}
