//! The workgroups and invocations of a dispatch, and their ids.

use std::ops::Range;

use spirv::BuiltIn;
use warpscope_findings::Invocation;
use warpscope_kernel::Geometry;

/// Workgroups count from 0, with x fastest. An invocation's *position* counts lanes from the start
/// of its unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub groups: [u32; 3],
    pub base_group: [u32; 3],
    pub geometry: Geometry,
    /// Workgroups wait for each other, so none can run without the rest.
    pub is_entangled: bool,
}

impl Grid {
    pub fn count(&self) -> u64 {
        self.groups.iter().fold(1, |count: u64, &n| count.saturating_mul(n.into()))
    }

    /// The workgroups that share a batch with this one.
    pub fn unit_of(&self, group: u64) -> Range<u64> {
        let size = u64::from(self.geometry.groups_per_batch);
        let first = group - group % size;
        first..first.saturating_add(size).min(self.count())
    }

    /// How many positions a unit has.
    pub fn width(&self) -> usize {
        (self.geometry.stride * self.geometry.groups_per_batch) as usize
    }

    fn group_component(&self, group: u64, axis: usize) -> u32 {
        coordinate(group, self.groups, axis).wrapping_add(self.base_group[axis])
    }

    pub fn invocation(&self, first_group: u64, position: u32) -> Invocation {
        let id =
            |builtin| std::array::from_fn(|at| self.builtin(builtin, at, first_group, position));
        Invocation {
            workgroup_id: id(BuiltIn::WorkgroupId),
            local_id: id(BuiltIn::LocalInvocationId),
            global_id: id(BuiltIn::GlobalInvocationId),
            subgroup: self.builtin(BuiltIn::SubgroupId, 0, first_group, position),
        }
    }

    /// The first workgroup of an invocation's unit, and its position.
    pub fn locate(&self, global_id: [u32; 3]) -> Option<(u64, u32)> {
        let (size, mut group, mut local) = (self.geometry.workgroup_size, 0u64, 0);
        for axis in [2, 1, 0] {
            let along = (global_id[axis] / size[axis]).checked_sub(self.base_group[axis])?;
            let along = Some(along).filter(|&along| along < self.groups[axis])?;
            group = group.checked_mul(self.groups[axis].into())?.checked_add(along.into())?;
            local = local * size[axis] + global_id[axis] % size[axis];
        }
        let first = self.unit_of(group).start;
        Some((first, (group - first) as u32 * self.geometry.stride + local))
    }

    /// The positions of the workgroup that holds this one.
    pub fn workgroup_of(&self, position: u32) -> Range<u32> {
        let first = position - position % self.geometry.stride;
        first..first + self.geometry.invocations
    }

    /// One component of a built-in for which [`components`] is not `None`.
    pub fn builtin(&self, builtin: BuiltIn, axis: usize, first_group: u64, position: u32) -> u32 {
        let Geometry { stride, workgroup_size, subgroup_size, invocations, .. } = self.geometry;
        let (group, index) = (first_group + u64::from(position / stride), position % stride);
        let local = || coordinate(index.into(), workgroup_size, axis);
        match builtin {
            BuiltIn::GlobalInvocationId => (self.group_component(group, axis))
                .wrapping_mul(workgroup_size[axis])
                .wrapping_add(local()),
            BuiltIn::LocalInvocationId => local(),
            BuiltIn::WorkgroupId => self.group_component(group, axis),
            BuiltIn::NumWorkgroups => self.groups[axis],
            BuiltIn::WorkgroupSize => workgroup_size[axis],
            BuiltIn::SubgroupId => index / subgroup_size,
            BuiltIn::SubgroupLocalInvocationId => index % subgroup_size,
            BuiltIn::SubgroupSize => subgroup_size,
            BuiltIn::NumSubgroups => invocations.div_ceil(subgroup_size),
            _ => index,
        }
    }
}

/// How many components a built-in has, if the grid knows it.
pub(crate) fn components(builtin: BuiltIn) -> Option<u32> {
    use BuiltIn::*;
    match builtin {
        GlobalInvocationId | LocalInvocationId | WorkgroupId | NumWorkgroups | WorkgroupSize => {
            Some(3)
        }
        LocalInvocationIndex | SubgroupId | SubgroupLocalInvocationId => Some(1),
        SubgroupSize | NumSubgroups => Some(1),
        _ => None,
    }
}

fn coordinate(index: u64, extents: [u32; 3], axis: usize) -> u32 {
    let passed = extents[..axis].iter().fold(index, |index, &n| index / u64::from(n.max(1)));
    (passed % u64::from(extents[axis].max(1))) as u32
}
