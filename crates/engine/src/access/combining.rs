//! Gathers a thread's atomic additions to a buffer, where nothing reads the sums before the dispatch
//! ends. Threads would otherwise spend their time passing the same cache lines back and forth.

use warpscope_kernel::{AccessKind, Atomic, Kernel, Op, Storage, Target, VariableId};
use warpscope_lanes::Window;
use warpscope_memory::BufferRange;

use crate::Launch;

/// With a sum beside each, they fit a core's second-level cache with room to spare.
const ENTRIES: usize = 1 << 14;

/// The buffers that a kernel only adds to, with no use for the old values.
pub(crate) fn only_added_to(kernel: &Kernel) -> Vec<VariableId> {
    let (mut added, mut others) = (Vec::new(), Vec::new());
    for (id, site) in kernel.function.live_sites() {
        let Some(access) = site.access() else { continue };
        let Target::Variable(variable) = access.target else { return Vec::new() };
        let only_adds = access.kind == AccessKind::Atomic(Atomic::Update(Op::Add))
            && !kernel.facts.result_used[id.index()]
            && !access.orders_memory();
        if only_adds { &mut added } else { &mut others }.push(variable);
    }
    added.sort();
    added.dedup();
    added.retain(|variable| !others.contains(variable));
    added
}

/// A cache of what is still to be added to the words of one buffer.
pub(crate) struct Sums<'a> {
    pub variable: VariableId,
    range: &'a BufferRange,
    /// Each word's address in the allocation, and the sum. Empty until the first addition.
    entries: Vec<(u32, u32)>,
}

impl<'a> Sums<'a> {
    /// `None` unless it is one buffer, whose bytes nothing else is bound to.
    pub fn new(kernel: &Kernel, launch: &Launch<'a>, variable: VariableId) -> Option<Self> {
        let Storage::Resource(resource) = kernel.function.variable(variable).storage else {
            return None;
        };
        let [descriptor] = &launch.bindings.get(resource.0 as usize)?[..] else { return None };
        let range = descriptor.buffer()?;
        let sharing =
            launch.bindings.iter().flatten().filter(|it| it.ranges().any(|it| it.overlaps(range)));
        (sharing.count() == 1).then_some(Self { variable, range, entries: Vec::new() })
    }

    /// The address is that of an aligned word in the range.
    #[inline(always)]
    pub fn add(&mut self, address: u32, addend: u32) {
        if self.entries.is_empty() {
            self.entries =
                vec![(0, 0); ENTRIES.min(self.range.len as usize / 4).next_power_of_two()];
        }
        let position = (address as usize / 4) & (self.entries.len() - 1);
        let entry = &mut self.entries[position];
        if entry.0 != address {
            write_out(self.range, std::mem::replace(entry, (address, 0)));
        }
        entry.1 = entry.1.wrapping_add(addend);
    }
}

impl Drop for Sums<'_> {
    fn drop(&mut self) {
        self.entries.iter().for_each(|&entry| write_out(self.range, entry));
    }
}

#[inline]
fn write_out(range: &BufferRange, (address, sum): (u32, u32)) {
    if sum != 0 {
        let cell = Window::new(&range.allocation, address, 0, 0, 4).cell(0);
        cell.update(true, |old| Some(old.wrapping_add(sum.into())));
    }
}
