//! Command buffers for a plan.
#![allow(unsafe_code)]

use ash::vk;
use warpscope_commands::Groups;
use warpscope_memory::BufferRange;

use crate::descriptors::{BoundMemory, Resources};
use crate::error::Result;
use crate::images::{Freshness, overlap};
use crate::plan::{Action, Launch, Plan};
use crate::session::Session;

/// Where timestamps are written, in pairs.
#[derive(Clone, Copy)]
pub(crate) enum Stamps {
    Nowhere,
    AroundAll(vk::QueryPool),
    /// This keeps dispatches from overlapping.
    AroundEach(vk::QueryPool),
}

struct Recorder<'a> {
    session: &'a Session<'a>,
    device: &'a ash::Device,
    resources: &'a mut Resources,
    commands: vk::CommandBuffer,
    /// No command has been recorded since the last barrier.
    is_ordered: bool,
}

impl Plan<'_> {
    fn record(&mut self, body: impl FnOnce(&mut Recorder, &[Action])) -> Result<vk::CommandBuffer> {
        let (commands, session) = (self.session.begin()?, &self.session);
        let (device, resources) = (&session.gpu.device, &mut self.resources);
        body(
            &mut Recorder { session, device, resources, commands, is_ordered: true },
            &self.actions,
        );
        self.session.end(commands)
    }

    /// Gives the resources their initial contents: all of them, or those that a run changes.
    pub fn record_upload(&mut self, all: bool) -> Result<vk::CommandBuffer> {
        self.record(|recorder, _| {
            let mirrors = &recorder.resources.mirrors;
            for mirror in mirrors.values().filter(|mirror| all || mirror.is_written) {
                recorder.copy(
                    (mirror.staging.buffer, 0),
                    (mirror.buffer, 0),
                    mirror.allocation.len() as u32,
                );
            }
            for image in &mut recorder.resources.images {
                if all || image.ranges().any(|range| mirrors[&range.allocation.id()].is_written) {
                    image.load(recorder.session, recorder.commands);
                }
            }
        })
    }

    /// The workload itself, which must follow an upload.
    pub fn record_steps(&mut self, stamps: Stamps) -> Result<vk::CommandBuffer> {
        let launches = self.launches().count() as u32;
        self.record(|recorder, actions| {
            recorder.resources.images.iter_mut().for_each(|image| image.age = Freshness::Same);
            let (all, each) = match stamps {
                Stamps::Nowhere => (None, None),
                Stamps::AroundAll(pool) => (Some(recorder.reset(pool, 2)), None),
                Stamps::AroundEach(pool) => (None, Some(recorder.reset(pool, 2 * launches))),
            };
            recorder.stamp(all, 0);
            let mut query = 0;
            for action in actions {
                if let Action::Dispatch(launch) = action {
                    recorder.prepare(launch);
                    recorder.stamp(each, query);
                    recorder.dispatch(launch);
                    recorder.stamp(each, query + 1);
                    query += 2;
                } else {
                    recorder.transfer(action);
                }
            }
            recorder.stamp(all, 1);
        })
    }

    /// Brings the results of the steps into the staging buffers.
    pub fn record_download(&mut self) -> Result<vk::CommandBuffer> {
        self.record(|recorder, _| {
            for image in &mut recorder.resources.images {
                image.store(recorder.session, recorder.commands);
            }
            for mirror in recorder.resources.mirrors.values().filter(|mirror| mirror.is_written) {
                recorder.copy(
                    (mirror.buffer, 0),
                    (mirror.staging.buffer, 0),
                    mirror.allocation.len() as u32,
                );
            }
        })
    }
}

impl Recorder<'_> {
    fn barrier(&mut self) {
        if !std::mem::replace(&mut self.is_ordered, true) {
            self.session.barrier(self.commands);
        }
    }

    fn reset(&self, pool: vk::QueryPool, queries: u32) -> vk::QueryPool {
        // SAFETY: the pool has this many queries.
        unsafe { self.device.cmd_reset_query_pool(self.commands, pool, 0, queries) };
        pool
    }

    fn stamp(&mut self, pool: Option<vk::QueryPool>, query: u32) {
        let Some(pool) = pool else { return };
        if query.is_multiple_of(2) {
            self.barrier();
        }
        // SAFETY: the query has been reset.
        unsafe {
            self.device.cmd_write_timestamp(
                self.commands,
                vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                pool,
                query,
            )
        }
    }

    fn copy(&self, from: (vk::Buffer, u32), to: (vk::Buffer, u32), bytes: u32) {
        if bytes > 0 {
            let region = vk::BufferCopy {
                src_offset: from.1.into(),
                dst_offset: to.1.into(),
                size: bytes.into(),
            };
            // SAFETY: ranges lie within their allocations, which the buffers are as long as.
            unsafe { self.device.cmd_copy_buffer(self.commands, from.0, to.0, &[region]) }
        }
    }

    /// Brings a range's buffer up to date with every image of it but `user`, and gives its place.
    fn reach(
        &mut self,
        range: &BufferRange,
        written: bool,
        user: Option<usize>,
    ) -> (vk::Buffer, u32) {
        let others =
            self.resources.images.iter_mut().enumerate().filter(|(index, _)| Some(*index) != user);
        for (_, image) in others.filter(|(_, image)| image.ranges().any(|own| overlap(own, range)))
        {
            image.store(self.session, self.commands);
            if written {
                image.age = Freshness::Older;
            }
        }
        (self.resources.mirrors[&range.allocation.id()].buffer, range.offset)
    }

    /// The APIs order most transfers themselves, so all are ordered here.
    fn transfer(&mut self, action: &Action) {
        self.barrier();
        match *action {
            Action::Copy(from, to) => {
                let (source, target) = (self.reach(from, false, None), self.reach(to, true, None));
                self.copy(source, target, from.len);
            }
            Action::Fill(range, word) if range.len > 0 => {
                let (buffer, offset) = self.reach(range, true, None);
                // SAFETY: the range lies within the buffer, and is aligned.
                unsafe {
                    self.device.cmd_fill_buffer(
                        self.commands,
                        buffer,
                        offset.into(),
                        range.len.into(),
                        word,
                    )
                }
            }
            Action::Write(staging, range) => {
                let target = self.reach(range, true, None);
                self.copy((staging.buffer, 0), target, range.len);
            }
            Action::Read(range, staging) => {
                let source = self.reach(range, false, None);
                self.copy(source, (staging.buffer, 0), range.len);
            }
            _ => return,
        }
        self.session.barrier(self.commands);
    }

    /// Brings what a dispatch reaches up to date, and then marks what it outdates.
    fn prepare(&mut self, launch: &Launch) {
        for marking in [false, true] {
            for used in &launch.uses {
                match *used {
                    BoundMemory::Buffer(ref range, written) => {
                        self.reach(range, marking && written, None);
                    }
                    BoundMemory::Image(index, written) if !marking || written => {
                        for range in
                            self.resources.images[index].ranges().cloned().collect::<Vec<_>>()
                        {
                            self.reach(&range, marking, Some(index));
                        }
                        let image = &mut self.resources.images[index];
                        if marking {
                            image.age = Freshness::Newer;
                        } else if image.age == Freshness::Older {
                            image.load(self.session, self.commands);
                        }
                    }
                    BoundMemory::Image(..) => {}
                }
            }
        }
    }

    fn dispatch(&mut self, launch: &Launch) {
        let (device, commands, compute) =
            (self.device, self.commands, vk::PipelineBindPoint::COMPUTE);
        let layout = launch.pipeline.layout;
        // SAFETY: the set and the push constants were made for this layout, and the counts checked.
        unsafe {
            device.cmd_bind_pipeline(commands, compute, launch.pipeline.handle);
            device.cmd_bind_descriptor_sets(commands, compute, layout, 0, &[launch.set], &[]);
            if !launch.pushed.is_empty() {
                device.cmd_push_constants(
                    commands,
                    layout,
                    vk::ShaderStageFlags::COMPUTE,
                    0,
                    &launch.pushed,
                );
            }
            match (&launch.dispatch.groups, launch.dispatch.base_group) {
                (&Groups::Direct([x, y, z]), [0, 0, 0]) => device.cmd_dispatch(commands, x, y, z),
                (&Groups::Direct([x, y, z]), [i, j, k]) => {
                    device.cmd_dispatch_base(commands, i, j, k, x, y, z)
                }
                (Groups::Indirect(counts), _) => {
                    let buffer = self.resources.mirrors[&counts.allocation.id()].buffer;
                    device.cmd_dispatch_indirect(commands, buffer, counts.offset.into());
                }
            }
        }
        self.is_ordered = false;
    }
}
