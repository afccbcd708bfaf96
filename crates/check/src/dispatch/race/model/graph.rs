//! What has been handed off, as a graph. A node stands for a set of accesses, and the union of two
//! sets takes one node, so that a counter that a million workgroups bump costs no more than they
//! do. The graph is searched only when barriers do not order two accesses that conflict.

use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::barriers::InvocationTimes;
use super::clock::Time;

const MOST_BYTES: usize = 256 << 20;
/// The nodes that remembered searches may have visited together.
const MOST_REMEMBERED: usize = 1 << 20;

/// A set of accesses. It is greater than the sets that it was made from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AccessSet {
    /// Counted from 1.
    node: u32,
    /// For a node that adds invocations' accesses: how many of those invocations are in the set.
    /// Each lane of an atomic hears of one more than the lane before, and that takes no node.
    invocations: u32,
}

impl AccessSet {
    pub const EMPTY: Self = Self { node: 0, invocations: 0 };

    /// The same with only the first few of the invocations that its node adds.
    pub fn limited_to(self, invocations: usize) -> Self {
        Self { invocations: invocations as u32, ..self }
    }
}

#[derive(Clone, Copy)]
enum SetNode {
    Union(AccessSet, AccessSet),
    /// Another set, and some accesses of the invocations from position `first` on.
    Adds {
        base: AccessSet,
        group: u64,
        first: u32,
        which: OwnAccesses,
    },
}

/// Some of an invocation's accesses.
#[derive(Clone, Copy)]
pub enum OwnAccesses {
    /// Those before a time, and those of the atomic with the other time unless that is 0.
    Before { time: Time, atomic: Time },
    /// Those before its own time in a result of [`SyncGraph::snapshot`].
    Snapshot(u32),
}

/// A walk back from one set, the latest node first, that can go on where it stopped.
#[derive(Default)]
struct Traversal {
    frontier: BinaryHeap<AccessSet>,
    visited: FxHashSet<AccessSet>,
    /// By workgroup: the visited sets that add accesses of it.
    found: FxHashMap<u64, SmallVec<[AccessSet; 2]>>,
}

#[derive(Default)]
pub struct SyncGraph {
    store: NodeStore,
    /// By workgroup: the first node with accesses of its own, and a time that all of them precede.
    released: FxHashMap<u64, (u32, Time)>,
    /// The operands and the result of the last union that took a node.
    last_union: [AccessSet; 3],
    searches: FxHashMap<AccessSet, Traversal>,
    remembered: usize,
    snapshot_bytes: usize,
}

#[derive(Default)]
struct NodeStore {
    nodes: Vec<SetNode>,
    snapshots: Vec<InvocationTimes>,
}

impl NodeStore {
    fn node(&self, set: AccessSet) -> SetNode {
        self.nodes[set.node as usize - 1]
    }

    /// Whether the set's own node adds this access of its workgroup.
    fn adds(&self, set: AccessSet, time: Time, position: u32) -> bool {
        let SetNode::Adds { first, which, .. } = self.node(set) else { return false };
        position.wrapping_sub(first) < set.invocations
            && match which {
                OwnAccesses::Before { time: end, atomic } => time < end || time == atomic,
                OwnAccesses::Snapshot(index) => time < self.snapshots[index as usize].of(position),
            }
    }
}

impl SyncGraph {
    /// Past this, the detector stops rather than take more memory.
    pub fn is_full(&self) -> bool {
        self.store.nodes.len() * size_of::<SetNode>() + self.snapshot_bytes >= MOST_BYTES
    }

    fn push(&mut self, node: SetNode) -> AccessSet {
        self.store.nodes.push(node);
        AccessSet { node: self.store.nodes.len() as u32, invocations: 0 }
    }

    /// A set, with some accesses of a workgroup's invocations added. All are before `now`.
    pub fn add(
        &mut self,
        base: AccessSet,
        (group, now): (u64, Time),
        positions: Range<usize>,
        which: OwnAccesses,
    ) -> AccessSet {
        let set = self.push(SetNode::Adds { base, group, first: positions.start as u32, which });
        self.released.entry(group).or_insert((set.node, now)).1 = now;
        set.limited_to(positions.len())
    }

    /// The accesses before these times, or `None` if all are 0.
    pub fn snapshot(&mut self, times: &InvocationTimes) -> Option<OwnAccesses> {
        if let Some(time) = times.common() {
            return (time != 0).then_some(OwnAccesses::Before { time, atomic: 0 });
        }
        self.store.snapshots.push(times.clone());
        self.snapshot_bytes += times.bytes();
        Some(OwnAccesses::Snapshot(self.store.snapshots.len() as u32 - 1))
    }

    #[inline]
    pub fn union(&mut self, a: AccessSet, b: AccessSet) -> AccessSet {
        let (early, late) = (a.min(b), a.max(b));
        if early == AccessSet::EMPTY || early.node == late.node {
            return late;
        }
        let covers = |part: AccessSet| part.node == early.node && part >= early;
        let is_covered = match self.store.node(late) {
            SetNode::Union(x, y) => covers(x) || covers(y),
            SetNode::Adds { base, .. } => covers(base),
        };
        if is_covered {
            return late;
        }
        if self.last_union[..2] != [early, late] {
            self.last_union = [early, late, self.push(SetNode::Union(early, late))];
        }
        self.last_union[2]
    }

    /// Whether the set holds the access that an invocation of a workgroup made at a time.
    pub fn contains(&mut self, set: AccessSet, group: u64, time: Time, position: u32) -> bool {
        let Some(&(first, end)) = self.released.get(&group) else { return false };
        if set.node < first || time >= end {
            return false;
        }
        // Sets that differ only in how many invocations they add share the search of their base.
        if let SetNode::Adds { base, group: owner, .. } = self.store.node(set) {
            return owner == group && self.store.adds(set, time, position)
                || self.search(base, first, group, time, position);
        }
        self.search(set, first, group, time, position)
    }

    /// No node before `first` has accesses of the workgroup.
    fn search(
        &mut self,
        set: AccessSet,
        first: u32,
        group: u64,
        time: Time,
        position: u32,
    ) -> bool {
        if self.remembered > MOST_REMEMBERED {
            self.searches.retain(|&root, _| root == set);
            self.remembered = 0;
        }
        let store = &self.store;
        let search = (self.searches.entry(set))
            .or_insert_with(|| Traversal { frontier: [set].into(), ..Traversal::default() });
        let mut found = search.found.get(&group).into_iter().flatten();
        if found.any(|&known| store.adds(known, time, position)) {
            return true;
        }
        while let Some(&next) = search.frontier.peek().filter(|next| next.node >= first) {
            search.frontier.pop();
            self.remembered += 1;
            let (parts, owner) = match store.node(next) {
                SetNode::Union(a, b) => ([a, b], None),
                SetNode::Adds { base, group, .. } => ([base, base], Some(group)),
            };
            search.frontier.extend(parts.into_iter().filter(|&part| search.visited.insert(part)));
            if let Some(owner) = owner {
                search.found.entry(owner).or_default().push(next);
                if owner == group && store.adds(next, time, position) {
                    return true;
                }
            }
        }
        false
    }
}
