//! Where a device keeps an image's texels.
//!
//! The engine lays rows one after another. A device stores tiles, so that texels which are near
//! each other on either axis share a line. With lines of four rows, a line is 32 bytes wide, and
//! each of its sectors is 16 bytes of two rows. Layers and slices count as further rows.

use rustc_hash::FxHashMap;
use warpscope_commands::Dispatch;
use warpscope_engine::AccessEvent;
use warpscope_memory::{AllocationId, Descriptor, Level};

use super::requests::{LINE_SECTORS, SECTOR_BYTES};

const LINE_BYTES: u32 = LINE_SECTORS * SECTOR_BYTES;

/// One mip level, in bytes.
#[derive(Clone, Copy)]
struct Surface {
    start: u32,
    tiled_start: u32,
    pitch: u32,
    rows: u32,
    /// The base-2 logarithm of the rows in a line.
    line_shift: u32,
}

/// The images that a dispatch can reach. Each one's surfaces are in order of `start`.
pub(crate) struct Tilings(FxHashMap<AllocationId, Vec<Surface>>);

impl Tilings {
    pub fn new(dispatch: &Dispatch, line_rows: u32) -> Self {
        let mut images = FxHashMap::<_, Vec<Surface>>::default();
        for descriptor in dispatch.bindings.iter().flatten() {
            let (Descriptor::Image(view) | Descriptor::Combined(view, _)) = descriptor else {
                continue;
            };
            for level in &view.levels {
                let surface = Surface::new(level, view.format.bytes(), line_rows);
                images.entry(level.bytes.allocation.id()).or_default().push(surface);
            }
        }
        for surfaces in images.values_mut() {
            surfaces.sort_by_key(|surface| surface.start);
            surfaces.dedup_by_key(|surface| surface.start);
            let mut end = 0_u32;
            for surface in surfaces {
                surface.tiled_start = end;
                end = end.wrapping_add(surface.tiled_bytes());
            }
        }
        Self(images)
    }

    /// Gives the address on the device of each active lane's texel.
    #[inline(always)]
    pub(crate) fn place(&self, image: AllocationId, event: &AccessEvent<'_>, tiled: &mut [u32]) {
        match (self.0.get(&image).map_or(&[][..], Vec::as_slice), event.index) {
            ([surface], Some(index)) => {
                for (tiled, index) in tiled.iter_mut().zip(index) {
                    *tiled =
                        surface.place(event.base.wrapping_add(index.wrapping_mul(event.scale)));
                }
            }
            (surfaces, _) => {
                for lane in event.lanes.lanes() {
                    let address = event.address(lane);
                    let before = &surfaces[..surfaces.partition_point(|it| it.start <= address)];
                    tiled[lane] = before.last().map_or(address, |it| it.place(address));
                }
            }
        }
    }
}

impl Surface {
    fn new(level: &Level, texel_bytes: u32, line_rows: u32) -> Self {
        let [width, height, depth] = level.size;
        let rows = height.saturating_mul(depth);
        // Single rows are not tiled, nor are texels that would straddle sectors.
        let is_tiled = rows > 1 && texel_bytes.is_power_of_two();
        Self {
            start: level.bytes.offset,
            tiled_start: 0,
            pitch: width.saturating_mul(texel_bytes).max(1),
            rows,
            line_shift: if is_tiled { line_rows.ilog2() } else { 0 },
        }
    }

    #[inline(always)]
    fn lines_across(&self) -> u32 {
        self.pitch.div_ceil(LINE_BYTES >> self.line_shift)
    }

    fn tiled_bytes(&self) -> u32 {
        let lines = self.rows.div_ceil(1 << self.line_shift).wrapping_mul(self.lines_across());
        lines.wrapping_mul(LINE_BYTES)
    }

    /// It has no branch and no division of integers, so that it runs in vectors.
    #[inline(always)]
    fn place(&self, address: u32) -> u32 {
        let offset = address.wrapping_sub(self.start);
        // Adding 2^52 rounds to the nearest whole number, and leaves that in the low bits.
        let quotient = (f64::from(offset) + 0.5) * f64::from(self.pitch).recip() - 0.5;
        let y = (quotient + 1.5 * (1_u64 << 52) as f64).to_bits() as u32;
        let x = offset.wrapping_sub(y.wrapping_mul(self.pitch));
        let width_shift = LINE_BYTES.ilog2() - self.line_shift;
        let line = (y >> self.line_shift).wrapping_mul(self.lines_across());
        let line = line.wrapping_add(x >> width_shift);
        // A line is made of columns of sectors.
        let column_shift = SECTOR_BYTES.ilog2() - (self.line_shift / 2);
        let low = |value: u32, bits: u32| value & ((1 << bits) - 1);
        let column = low(x, width_shift) >> column_shift;
        let within = (column << self.line_shift | low(y, self.line_shift)) << column_shift;
        (self.tiled_start.wrapping_add(line.wrapping_mul(LINE_BYTES)))
            .wrapping_add(within | low(x, column_shift))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn surface(pitch: u32, line_shift: u32) -> Surface {
        Surface { start: 40, tiled_start: 0, pitch, rows: 21, line_shift }
    }

    #[test]
    fn a_sector_is_two_rows_and_a_line_is_four() {
        let at = |x: u32, y: u32| surface(100, 2).place(40 + y * 100 + x);
        assert_eq!([at(15, 0), at(0, 1), at(0, 2), at(16, 0)], [15, 16, 32, 64]);
        assert_eq!([at(32, 0), at(99, 3), at(0, 4)], [128, 3 * 128 + 51, 4 * 128]);
    }

    #[test]
    fn no_two_bytes_share_a_place() {
        for (pitch, line_shift) in
            [1, 49, 100, 256].into_iter().flat_map(|it| [0, 1, 2, 3].map(|shift| (it, shift)))
        {
            let surface = surface(pitch, line_shift);
            let mut places: Vec<_> = (0..21 * pitch).map(|at| surface.place(40 + at)).collect();
            places.sort_unstable();
            assert!(
                places.is_sorted_by(|a, b| a < b) && places.last() < Some(&surface.tiled_bytes())
            );
        }
    }
}
