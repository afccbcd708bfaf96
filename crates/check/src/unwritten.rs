//! Outputs of which part is never stored.

use std::ops::Range;

use warpscope_commands::{Command, Step, Workload};
use warpscope_findings::Finding;
use warpscope_kernel::dependence::{Dependence, Depth};
use warpscope_kernel::{Class, Function, SiteId, Storage, Target};
use warpscope_memory::{AllocationId, BufferRange, Descriptor};
use warpscope_queue::DispatchRun;
use warpscope_shader::{Layout, Location};

use crate::byte_set::{ByteSet, runs};
use crate::describe;
use crate::dispatch::Touched;

/// The elements or texels of an output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    /// Of the first, in the allocation.
    offset: u64,
    stride: u64,
    pub size: [u64; 3],
    pub is_image: bool,
}

/// The last dispatch that stored to an output.
pub struct Writer {
    pub location: Location,
    pub groups: [u32; 3],
    pub workgroup_size: [u32; 3],
    /// No other dispatch did.
    pub is_alone: bool,
    pub grid: Grid,
}

struct Output {
    range: BufferRange,
    written: ByteSet,
    writer: Option<Writer>,
    /// Nothing has shown that it is meant to be written only in part.
    is_dense: bool,
    /// Data decide what is stored, so only a dispatch that is too small counts against it.
    follows_data: bool,
    /// A dispatch has read it since it was last written, so it only carries values between them.
    is_consumed: bool,
}

/// What of an output was stored, and what was not.
pub struct Shortfall<'a> {
    pub name: &'a str,
    pub writer: &'a Writer,
    pub missing: u64,
    /// The first that is missing.
    pub first: [u64; 3],
    /// The size of the box at the origin that was stored, if it is just such a box.
    pub stored: Option<[u64; 3]>,
    /// The workgroup count that would cover it, if it is the count that falls short.
    pub covering: Option<[u64; 3]>,
}

#[derive(Default)]
pub struct Outputs(Vec<Output>);

impl Outputs {
    pub fn of(workload: &Workload) -> Self {
        let is_guessed = |id| workload.defaults.iter().any(|it| it.guessed_size == Some(id));
        let outputs = workload.blank.iter().filter(|range| {
            let id = range.allocation.id();
            !is_guessed(id)
                && workload.steps.iter().any(|step| may_store_to(step, id))
                && !workload.steps.iter().any(|step| transfers_to(step, id))
        });
        let output = |range: &BufferRange| Output {
            range: range.clone(),
            written: ByteSet::default(),
            writer: None,
            is_dense: true,
            follows_data: false,
            is_consumed: false,
        };
        Self(outputs.map(output).collect())
    }

    /// The allocations whose touched bytes it needs.
    pub fn watched(&self) -> impl Iterator<Item = AllocationId> {
        self.0.iter().filter(|it| it.is_dense).map(|it| it.range.allocation.id())
    }

    pub fn record(&mut self, run: &DispatchRun<'_>, footprint: &[Touched]) {
        for output in self.0.iter_mut().filter(|it| it.is_dense) {
            let own =
                || footprint.iter().filter(|it| it.allocation == output.range.allocation.id());
            let stores: Vec<_> = own().filter(|it| it.wrote).map(|it| it.site).collect();
            let Some(&last) = stores.last() else {
                output.is_consumed |= own().next().is_some();
                continue;
            };
            let function = &run.kernel().function;
            let grid = grid(run, last, &output.range);
            // An image that is updated in place has contents, although the user gave none.
            let is_updated =
                own().any(|it| !it.wrote) && !output.range.allocation.starts_undefined();
            output.is_dense = !is_updated && grid.is_some();
            output.follows_data |= data_decide(function, &stores);
            own().filter(|it| it.wrote).for_each(|it| output.written.absorb(it.bytes.clone()));
            let location = run.dispatch.shader.locate(function.site(last).word);
            let (groups, is_alone) = (run.launch.groups, output.writer.is_none());
            let workgroup_size = run.kernel().geometry.workgroup_size;
            output.writer =
                grid.map(|grid| Writer { location, groups, workgroup_size, is_alone, grid });
            output.is_consumed = false;
        }
    }

    /// After the last step. Reading an undefined buffer is judged where it happens.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.0.iter().filter(|it| it.is_dense).filter_map(|output| {
            let writer =
                output.writer.as_ref().filter(|it| it.grid.is_image || !output.is_consumed)?;
            let shortfall = shortfall(output.range.name(), writer, &output.gaps(writer.grid))?;
            (!output.follows_data || shortfall.covering.is_some())
                .then(|| describe::unwritten::shortfall(&shortfall))
        })
    }

    /// After the last step: the bytes of each output that hold elements which nothing stored.
    pub fn unwritten(&self) -> Vec<(AllocationId, Vec<Range<u64>>)> {
        let each = self.0.iter().filter(|it| it.is_dense).filter_map(|output| {
            let grid = output.writer.as_ref()?.grid;
            let byte = |element| grid.offset + element * grid.stride;
            let bytes = output.gaps(grid).into_iter().map(|gap| byte(gap.start)..byte(gap.end));
            Some((output.range.allocation.id(), bytes.collect()))
        });
        each.collect()
    }
}

impl Output {
    /// The runs of elements of which no byte was stored.
    fn gaps(&self, Grid { offset, stride, size, .. }: Grid) -> Vec<Range<u64>> {
        let words = self.written.pages::<64>().flat_map(|(page, words)| (page * 64..).zip(words));
        let (count, mut next, mut gaps) = (size.iter().product::<u64>(), 0, Vec::new());
        for run in runs(words) {
            let [start, end] = [run.start, run.end].map(|it| u64::from(it).saturating_sub(offset));
            gaps.extend(Some(next..count.min(start / stride)).filter(|gap| !gap.is_empty()));
            next = next.max(end.div_ceil(stride));
        }
        gaps.extend(Some(next..count).filter(|gap| !gap.is_empty()));
        gaps
    }
}

fn shortfall<'a>(name: &'a str, writer: &'a Writer, gaps: &[Range<u64>]) -> Option<Shortfall<'a>> {
    let size @ [width, height, _] = writer.grid.size;
    let place = |index: u64| [index % width, index / width % height, index / width / height];
    let (first, count) = (place(gaps.first()?.start), size.iter().product::<u64>());
    let missing = gaps.iter().map(|gap| gap.end - gap.start).sum::<u64>();
    // The box from the origin around all that lies between the gaps.
    let starts = [0].into_iter().chain(gaps.iter().map(|gap| gap.end));
    let ends = gaps.iter().map(|gap| gap.start).chain([count]);
    let mut extent = [0; 3];
    for (start, end) in starts.zip(ends).filter(|(start, end)| start < end) {
        let (from, to) = (place(start), place(end - 1));
        for axis in 0..3 {
            let wraps = from[axis + 1..] != to[axis + 1..];
            extent[axis] = extent[axis].max(if wraps { size[axis] } else { to[axis] + 1 });
        }
    }
    let stored = (extent.iter().product::<u64>() == count - missing).then_some(extent);
    let covering = stored.filter(|_| missing < count).and_then(|stored| covering(writer, stored));
    (missing < count).then_some(Shortfall { name, writer, missing, first, stored, covering })
}

/// `None` unless each workgroup stored one element, or each invocation as many as the others.
fn covering(writer: &Writer, stored: [u64; 3]) -> Option<[u64; 3]> {
    let (mut groups, size) = (writer.groups.map(u64::from), writer.grid.size);
    if !writer.is_alone || (size[1..] == [1, 1] && groups[1..] != [1, 1]) {
        return None;
    }
    for axis in (0..3).filter(|&axis| stored[axis] < size[axis]) {
        let tile =
            stored[axis].is_multiple_of(groups[axis]).then(|| stored[axis] / groups[axis])?;
        let is_even = tile == 1 || tile.is_multiple_of(writer.workgroup_size[axis].into());
        groups[axis] = is_even.then(|| size[axis].div_ceil(tile))?;
    }
    Some(groups)
}

fn may_store_to(step: &Step, id: AllocationId) -> bool {
    let Command::Dispatch(dispatch) = &step.command else { return false };
    crate::reach::declared(dispatch).any(|it| it.writable && it.range.allocation.id() == id)
}

fn transfers_to(step: &Step, id: AllocationId) -> bool {
    let is_own = |range: &BufferRange| range.allocation.id() == id;
    match &step.command {
        Command::Copy { regions, .. } => regions.iter().any(|(_, to)| is_own(to)),
        Command::Fill { range, .. } | Command::HostWrite { range, .. } => is_own(range),
        _ => false,
    }
}

/// How a store sees an output. `None` unless it is bound whole, as an image or an array.
fn grid(run: &DispatchRun<'_>, store: SiteId, output: &BufferRange) -> Option<Grid> {
    let function = &run.kernel().function;
    let Target::Variable(variable) = function.site(store).access()?.target else { return None };
    let Storage::Resource(id) = function.variable(variable).storage else { return None };
    let is_whole = |range: &BufferRange| {
        (range.allocation.id(), range.offset, range.len)
            == (output.allocation.id(), output.offset, output.len)
    };
    let offset = u64::from(output.offset);
    run.dispatch.bindings.get(id.0 as usize)?.iter().find_map(|descriptor| match descriptor {
        Descriptor::Image(view) if is_whole(&view.levels[0].bytes) => {
            let (stride, size) = (view.format.bytes().into(), view.levels[0].size.map(u64::from));
            Some(Grid { offset, stride, size, is_image: true })
        }
        Descriptor::Buffer(range) if is_whole(range) => {
            let layout = run.dispatch.shader.reflection.resources[id.0 as usize].kind.layout()?;
            let (start, stride, most) = last_array(layout)?;
            let count = (u64::from(range.len).checked_sub(start)?.checked_div(stride)?).min(most);
            Some(Grid {
                offset: offset + start,
                stride,
                size: [count.max(1), 1, 1],
                is_image: false,
            })
        }
        _ => None,
    })
}

/// The offset, stride and greatest length of the array that a type ends in.
fn last_array(layout: &Layout) -> Option<(u64, u64, u64)> {
    match layout {
        Layout::Array { count, stride, .. } => {
            Some((0, (*stride).into(), count.map_or(u64::MAX, u64::from)))
        }
        Layout::Struct(members) => {
            let last = members.last()?;
            let (offset, stride, most) = last_array(&last.layout)?;
            Some((offset + u64::from(last.offset), stride, most))
        }
        _ => None,
    }
}

/// Whether the contents of buffers or images decide where any of these stores goes, or whether it
/// runs, as in a scatter or a compaction.
fn data_decide(function: &Function, stores: &[SiteId]) -> bool {
    let graph = Dependence::of(function);
    let is_own = |site: Option<(SiteId, _)>| site.is_some_and(|(id, _)| stores.contains(&id));
    let own = graph.accesses.iter().filter(|it| is_own(function.site_of(it.instruction)));
    let deciding = own.flat_map(|store| {
        let guards = graph.all_guards(store.block).into_iter();
        let guards = guards.filter_map(|guard| graph.condition(guard.block));
        guards.chain(store.address().iter().copied())
    });
    let loads = graph.slice(deciding, Depth::Choices).into_iter().filter_map(|it| graph.load(it));
    loads.into_iter().any(|load| {
        let is_data = !matches!(load.access.class, Class::Uniform | Class::Private | Class::Shared);
        is_data || load.access.kind.is_atomic()
    })
}
