//! Which vertices an indexed draw reads, found from its indices.

use std::ops::Range;

use crate::driver::{self, integer};
use crate::mirror::scratch;

#[derive(Clone, Copy)]
pub struct Indices {
    pub count: u32,
    /// The size of one, and the offset of the first in the bound buffer.
    pub bytes: usize,
    pub offset: usize,
    /// It is added to each.
    pub base: i32,
}

impl Indices {
    /// From the lowest to the highest. `None` if they cannot be read.
    pub fn vertices(&self) -> Option<Range<usize>> {
        let buffer = Some(driver::bound_buffer(gl::ELEMENT_ARRAY_BUFFER)).filter(|&it| it != 0)?;
        let restart = self.restart();
        let copy = scratch("", u64::from(self.count) * self.bytes as u64).ok()?;
        driver::read_buffer_from(buffer, self.offset.try_into().ok()?, &copy);
        let copy = (driver::take_error() == gl::NO_ERROR).then(|| copy.to_vec())?;
        let value = |index: &[u8]| index.iter().rfold(0, |high, &low| high << 8 | u32::from(low));
        let indices = copy.chunks(self.bytes).map(value).filter(|&index| Some(index) != restart);
        let vertices = indices.map(|index| index.saturating_add_signed(self.base) as usize);
        let spans = vertices.map(|vertex| vertex..vertex + 1);
        spans.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))
    }

    /// The index that stands for no vertex.
    fn restart(&self) -> Option<u32> {
        if integer(gl::PRIMITIVE_RESTART_FIXED_INDEX) != 0 {
            return Some(u32::MAX >> (32 - 8 * self.bytes));
        }
        let is_chosen = !driver::is_es() && integer(gl::PRIMITIVE_RESTART) != 0;
        is_chosen.then(|| integer(gl::PRIMITIVE_RESTART_INDEX))
    }
}
