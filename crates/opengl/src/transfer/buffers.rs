//! Calls that read, write or replace a buffer's bytes.

use warpscope_commands::{DrawUse, Holder};

use super::Transfer;
use crate::group::Group;
use crate::region::{Object, Region};
use crate::{Name, driver};

/// Uploads up to this size may be uniforms, by which the monitor tells dispatches apart.
const UNIFORM_BYTES: usize = 4096;

impl Group {
    pub fn use_buffer(&mut self, how: Transfer, buffer: Name, offset: usize, size: usize) {
        let ranges = self.mirrors.ranges(&Region::bytes(buffer, offset, size));
        self.transfer(how, (Holder::Buffer, ranges));
    }

    pub fn upload(&mut self, buffer: Name, offset: usize, bytes: &[u8]) {
        self.use_buffer(Transfer::Upload, buffer, offset, bytes.len());
        self.mirror_uniforms(buffer, offset, bytes);
    }

    fn mirror_uniforms(&self, buffer: Name, offset: usize, bytes: &[u8]) {
        let range = self.mirrors.buffer(buffer, offset, bytes.len());
        if let Some(range) = range.filter(|_| bytes.len() <= UNIFORM_BYTES) {
            range.allocation.write(range.offset as usize, &bytes[..range.len as usize]);
        }
    }

    pub fn copy_buffer(&mut self, from: (Name, usize), to: (Name, usize), size: usize) {
        let [from, to] = [from, to].map(|(buffer, offset)| {
            (Holder::Buffer, self.mirrors.ranges(&Region::bytes(buffer, offset, size)))
        });
        self.copy(from, to);
    }

    /// `pointer` is an offset if a query buffer is bound.
    pub fn read_query(&mut self, what: u32, pointer: usize, size: usize) {
        match self.context.has_query_buffers.then(|| driver::bound_buffer(gl::QUERY_BUFFER)) {
            Some(buffer @ 1..) => self.store_query(buffer, pointer, size),
            _ if what == gl::QUERY_RESULT => self.read_back(),
            _ => {}
        }
    }

    pub fn store_query(&mut self, buffer: Name, offset: usize, size: usize) {
        self.note_uses([(DrawUse::QueryResult, Region::bytes(buffer, offset, size))]);
    }

    /// Its contents are given up, so no earlier use matters any more.
    pub fn orphan(&mut self, buffer: Name) {
        self.draws.forget_read_of(Object::Buffer(buffer));
        if let Some(whole) = self.mirrors.whole_buffer(buffer) {
            self.mappings.persistent.entry(buffer).and_modify(|it| it.retire(u64::MAX));
            self.monitor.forget(whole.allocation.id());
            self.draws.forget_noted();
        }
    }

    /// The buffer gets new storage, which starts with `bytes`. A mirror that still fits is kept,
    /// so that a loop which orphans its buffers is seen to repeat.
    pub fn replace_buffer(&mut self, buffer: Name, size: usize, bytes: &[u8]) {
        self.end_mapping(buffer);
        self.orphan(buffer);
        if self.mirrors.whole_buffer(buffer).is_some_and(|old| old.len as usize != size) {
            self.mirrors.remove(Object::Buffer(buffer));
        }
        self.mirror_uniforms(buffer, 0, bytes);
    }
}
