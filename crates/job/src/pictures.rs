//! Images and two-dimensional buffers as pictures, for the HTML report.

use std::ops::Range;

use warpscope_findings::{Mark, Outcome, Picture};
use warpscope_memory::BufferRange;

use crate::Job;
use crate::data::{self, Meaning, Number, layout};

const MOST_PICTURES: usize = 8;
const MOST_PIXELS_A_SIDE: u64 = 256;
/// An array with a shorter side than this is a list of vectors.
const LEAST_SIDE: u64 = 5;

impl Job {
    /// After a run. Those with marks come first, and one of a single colour is left out.
    pub fn pictures(&self, outcome: &Outcome) -> Vec<Picture> {
        let resources = self.resources.iter().filter(|_| !self.is_abandoned);
        let each = resources.filter_map(|(range, meaning)| {
            let (size, channels) = self.shape_of(range, meaning)?;
            let mut painter = Painter::new(size, self.marked(range, outcome));
            for_each_cell(meaning, &range.to_vec(), channels, |bytes, values| {
                painter.add(bytes, values)
            });
            painter.finish(range.name())
        });
        let mut all: Vec<_> = each.collect();
        all.sort_by_key(|picture| picture.counts[1..] == [0; 3]);
        all.truncate(MOST_PICTURES);
        all
    }

    /// The columns and rows, and the values in each cell. A buffer has two dimensions if it is as
    /// large as an array from a file, or a dispatch, that has.
    fn shape_of(&self, range: &BufferRange, meaning: &Meaning) -> Option<([u64; 2], usize)> {
        let layout = match meaning {
            &Meaning::Texels { format, size: [width, height, depth] } => {
                let size = [width.into(), u64::from(height) * u64::from(depth)];
                return (size[1] > 1).then_some((size, format.channels() as usize));
            }
            Meaning::Elements(layout) => layout,
        };
        let scalars = match layout::tail(layout) {
            Some(tail) if tail.offset > 0 => return None,
            Some(tail) => u64::from(range.len) / tail.stride * layout::scalar_count(tail.element),
            None => layout::scalar_count(layout),
        };
        let of_files = self.shapes.iter().map(|&[rows, columns]| [columns, rows]);
        let of_dispatches = self.outline.dispatches.iter().map(|dispatch| {
            let size = dispatch.shader.reflection.workgroup_size;
            [0, 1].map(|axis| u64::from(dispatch.groups[axis]) * u64::from(size[axis]))
        });
        let shapes =
            of_files.chain(of_dispatches).filter(|size| size[0].min(size[1]) >= LEAST_SIDE);
        shapes.into_iter().find_map(|size @ [columns, rows]| {
            let fits = |&channels: &u64| columns.checked_mul(rows * channels) == Some(scalars);
            Some((size, (1..=4).find(fits)? as usize))
        })
    }

    /// Runs of a resource's bytes, for each mark that its values do not show.
    fn marked(&self, range: &BufferRange, outcome: &Outcome) -> [(Mark, Vec<Range<u64>>); 2] {
        let id = range.allocation.id();
        let mismatches = outcome.mismatches.iter().flat_map(|mismatch| {
            let read = self.source_of(mismatch).filter(|(read, _)| read.allocation.id() == id);
            let start = read.map(|(read, _)| u64::from(read.offset));
            mismatch.offsets.iter().filter_map(move |&at| Some(start? + u64::from(at)))
        });
        let unwritten =
            outcome.unwritten.iter().filter(|it| it.0 == id).flat_map(|it| it.1.clone());
        let own = |runs: &mut dyn Iterator<Item = Range<u64>>| {
            let local = |byte: u64| byte.saturating_sub(range.offset.into());
            let mut runs: Vec<_> = runs.map(|run| local(run.start)..local(run.end)).collect();
            runs.sort_by_key(|run| run.start);
            runs
        };
        [
            (Mark::Mismatch, own(&mut mismatches.map(|byte| byte..byte + 1))),
            (Mark::Unwritten, own(&mut unwritten.into_iter())),
        ]
    }
}

/// Visits the bytes and the values of each texel, or of each `channels` scalars.
fn for_each_cell(
    meaning: &Meaning,
    bytes: &[u8],
    channels: usize,
    mut visit: impl FnMut(Range<u64>, &[f64]),
) {
    let mut values = Vec::new();
    match meaning {
        Meaning::Texels { format, .. } => {
            let step = format.bytes() as usize;
            for (start, texel) in (0..).step_by(step).zip(bytes.chunks_exact(step)) {
                values.clear();
                values.extend(data::decode_texel(*format, texel).map(Number::to_f64));
                visit(start..start + step as u64, &values);
            }
        }
        Meaning::Elements(layout) => {
            let mut start = 0;
            layout.for_each_scalar(bytes.len() as u64, &mut |offset, scalar| {
                start = if values.is_empty() { offset } else { start };
                let end = offset + u64::from(scalar.bytes());
                values.push(Number::read(scalar, &bytes[offset as usize..end as usize]).to_f64());
                if values.len() == channels {
                    visit(start..end, &values);
                    values.clear();
                }
            });
        }
    }
}

struct Painter {
    size: [u64; 2],
    /// The cells along the side of a pixel.
    scale: u64,
    marked: [(Mark, Vec<Range<u64>>); 2],
    cells: u64,
    /// The colour of each pixel's first cell, and the gravest mark of all its cells.
    pixels: Vec<([f64; 3], Mark)>,
    counts: [u64; 4],
}

impl Painter {
    fn new(size: [u64; 2], marked: [(Mark, Vec<Range<u64>>); 2]) -> Self {
        let scale = size[0].max(size[1]).div_ceil(MOST_PIXELS_A_SIDE);
        let pixels =
            vec![Default::default(); (size[0].div_ceil(scale) * size[1].div_ceil(scale)) as usize];
        Self { size, scale, marked, cells: 0, pixels, counts: [0; 4] }
    }

    fn width(&self) -> u64 {
        self.size[0].div_ceil(self.scale)
    }

    fn add(&mut self, bytes: Range<u64>, values: &[f64]) {
        let (x, y) = (self.cells % self.size[0], self.cells / self.size[0]);
        self.cells += 1;
        let overlaps = |runs: &[Range<u64>]| {
            runs.get(runs.partition_point(|run| run.end <= bytes.start))
                .is_some_and(|run| run.start < bytes.end)
        };
        let marks = self.marked.iter().filter(|(_, runs)| overlaps(runs)).map(|(mark, _)| *mark);
        let not_finite = values.iter().any(|value| !value.is_finite()).then_some(Mark::NotFinite);
        let mark = marks.chain(not_finite).max().unwrap_or_default();
        let at = y / self.scale * self.width() + x / self.scale;
        let Some(pixel) = self.pixels.get_mut(at as usize) else { return };
        self.counts[mark as usize] += 1;
        pixel.1 = pixel.1.max(mark);
        if x % self.scale == 0 && y % self.scale == 0 {
            pixel.0 = match *values {
                [grey] => [grey; 3],
                [red, green] => [red, green, 0.0],
                _ => [values[0], values[1], values[2]],
            };
        }
    }

    fn finish(self, name: &str) -> Option<Picture> {
        let is_flat = self.pixels.iter().all(|pixel| *pixel == (self.pixels[0].0, Mark::None));
        let values = self.pixels.iter().flat_map(|pixel| pixel.0).filter(|value| value.is_finite());
        let range @ [low, high] =
            values.fold([0.0, 1.0], |[low, high], it| [it.min(low), it.max(high)]);
        let level = |value: f64| (255.0 * (value - low) / (high - low)).round() as u8;
        (!is_flat).then(|| Picture {
            name: name.to_owned(),
            size: self.size,
            range,
            width: self.width() as usize,
            pixels: self.pixels.iter().map(|&(colour, mark)| (colour.map(level), mark)).collect(),
            counts: self.counts,
        })
    }
}
