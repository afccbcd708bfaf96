//! The memory of a capture. Ranges that overlap become one buffer, and images lie in buffers.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use toml::{Table, Value};
use warpscope_commands::{Command, Dispatch, Groups, Step};
use warpscope_memory::{BufferRange, Descriptor, ImageView};

use super::{COMPARISON, table, unique_name};

pub(super) struct CapturedMemory {
    /// Sorted by allocation and offset. None overlaps another.
    blocks: Vec<Block>,
    /// By device address. The job keeps the program's addresses, since its memory holds them.
    addressable: BTreeMap<u64, BufferRange>,
}

struct Block {
    name: String,
    range: BufferRange,
    may_change: bool,
}

impl CapturedMemory {
    pub fn used_by(steps: &[Step]) -> Self {
        let mut uses: Vec<_> = steps.iter().flat_map(|step| ranges_used(&step.command)).collect();
        uses.sort_by_key(|(range, _)| range.device_address());
        let mut blocks: Vec<Block> = Vec::new();
        for (range, may_change) in uses {
            match blocks.last_mut().filter(|last| joins(&last.range, &range)) {
                Some(last) => {
                    last.range.len =
                        last.range.len.max(range.offset + range.len - last.range.offset);
                    last.may_change |= may_change;
                }
                None => {
                    let is_taken =
                        |name: &str| blocks.iter().any(|b| b.name.eq_ignore_ascii_case(name));
                    blocks.push(Block {
                        name: unique_name(range.name(), is_taken),
                        range,
                        may_change,
                    });
                }
            }
        }
        let dispatches = steps.iter().filter_map(|step| match &step.command {
            Command::Dispatch(dispatch) => Some(&dispatch.addressable),
            _ => None,
        });
        let mut buffers: Vec<_> = dispatches.flatten().collect();
        // Of those that start at one address, the longest stays.
        buffers.sort_by_key(|buffer| buffer.range.len);
        let addressable = buffers.iter().map(|it| (it.address, it.range.clone())).collect();
        Self { blocks, addressable }
    }

    /// The part of each buffer that lies in the range.
    pub fn parts(&self, range: &BufferRange) -> impl Iterator<Item = Table> {
        let (start, end) = addresses(range);
        let first = self.blocks.partition_point(|block| addresses(&block.range).1 < start);
        let near = self.blocks[first..].iter().take_while(move |b| b.range.device_address() <= end);
        near.filter_map(move |block| {
            let (own_start, own_end) = addresses(&block.range);
            let (from, to) = (start.max(own_start), end.min(own_end));
            let (name, offset, len) = (block.name.as_str(), from - own_start, to - from);
            (from < to || start == end)
                .then(|| table! { "buffer": name, "offset": offset as i64, "bytes": len as i64 })
        })
    }

    /// How a step names one of the ranges that the steps use.
    pub fn target(&self, range: &BufferRange) -> Table {
        self.parts(range).next().expect("every range that a step uses lies in one buffer")
    }

    /// Writes the contents as they are now, and returns the job's `buffers`.
    pub fn save(&self, folder: &Path, has_families: bool) -> io::Result<Table> {
        let mut buffers = BTreeMap::new();
        for block in &self.blocks {
            let file = format!("{}.bin", block.name);
            fs::write(folder.join(&file), block.range.to_vec())?;
            let mut keys = table! { "file": file };
            // The steps do not tell who owned it, and the run itself has checked that.
            keys.extend(has_families.then(|| ("sharing".to_owned(), "concurrent".into())));
            buffers.insert(block.name.clone(), keys);
        }
        for (address, range) in &self.addressable {
            self.add_address(&mut buffers, *address, range);
        }
        Ok(buffers.into_iter().map(|(name, keys)| (name, Value::from(keys))).collect())
    }

    /// Gives a buffer the address, or else an alias of part of one.
    fn add_address(
        &self,
        buffers: &mut BTreeMap<String, Table>,
        address: u64,
        range: &BufferRange,
    ) {
        let address = table! { "address": format!("{address:#x}") };
        let whole = self.blocks.iter().find(|block| addresses(&block.range) == addresses(range));
        match whole.and_then(|block| buffers.get_mut(&block.name)) {
            Some(keys) if !keys.contains_key("address") => keys.extend(address),
            _ => {
                let mut alias = self.target(range);
                let owner = alias.remove("buffer");
                alias.extend(owner.map(|it| ("alias".to_owned(), it)).into_iter().chain(address));
                buffers.insert(unique_name(range.name(), |name| buffers.contains_key(name)), alias);
            }
        }
    }

    /// Writes what the steps may have changed, and returns the steps that expect it.
    pub fn save_results(&self, folder: &Path) -> io::Result<Vec<Table>> {
        let saved = self.blocks.iter().filter(|block| block.may_change).map(|block| {
            let file = format!("{}.after.bin", block.name);
            fs::write(folder.join(&file), block.range.to_vec())?;
            Ok(table! { "read": block.name.as_str(), "expect": file, "label": COMPARISON })
        });
        saved.collect()
    }
}

fn addresses(range: &BufferRange) -> (u64, u64) {
    (range.device_address(), range.device_address() + u64::from(range.len))
}

/// Whether a range overlaps an earlier one, or continues the same resource.
fn joins(earlier: &BufferRange, range: &BufferRange) -> bool {
    let (end, start) = (addresses(earlier).1, range.device_address());
    start < end || (start == end && earlier.name() == range.name())
}

/// From the start of the first level to the end of the last.
pub(super) fn extent_of(view: &ImageView) -> BufferRange {
    let (first, last) = (&view.levels[0].bytes, &view.levels[view.levels.len() - 1].bytes);
    BufferRange { len: last.offset + last.len - first.offset, ..first.clone() }
}

/// What holds all of a copy's regions on one side.
pub(super) fn hull<'a>(ranges: impl Iterator<Item = &'a BufferRange>) -> Option<BufferRange> {
    ranges.cloned().reduce(|all, range| {
        let offset = all.offset.min(range.offset);
        let len = (all.offset + all.len).max(range.offset + range.len) - offset;
        BufferRange { offset, len, ..all }
    })
}

/// Each range, and whether the command may write it.
pub fn ranges_used(command: &Command) -> Vec<(BufferRange, bool)> {
    match command {
        Command::Dispatch(dispatch) => dispatch_uses(dispatch),
        Command::Copy { regions, .. } => {
            let from = hull(regions.iter().map(|(from, _)| from)).map(|range| (range, false));
            let to = hull(regions.iter().map(|(_, to)| to)).map(|range| (range, true));
            from.into_iter().chain(to).collect()
        }
        Command::Fill { range, .. } | Command::HostWrite { range, .. } => {
            vec![(range.clone(), true)]
        }
        Command::HostRead { range, .. } => vec![(range.clone(), false)],
        Command::Draw(uses) => {
            uses.iter().map(|one| (one.range.clone(), one.how.writes())).collect()
        }
        _ => Vec::new(),
    }
}

fn dispatch_uses(dispatch: &Dispatch) -> Vec<(BufferRange, bool)> {
    let mut uses: Vec<_> = dispatch.addressed().map(|range| (range.clone(), true)).collect();
    if let Groups::Indirect(range) = &dispatch.groups {
        uses.push((range.clone(), false));
    }
    for (resource, descriptors) in
        dispatch.shader.reflection.resources.iter().zip(&dispatch.bindings)
    {
        uses.extend(descriptors.iter().filter_map(|descriptor| match descriptor {
            Descriptor::Buffer(range) => Some((range.clone(), !resource.read_only)),
            Descriptor::Image(view) | Descriptor::Combined(view, _) => {
                Some((extent_of(view), !resource.read_only))
            }
            Descriptor::Sampler(_) => None,
        }));
    }
    uses
}
