//! Divides a kernel into regions.
//!
//! Each is as long as these rules allow. It holds only whole branches and loops, and nothing that
//! an observer must hear of. And a strip that gives up must have changed nothing that the region
//! reads: a store that would comes last, after every test.

use std::ops::Range;

use warpscope_kernel::{
    AccessKind, Action, Instruction, Kind, Source, Storage, SubgroupOp, VariableId,
};

use super::hazards::Hazard;
use super::{Access, Analysis, Memory, Shape, WIDEST_STRIP};
use crate::Place;

/// In instructions for a vector. Past the first, a region takes on no more, so that it stays in the
/// processor's cache of decoded instructions. A branch or a loop may be as large as the second.
const MOST_WORK: u32 = 400;
const MOST_WORK_IN_CONSTRUCT: u32 = 1500;
/// A local array that a region both reads and writes is copied for each strip. These are the most
/// words that are, outside a loop and with one.
const MOST_COPIED: [u32; 2] = [32, 4096];
/// Lanes that are a multiple of this many bytes apart compete for a few places in the cache.
const CONFLICTING_STRIDE: u32 = 1024;

/// Where a region lies, and what lowering must know of its contents.
pub(crate) struct Extent {
    pub start: Place,
    pub end: Place,
    /// In a strip.
    pub lanes: usize,
    /// The local arrays that each strip works on a copy of.
    pub copied: Vec<VariableId>,
    /// The stores after which a strip may not give up.
    pub commits: Vec<Place>,
    /// Its strips must run in order.
    pub is_ordered: bool,
    /// It is one strip, which uses shared memory freely. That is put back if the strip gives up.
    pub saves_shared: bool,
}

/// A region that is still growing.
#[derive(Clone)]
struct Draft<'a> {
    start: Place,
    instructions: u32,
    work: u32,
    /// Each with whether it is in a loop.
    accesses: Vec<(Access<'a>, bool)>,
    /// How many of those come before a barrier for more lanes than a strip has.
    fenced: usize,
    /// A loop has such a barrier, and a loop has stores that lanes may meet in.
    loops_over_barrier: bool,
    loops_over_stores: bool,
    /// Local arrays, each with whether it is read and whether it is written.
    arrays: Vec<(VariableId, bool, bool)>,
    commits: Vec<Place>,
    /// It ends with an atomic.
    is_sealed: bool,
    reads_ahead: bool,
    saves_shared: bool,
    has_undefined: bool,
    has_loop: bool,
    /// The fewest and the most lanes that suit a strip.
    fewest_lanes: usize,
    most_lanes: usize,
}

impl Draft<'_> {
    fn at(start: Place) -> Self {
        Self {
            start,
            instructions: 0,
            work: 0,
            accesses: Vec::new(),
            fenced: 0,
            loops_over_barrier: false,
            loops_over_stores: false,
            arrays: Vec::new(),
            commits: Vec::new(),
            is_sealed: false,
            reads_ahead: false,
            saves_shared: false,
            has_undefined: false,
            has_loop: false,
            fewest_lanes: 0,
            most_lanes: WIDEST_STRIP,
        }
    }

    fn copied(&self) -> impl Iterator<Item = VariableId> {
        self.arrays.iter().filter(|it| it.1 && it.2).map(|it| it.0)
    }

    fn note_array(&mut self, variable: VariableId, writes: bool) {
        match self.arrays.iter_mut().find(|it| it.0 == variable) {
            Some(known) => (known.1, known.2) = (known.1 || !writes, known.2 || writes),
            None => self.arrays.push((variable, !writes, writes)),
        }
    }
}

impl<'a> Analysis<'a> {
    /// Each block's instructions between two places.
    pub fn pieces(
        &self,
        start: Place,
        end: Place,
    ) -> impl Iterator<Item = (usize, Range<usize>)> + use<'a> {
        let function = self.function;
        (start.block..=end.block).map(move |block| {
            let first = if block == start.block { start.position } else { 0 };
            let len = function.blocks[block].instructions.len();
            (block, first..if block == end.block { end.position } else { len })
        })
    }

    /// In order.
    pub fn regions(&self) -> Vec<Extent> {
        let (mut regions, mut block) = (Vec::new(), 1);
        let mut draft = Draft::at(Place { block, position: 0 });
        while let Some(contents) = self.function.blocks.get(block) {
            for (position, instruction) in contents.instructions.iter().enumerate() {
                let place = Place { block, position };
                let add = |draft: &mut Draft<'a>| self.add(draft, instruction, place, false);
                if !self.grow(&mut draft, place, add, &mut regions) {
                    draft = Draft::at(Place { block, position: position + 1 });
                }
            }
            let end = Place { block, position: contents.instructions.len() };
            let merge = self.merge_after(block).filter(|_| !self.conditions.watching.blocks);
            let add = |draft: &mut Draft<'a>| self.add_construct(draft, block..merge?);
            if self.grow(&mut draft, end, add, &mut regions) {
                block = merge.unwrap_or(block);
            } else {
                block += 1;
                draft = Draft::at(Place { block, position: 0 });
            }
        }
        regions
    }

    /// Adds what is at `place` to the draft, or else ends that and starts another with it. Returns
    /// whether either could take it.
    fn grow(
        &self,
        draft: &mut Draft<'a>,
        place: Place,
        add: impl Fn(&mut Draft<'a>) -> Option<()>,
        regions: &mut Vec<Extent>,
    ) -> bool {
        let accesses = std::mem::take(&mut draft.accesses);
        let (before, count) = (draft.clone(), accesses.len());
        draft.accesses = accesses;
        if draft.work < MOST_WORK && add(draft).is_some() && self.is_sound(draft) {
            return true;
        }
        let mut accesses = std::mem::take(&mut draft.accesses);
        accesses.truncate(count);
        regions.extend(self.close(Draft { accesses, ..before }, place));
        *draft = Draft::at(place);
        add(draft).is_some() && self.is_sound(draft)
    }

    /// The first later block that all lanes from this one come to, unless they return, and no others.
    pub fn merge_after(&self, block: usize) -> Option<usize> {
        let mut needed = block + 1;
        for merge in
            block + 1..self.function.blocks.len().min(block + MOST_WORK_IN_CONSTRUCT as usize)
        {
            for edge in self.function.blocks[merge - 1].terminator.edges() {
                needed = needed.max(Some(edge.target.index()).filter(|&target| target > block)?);
            }
            for from in &self.flow.incoming[merge] {
                needed = needed.max(Some(from.block).filter(|&from| from >= block)? + 1);
            }
            if needed == merge {
                return Some(merge);
            }
        }
        None
    }

    /// Adds the exits of some blocks, and the instructions of all but the first.
    fn add_construct(&self, draft: &mut Draft<'a>, blocks: Range<usize>) -> Option<()> {
        for block in blocks.clone() {
            let contents = &self.function.blocks[block];
            let repeats =
                self.flow.innermost_loop(block).is_some_and(|it| it.header > blocks.start);
            for (position, instruction) in
                contents.instructions.iter().enumerate().filter(|_| block > blocks.start)
            {
                self.add(draft, instruction, Place { block, position }, repeats)?;
            }
            draft.has_loop |= repeats;
            draft.has_undefined |= contents.terminator.uses().any(|it| self.is_undefined(it));
            draft.work +=
                1 + contents.terminator.uses().filter(|&it| self.varies(it)).count() as u32;
            if draft.work > MOST_WORK_IN_CONSTRUCT {
                return None;
            }
        }
        Some(())
    }

    fn is_undefined(&self, value: warpscope_kernel::Value) -> bool {
        self.follows_undefined() && self.function.values.source(value) == Source::Undefined
    }

    fn add(
        &self,
        draft: &mut Draft<'a>,
        instruction: &'a Instruction,
        place: Place,
        repeats: bool,
    ) -> Option<()> {
        if draft.is_sealed || draft.commits.last().is_some_and(|it| it.block != place.block) {
            return None;
        }
        draft.instructions += 1;
        draft.has_undefined |= instruction.args.iter().any(|&arg| self.is_undefined(arg));
        if let Some(access) = self.access(instruction) {
            draft.work += self.access_work(&access);
            return self.add_access(draft, access, place, repeats);
        }
        draft.work += self.work(instruction)?;
        match instruction.kind {
            Kind::Forget(variable) if self.forgets(variable) => draft.note_array(variable, true),
            Kind::Site(site) if let Action::Subgroup(op) = self.function.site(site).action => {
                draft.fewest_lanes = draft.fewest_lanes.max(self.subgroup_lanes(op));
                draft.has_undefined |= op == SubgroupOp::Shuffle && self.follows_undefined();
            }
            Kind::Site(site) if let Some(barrier) = self.function.site(site).barrier() => {
                if let Some(lanes) = self.only_strip() {
                    draft.fewest_lanes = draft.fewest_lanes.max(lanes);
                } else if barrier.stops_workgroup() {
                    draft.fenced = draft.accesses.len();
                    draft.loops_over_barrier |= repeats;
                }
            }
            _ => {}
        }
        Some(())
    }

    fn add_access(
        &self,
        draft: &mut Draft<'a>,
        access: Access<'a>,
        place: Place,
        repeats: bool,
    ) -> Option<()> {
        if let Memory::Private { variable, .. } = access.memory {
            draft.note_array(variable, access.kind.may_write());
            return Some(());
        }
        if let (Memory::Shared { .. }, Some(lanes)) = (access.memory, self.only_strip()) {
            draft.saves_shared |= access.kind.may_write();
            draft.fewest_lanes = draft.fewest_lanes.max(lanes);
            return Some(());
        }
        if access.kind.is_atomic() {
            draft.is_sealed = true;
            (!repeats && draft.commits.is_empty()).then_some(())?;
        }
        let earlier = draft.accesses.iter().map(|(earlier, loops)| (earlier, *loops || repeats));
        let (geometry, batch) = (self.subject.kernel.geometry, self.subject.layout.lanes());
        let subgroup = geometry.subgroup_size.min(geometry.stride.next_power_of_two()) as usize;
        for (number, (earlier, repeats)) in
            earlier.chain(repeats.then_some((&access, true))).enumerate()
        {
            let hazard = self.hazard(earlier, &access, repeats);
            if hazard == Hazard::Forbidden
                || number < draft.fenced && self.joins_lanes(hazard, &access, batch)
            {
                return None;
            }
            if draft.fewest_lanes < subgroup && self.joins_lanes(hazard, &access, subgroup) {
                draft.fewest_lanes = subgroup;
            }
            draft.loops_over_stores |= repeats && hazard == Hazard::Order;
            if matches!(hazard, Hazard::Commits | Hazard::CommitsInOrder) {
                draft.reads_ahead |= hazard == Hazard::CommitsInOrder;
                draft.commits.extend((draft.commits.last() != Some(&place)).then_some(place));
            }
        }
        // Nothing may overtake a store that waits for the end.
        if access.kind == AccessKind::Store
            && draft.commits.last().is_some_and(|&last| last != place)
        {
            draft.commits.push(place);
        }
        if repeats && access.terms.iter().any(|term| self.crowds_cache(term)) {
            draft.most_lanes = self.lanes;
        }
        draft.accesses.push((access, repeats));
        Some(())
    }

    fn crowds_cache(&self, term: &super::Term) -> bool {
        let varying = self.sum(term.index).split(|atom| self.varies(atom)).0;
        matches!(self.guess(&varying), Shape::Banded { step: step @ 1.., .. }
            if step.wrapping_mul(term.stride).is_multiple_of(CONFLICTING_STRIDE))
    }

    fn is_sound(&self, draft: &Draft<'a>) -> bool {
        let words = |variable| match self.function.variable(variable).storage {
            Storage::Private { bytes } => u64::from(bytes / 4),
            _ => 0,
        };
        // Results are tested for being defined at the very end.
        let tests_late = draft.has_undefined && (draft.is_sealed || !draft.commits.is_empty());
        let most_copied = MOST_COPIED[usize::from(draft.has_loop)].max(draft.work);
        let overtakes = draft.loops_over_barrier && draft.loops_over_stores;
        !tests_late
            && !overtakes
            && draft.fewest_lanes <= self.widest
            && draft.copied().map(words).sum::<u64>() <= most_copied.into()
    }

    /// `None` if it is too small to be worth a call.
    fn close(&self, draft: Draft<'a>, end: Place) -> Option<Extent> {
        if draft.work < 2 && draft.instructions < 4 {
            return None;
        }
        let geometry = self.subject.kernel.geometry;
        let in_use =
            (geometry.invocations * geometry.groups_per_batch).next_power_of_two() as usize;
        let vectors = self.vectors_for(draft.start, end, draft.work);
        let lanes = (vectors * self.lanes).min(draft.most_lanes).min(in_use).min(self.widest);
        Some(Extent {
            start: draft.start,
            end,
            lanes: lanes.max(draft.fewest_lanes).max(self.lanes),
            copied: draft.copied().collect(),
            is_ordered: draft.is_sealed || draft.reads_ahead,
            saves_shared: draft.saves_shared,
            commits: draft.commits,
        })
    }
}
