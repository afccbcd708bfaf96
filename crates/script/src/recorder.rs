//! Collects a script's steps and expectations, within limits on their number and size.

use std::path::Path;
use std::sync::Arc;

use warpscope_commands::{Barrier, Command, Dispatch, Holder, HostPath, Origin, Step, Workload};
use warpscope_memory::{Allocation, BufferRange, ImageView};
use warpscope_shader::Api;

use crate::Script;
use crate::error::{Error, Result};
use crate::expectation::{Expectation, Pixels, Test, Tolerance, Values};

const MAX_STEPS: usize = 1 << 20;
/// For the resources and readbacks of one script together.
pub(crate) const MAX_BYTES: u64 = 1 << 30;

pub(crate) struct Recorder {
    api: Api,
    path: String,
    /// The line of the statement that is being recorded.
    pub(crate) line: u32,
    steps: Vec<Step>,
    expectations: Vec<Expectation>,
    readbacks: usize,
    bytes: u64,
}

/// How much had been recorded at some point.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    steps: usize,
    expectations: usize,
    readbacks: usize,
    bytes: u64,
}

impl Recorder {
    pub(crate) fn new(api: Api, path: &Path) -> Self {
        let (path, steps, expectations) = (path.display().to_string(), Vec::new(), Vec::new());
        Self { api, path, line: 1, steps, expectations, readbacks: 0, bytes: 0 }
    }

    pub(crate) fn finish(self) -> Script {
        let workload = Workload::new(self.api, self.steps);
        Script { workload, expectations: self.expectations }
    }

    /// Counts memory against the limit, before it is allocated.
    pub(crate) fn reserve(&mut self, bytes: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > MAX_BYTES {
            return Err(Error::invalid(
                "a script's resources and readbacks may take at most 1 GiB",
            ));
        }
        Ok(())
    }

    /// A new buffer. `fill` gets its bytes, which are zero.
    pub(crate) fn allocate(
        &mut self,
        name: &str,
        bytes: u64,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<BufferRange> {
        self.reserve(bytes)?;
        let mut allocation =
            Allocation::zeroed(name, bytes).map_err(|error| Error::invalid(error.to_string()))?;
        fill(allocation.bytes_mut());
        Ok(BufferRange::whole(Arc::new(allocation)))
    }

    pub(crate) fn allocate_copy(&mut self, name: &str, bytes: &[u8]) -> Result<BufferRange> {
        self.allocate(name, bytes.len() as u64, |into| into.copy_from_slice(bytes))
    }

    fn push(&mut self, label: &str, command: Command) -> Result<()> {
        check_steps(self.steps.len() + 1)?;
        let label = format!("line {} ({label})", self.line);
        let origin = Origin { label, place: Some((self.path.clone(), self.line)) };
        self.steps.push(Step { command, origin });
        Ok(())
    }

    /// A command on the device, which everything after it waits for.
    pub(crate) fn submit(&mut self, label: &str, command: Command) -> Result<()> {
        self.push(label, command)?;
        // It has no place, since the script's author did not write it and cannot remove it.
        let origin = Origin { label: "implicit barrier".into(), place: None };
        self.steps.push(Step { command: Command::Barrier(Barrier::Full), origin });
        self.push("implicit wait", Command::Finish)
    }

    pub(crate) fn dispatch(&mut self, label: &str, dispatch: Dispatch) -> Result<()> {
        let descriptors = dispatch.bindings.iter().map(|descriptors| descriptors.len() + 1);
        self.reserve(descriptors.sum::<usize>() as u64 * 128)?;
        self.submit(label, Command::Dispatch(dispatch))
    }

    pub(crate) fn write(
        &mut self,
        buffer: &BufferRange,
        offset: u32,
        bytes: Vec<u8>,
    ) -> Result<()> {
        let range = part(buffer, offset.into(), bytes.len() as u64)?;
        let (holder, path) = (Holder::Buffer, HostPath::Api);
        self.push("write", Command::HostWrite { holder, range, bytes, path })
    }

    /// Reads the ranges back, and expects `test` of them.
    pub(crate) fn expect(
        &mut self,
        holder: Holder,
        ranges: &[&BufferRange],
        test: Test,
    ) -> Result<()> {
        let (line, readback, subject) = (self.line, self.readbacks, ranges[0].name().into());
        self.expectations.push(Expectation { line, readback, subject, test: Arc::new(test) });
        for &range in ranges {
            self.reserve(range.len.into())?;
            self.readbacks += 1;
            let (range, path) = (range.clone(), HostPath::Api);
            self.push("expectation", Command::HostRead { holder, range, path })?;
        }
        Ok(())
    }

    /// An expectation that has already failed.
    pub(crate) fn refute(&mut self, why: &str) {
        let (line, readback, test) = (self.line, self.readbacks, Arc::new(Test::Refuted));
        self.expectations.push(Expectation { line, readback, subject: why.into(), test });
    }

    pub(crate) fn expect_values(&mut self, buffer: &BufferRange, values: Values) -> Result<()> {
        let range =
            part(buffer, values.offset.into(), values.data.span(values.expected.len()) as u64)?;
        self.expect(Holder::Buffer, &[&range], Test::Values(values))
    }

    /// Expects a colour in a rectangle (x, y, width, height) of an image's first level and layer.
    pub(crate) fn expect_pixels(
        &mut self,
        image: &ImageView,
        [x, y, width, height]: [u32; 4],
        colour: Vec<f64>,
        tolerances: Vec<Tolerance>,
    ) -> Result<()> {
        let (level, format) = (&image.levels[0], image.format);
        let last = |first: u32, count: u32| first.checked_add(count.checked_sub(1)?);
        let range = || {
            let start = level.offset(format, [x, y, 0])?;
            let end =
                level.offset(format, [last(x, width)?, last(y, height)?, 0])? + format.bytes();
            level.bytes.slice((start - level.bytes.offset).into(), (end - start).into())
        };
        let [image_width, image_height, _] = level.size;
        let range = range().ok_or_else(|| {
            Error::invalid(format!(
                "{width} by {height} texels at ({x}, {y}) do not fit in `{}`, which is \
                 {image_width} by {image_height}",
                level.bytes.name()
            ))
        })?;
        let (origin, size) = ([x, y], [width, height]);
        let pixels = Pixels { format, image_width, origin, size, colour, tolerances };
        self.expect(Holder::Image, &[&range], Test::Pixels(pixels))
    }

    pub(crate) fn mark(&self) -> Mark {
        let (steps, expectations) = (self.steps.len(), self.expectations.len());
        Mark { steps, expectations, readbacks: self.readbacks, bytes: self.bytes }
    }

    /// Makes what was recorded since `start` happen `count` times in all, which is at least once.
    pub(crate) fn repeat(&mut self, start: Mark, count: u32) -> Result<()> {
        let end = self.mark();
        let more = if end.steps == start.steps { 0 } else { count as usize - 1 };
        check_steps((end.steps - start.steps).saturating_mul(more).saturating_add(end.steps))?;
        self.reserve((end.bytes - start.bytes).saturating_mul(more as u64))?;
        for _ in 0..more {
            let (first, shift) = (self.expectations.len(), self.readbacks - start.readbacks);
            self.steps.extend_from_within(start.steps..end.steps);
            self.expectations.extend_from_within(start.expectations..end.expectations);
            self.expectations[first..].iter_mut().for_each(|copy| copy.readback += shift);
            self.readbacks += end.readbacks - start.readbacks;
        }
        Ok(())
    }
}

fn check_steps(steps: usize) -> Result<()> {
    if steps > MAX_STEPS {
        return Err(Error::invalid(format!("a script may have at most {MAX_STEPS} steps")));
    }
    Ok(())
}

/// A part of a buffer, which must fit.
pub(crate) fn part(buffer: &BufferRange, offset: u64, len: u64) -> Result<BufferRange> {
    buffer.slice(offset, len).ok_or_else(|| {
        let (name, size) = (buffer.name(), buffer.len);
        Error::invalid(format!(
            "{len} bytes at offset {offset} do not fit in the {size} of `{name}`"
        ))
    })
}
