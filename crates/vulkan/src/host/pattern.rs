//! To learn which bytes the host has written, new mapped memory is filled with a pattern, and a
//! word counts as written once it holds anything else.

use warpscope_exec::Mapping;
use warpscope_memory::BufferRange;

/// Nearly zero as one `f32` or two 16-bit floats, so that a stray read changes results little.
pub const PATTERN: [u8; 4] = 0x0093_00c1_u32.to_ne_bytes();

/// In this many bytes of real data, a word may well equal the pattern by chance.
const CHANCE_BYTES: u32 = 64 << 10;

/// The runs in a part of a range that do not hold the pattern.
pub fn written_by_host(
    mapping: &Mapping,
    part: &BufferRange,
    range: &BufferRange,
) -> Vec<BufferRange> {
    // With a word more on each side.
    let start = (part.offset / 4 * 4).saturating_sub(4);
    let bytes = mapping.read(start..part.bytes().end.saturating_add(7));
    if bytes.starts_with(&PATTERN) && bytes[4..] == bytes[..bytes.len() - 4] {
        return Vec::new();
    }
    let differs: Vec<_> = bytes.chunks(4).map(|word| *word != PATTERN[..word.len()]).collect();
    let mut runs: Vec<std::ops::Range<u32>> = Vec::new();
    for (at, (offset, &is_written)) in (start..).step_by(4).zip(&differs).enumerate() {
        let follows_data = at > 0 && differs[at - 1] && offset > range.offset;
        let is_chance =
            follows_data && range.len >= CHANCE_BYTES && differs.get(at + 1) == Some(&true);
        // The last byte or two of narrow data may equal the pattern's first. At the start of 16
        // bytes, counting them as written would make the rest pass for padding.
        let may_end_data = follows_data && offset % 16 != 0;
        let end = offset + if is_written || is_chance { 4 } else { 2 * u32::from(may_end_data) };
        match runs.last_mut().filter(|last| last.end == offset) {
            Some(last) => last.end = end,
            None if end > offset => runs.push(offset..end),
            None => {}
        }
    }
    runs.into_iter().filter_map(|run| part.within(run)).collect()
}
