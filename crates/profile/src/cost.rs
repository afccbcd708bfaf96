//! What one workgroup asks of a device, in seconds.

/// Something that workgroups share, and that can be kept busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    /// A multiprocessor's schedulers and arithmetic pipes.
    Issue,
    /// A multiprocessor's first-level cache and shared memory.
    Ports,
    /// A multiprocessor's texture unit, through which all images go.
    Textures,
    /// A multiprocessor's share of the last-level cache's bandwidth.
    Cache,
    Memory,
    /// The longest queue of buffer atomics.
    Atomics,
}

pub(crate) const UNITS: usize = 6;
/// The units before this index belong to a multiprocessor, and the rest to the whole device.
pub(crate) const LOCAL_UNITS: usize = Unit::Memory as usize;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cost {
    /// How long the workgroup lives if it never waits for a unit.
    pub latency: f32,
    /// How long it keeps each [`Unit`] busy.
    pub busy: [f32; UNITS],
}

impl Cost {
    pub fn add(&mut self, other: &Self) {
        self.latency += other.latency;
        for (mine, theirs) in self.busy.iter_mut().zip(other.busy) {
            *mine += theirs;
        }
    }

    pub fn times(self, factor: f32) -> Self {
        Self { latency: self.latency * factor, busy: self.busy.map(|busy| busy * factor) }
    }
}
