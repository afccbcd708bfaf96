//! Puts samples together again. The engine tells of each lane's first texel in one event, of its
//! second in the next, and so on, where a device takes them all in one request.

use std::ops::Range;

use warpscope_engine::{AccessEvent, Batch, Mask};
use warpscope_kernel::{MAX_LANES, SiteId};
use warpscope_memory::AllocationId;

use super::requests::{Port, QUAD};

/// Of a sample that blends two levels of a volume.
const MOST_TEXELS: usize = 16;

/// One execution of a sampling instruction by a batch.
#[derive(Clone, Copy)]
pub(super) struct Sampling {
    pub batch: Batch,
    pub site: SiteId,
    pub port: Port,
    pub image: AllocationId,
    pub texel_bytes: u32,
}

#[derive(Default)]
pub(super) struct Samples {
    /// The one that is being gathered, and its lanes.
    pub sampling: Option<Sampling>,
    pub lanes: Mask,
    /// By lane: how many texels it has, and their addresses.
    by_lane: Vec<(usize, [u32; MOST_TEXELS])>,
    texels: Vec<u32>,
    quads: Vec<(usize, usize)>,
}

impl Sampling {
    pub fn of(batch: &Batch, port: Port, image: AllocationId, event: &AccessEvent<'_>) -> Self {
        let texel_bytes = event.extents.last().map_or(1, |extent| extent.end);
        Self { batch: *batch, site: event.site, port, image, texel_bytes }
    }
}

impl Samples {
    pub fn add(&mut self, sampling: Sampling, lanes: &Mask, addresses: &[u32]) {
        if self.sampling.replace(sampling).is_none() {
            self.lanes = Mask::NONE;
            self.by_lane.resize(MAX_LANES as usize, Default::default());
        }
        self.lanes |= *lanes;
        for lane in lanes.lanes() {
            let (count, texels) = &mut self.by_lane[lane];
            if let Some(texel) = texels.get_mut(*count) {
                (*texel, *count) = (addresses[lane], *count + 1);
            }
        }
    }

    /// Removes a subgroup's texels, and gives them as `Requests::samples` takes them.
    pub fn take(&mut self, lanes: Range<usize>) -> (&mut [u32], &[(usize, usize)]) {
        self.texels.clear();
        self.quads.clear();
        for quad in self.by_lane[lanes].chunks_mut(QUAD) {
            let (before, mut most) = (self.texels.len(), 0);
            for (count, texels) in quad {
                most = most.max(*count);
                self.texels.extend(&texels[..std::mem::take(count)]);
            }
            self.quads.push((self.texels.len() - before, most));
        }
        (&mut self.texels, &self.quads)
    }
}
