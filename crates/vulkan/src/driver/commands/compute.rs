//! Binding and dispatching.

use std::ffi::c_void;

use ash::vk::{self, PipelineBindPoint as BindPoint};
use warpscope_commands::Groups;

use super::{note, record};
use crate::driver::descriptors::{read_template, read_write};
use crate::driver::device::Child;
use crate::driver::ffi::slice;
use crate::tracker::Result;

pub extern "system" fn bind_pipeline(buffer: &Child, point: BindPoint, pipeline: vk::Pipeline) {
    if point == BindPoint::COMPUTE {
        note(buffer, |recorder| recorder.bind_pipeline(pipeline));
    }
}

pub unsafe extern "system" fn bind_sets(
    buffer: &Child,
    point: BindPoint,
    _: vk::PipelineLayout,
    first: u32,
    count: u32,
    sets: *const vk::DescriptorSet,
    offset_count: u32,
    offsets: *const u32,
) {
    // SAFETY: valid usage.
    let (sets, offsets) = unsafe { (slice(sets, count), slice(offsets, offset_count)) };
    if point == BindPoint::COMPUTE {
        record(buffer, |recorder| recorder.bind_sets(first, sets, offsets));
    }
}

pub unsafe extern "system" fn push_set(
    buffer: &Child,
    _: BindPoint,
    layout: vk::PipelineLayout,
    number: u32,
    count: u32,
    writes: *const vk::WriteDescriptorSet,
) {
    // SAFETY: valid usage.
    let writes: Result<Vec<_>> =
        unsafe { slice(writes, count).iter().map(|it| read_write(it)).collect() };
    record(buffer, |recorder| recorder.push_descriptors(layout, number, &writes?));
}

pub unsafe extern "system" fn push_set_with_template(
    buffer: &Child,
    template: vk::DescriptorUpdateTemplate,
    layout: vk::PipelineLayout,
    number: u32,
    data: *const c_void,
) {
    record(buffer, |recorder| {
        // SAFETY: valid usage.
        let writes = unsafe { read_template(recorder.objects, template, data) }?;
        recorder.push_descriptors(layout, number, &writes)
    });
}

pub unsafe extern "system" fn push_constants(
    buffer: &Child,
    _: vk::PipelineLayout,
    _: vk::ShaderStageFlags,
    offset: u32,
    len: u32,
    values: *const u8,
) {
    // SAFETY: valid usage.
    let values = unsafe { slice(values, len) };
    record(buffer, |recorder| recorder.push_constants(offset, values));
}

pub extern "system" fn dispatch(buffer: &Child, x: u32, y: u32, z: u32) {
    record(buffer, |recorder| {
        recorder.dispatch("vkCmdDispatch", [0; 3], Groups::Direct([x, y, z]))
    });
}

pub extern "system" fn dispatch_base(
    buffer: &Child,
    base_x: u32,
    base_y: u32,
    base_z: u32,
    x: u32,
    y: u32,
    z: u32,
) {
    let (base, groups) = ([base_x, base_y, base_z], Groups::Direct([x, y, z]));
    record(buffer, |recorder| recorder.dispatch("vkCmdDispatchBase", base, groups));
}

pub extern "system" fn dispatch_indirect(buffer: &Child, counts: vk::Buffer, offset: u64) {
    record(buffer, |recorder| recorder.dispatch_indirect(counts, offset));
}
