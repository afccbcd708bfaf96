//! Ways to deal a window's invocations out to lanes.

use std::ops::Range;

use warpscope_kernel::Geometry;

use super::Window;

#[derive(Clone, Debug, Default)]
pub(crate) enum Order {
    #[default]
    AsRun,
    /// Lanes run along y first, as if the shader had exchanged x and y.
    Transposed,
    /// Neighbouring workgroups are one, with no empty lanes between them.
    Packed,
    /// Within each workgroup, by how often they pass these blocks.
    Sorted(Range<usize>),
}

impl Order {
    /// The positions that make up each subgroup.
    pub(super) fn subgroups(&self, window: &Window, geometry: &Geometry) -> Vec<Vec<usize>> {
        let (stride, invocations) = (geometry.stride as usize, geometry.invocations as usize);
        let mut groups: Vec<Vec<usize>> = (0..window.groups)
            .map(|group| (group * stride..group * stride + invocations).collect())
            .collect();
        match self {
            Self::AsRun => {}
            Self::Packed => groups = vec![groups.concat()],
            Self::Transposed => {
                let [x, y, _] = geometry.workgroup_size.map(|axis| axis as usize);
                let key = |position: &usize| (position % stride / (x * y), position % stride % x);
                groups.iter_mut().for_each(|group| group.sort_by_key(key));
            }
            Self::Sorted(blocks) => {
                let key = |&position: &usize| -> Vec<usize> {
                    blocks
                        .clone()
                        .map(|block| window.passes_of(block, position, geometry))
                        .collect()
                };
                groups.iter_mut().for_each(|group| group.sort_by_cached_key(key));
            }
        }
        let size = geometry.subgroup_size as usize;
        groups.iter().flat_map(|group| group.chunks(size)).map(<[usize]>::to_vec).collect()
    }
}

impl Window {
    fn passes_of(&self, block: usize, position: usize, geometry: &Geometry) -> usize {
        let (passes, lane) = self.masks(block, position, geometry);
        passes.iter().filter(|mask| mask.contains(lane)).count()
    }

    /// The passes through a block of a position's batch, and its lane there.
    pub(super) fn masks(
        &self,
        block: usize,
        position: usize,
        geometry: &Geometry,
    ) -> (&[warpscope_engine::Mask], usize) {
        let lanes = geometry.lanes_per_batch as usize;
        let at = block * geometry.batches_per_group as usize + position / lanes;
        (&self.passes[at], position % lanes)
    }
}
