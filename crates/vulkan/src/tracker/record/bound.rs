//! Binding pipelines and descriptor sets. What a set holds is looked up only at submission, since
//! it may be updated until then.

use std::sync::Arc;

use ash::vk::{self, PipelineBindPoint as BindPoint};
use smallvec::SmallVec;

use super::Recorder;
use crate::tracker::descriptor::{Set, Write};
use crate::tracker::{Objects, Result, invalid};

/// Far above any device's limit.
const MAX_SETS: usize = 1 << 10;

/// What one bind point has. Commands share the sets until they change.
#[derive(Clone, Default)]
pub struct Bound {
    pub pipeline: vk::Pipeline,
    pub(super) sets: Arc<SmallVec<[Option<BoundSet>; 4]>>,
}

#[derive(Clone)]
pub(super) enum BoundSet {
    Allocated { set: vk::DescriptorSet, dynamic_offsets: SmallVec<[u32; 4]> },
    Pushed(Arc<Set>),
}

impl PartialEq for BoundSet {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Pushed(one), Self::Pushed(other)) => Arc::ptr_eq(one, other),
            (
                Self::Allocated { set, dynamic_offsets },
                Self::Allocated { set: other, dynamic_offsets: its },
            ) => (set, dynamic_offsets) == (other, its),
            _ => false,
        }
    }
}

impl Bound {
    fn slot(&mut self, number: u32) -> Result<&mut Option<BoundSet>> {
        let (sets, number) = (Arc::make_mut(&mut self.sets), number as usize);
        sets.resize(sets.len().max(number + 1).min(MAX_SETS), None);
        sets.get_mut(number).ok_or_else(|| invalid("a set's number is past the limit"))
    }

    /// The set with this number, and its dynamic offsets.
    pub(super) fn set<'a>(
        &'a self,
        objects: &'a Objects,
        number: u32,
    ) -> Result<Option<(&'a Set, &'a [u32])>> {
        set_in(&self.sets, objects, number)
    }
}

pub(super) fn set_in<'a>(
    sets: &'a [Option<BoundSet>],
    objects: &'a Objects,
    number: u32,
) -> Result<Option<(&'a Set, &'a [u32])>> {
    Ok(match sets.get(number as usize).and_then(Option::as_ref) {
        Some(BoundSet::Allocated { set, dynamic_offsets }) => {
            Some((objects.sets.get(*set)?, dynamic_offsets))
        }
        Some(BoundSet::Pushed(set)) => Some((set, &[])),
        None => None,
    })
}

/// The bind points that a command which names shader stages applies to.
pub fn bind_points(stages: vk::ShaderStageFlags) -> impl Iterator<Item = BindPoint> {
    use vk::ShaderStageFlags as Stage;
    let graphics = Stage::ALL_GRAPHICS | Stage::TASK_EXT | Stage::MESH_EXT;
    let all = [(Stage::COMPUTE, BindPoint::COMPUTE), (graphics, BindPoint::GRAPHICS)];
    all.into_iter().filter(move |(own, _)| stages.intersects(*own)).map(|(_, point)| point)
}

impl Recorder<'_> {
    fn bound(&mut self, point: BindPoint) -> Option<&mut Bound> {
        match point {
            BindPoint::COMPUTE => Some(&mut self.recording.compute),
            BindPoint::GRAPHICS => Some(&mut self.recording.graphics),
            _ => None,
        }
    }

    pub fn bind_pipeline(&mut self, point: BindPoint, pipeline: vk::Pipeline) -> Result {
        self.bound(point).into_iter().for_each(|bound| bound.pipeline = pipeline);
        Ok(())
    }

    pub fn bind_sets(
        &mut self,
        point: BindPoint,
        first: u32,
        sets: &[vk::DescriptorSet],
        offsets: &[u32],
    ) -> Result {
        let (objects, mut offsets) = (self.objects, offsets.iter().copied());
        let Some(bound) = self.bound(point) else { return Ok(()) };
        for (number, &set) in (first..=u32::MAX).zip(sets) {
            // Pipeline libraries let a set be null.
            if set != vk::DescriptorSet::null() {
                let count = objects.sets.get(set)?.layout.dynamic_count;
                let dynamic_offsets = offsets.by_ref().take(count).collect();
                *bound.slot(number)? = Some(BoundSet::Allocated { set, dynamic_offsets });
            }
        }
        Ok(())
    }

    /// Descriptors that were pushed earlier stay while the layout is alike.
    pub fn push_descriptors(
        &mut self,
        point: BindPoint,
        (layout, number): (vk::PipelineLayout, u32),
        writes: &[Write],
    ) -> Result {
        let objects = self.objects;
        let Some(bound) = self.bound(point) else { return Ok(()) };
        let layout = objects.pipeline_layouts.get(layout)?.get(number as usize);
        let layout = layout.ok_or_else(|| invalid("a pushed set is not in its layout"))?;
        let slot = bound.slot(number)?;
        let mut set = match slot.take() {
            Some(BoundSet::Pushed(set)) if set.layout.is_like(layout) => Arc::unwrap_or_clone(set),
            _ => Set::new(layout.clone()),
        };
        writes.iter().try_for_each(|write| set.store(objects.look_up(write)).map(drop))?;
        *slot = Some(BoundSet::Pushed(set.into()));
        Ok(())
    }
}
