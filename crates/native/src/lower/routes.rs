//! Plans a strip's way through a region's blocks.
//!
//! As in the interpreter, lanes that part wait at their blocks, and the earliest runs next. Here that
//! is worked out beforehand, by Moll and Hack's partial linearisation ("Partial control-flow
//! linearization", 2018): a branch on a uniform condition stays a jump, unless lanes may wait at a
//! block that it would pass.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use crate::analysis::{Analysis, Extent};

/// The blocks at which lanes may wait.
pub(super) type Waiting = BTreeSet<usize>;

#[derive(Clone, Default)]
pub(super) struct Route {
    /// The later blocks that may have lanes when this one starts.
    pub waiting: Waiting,
    /// The strip can come here with no lane for it.
    pub may_be_empty: bool,
    /// For a loop's header: the blocks at which lanes that have left on an earlier pass may wait.
    pub carried: Waiting,
    /// For a loop's header: some lanes may leave while others go on.
    pub is_uneven: bool,
    /// The block that has the same lanes, and keeps their mask.
    pub owner: usize,
}

pub(super) struct Routes {
    first: usize,
    /// One more than there are blocks, for the end of the strip.
    routes: Vec<Route>,
}

impl Index<usize> for Routes {
    type Output = Route;

    fn index(&self, block: usize) -> &Route {
        &self.routes[block - self.first]
    }
}

impl IndexMut<usize> for Routes {
    fn index_mut(&mut self, block: usize) -> &mut Route {
        &mut self.routes[block - self.first]
    }
}

impl Routes {
    pub fn of(analysis: &Analysis<'_>, extent: &Extent) -> Self {
        let (first, last) = (extent.start.block, extent.end.block);
        let mut this = Self { first, routes: vec![Route::default(); last + 2 - first] };
        // By block: the earlier one whose lanes all come to it.
        let mut joins = vec![None; last + 1 - first];
        for block in first..last {
            let returns = |merge| {
                analysis.function.blocks[block..merge]
                    .iter()
                    .any(|it| it.terminator.edges().is_empty())
            };
            if let Some(merge) =
                analysis.merge_after(block).filter(|&merge| merge <= last && !returns(merge))
            {
                joins[merge - first] = Some(block);
            }
        }
        let mut again = true;
        while std::mem::take(&mut again) {
            for block in first..last {
                this[block].may_be_empty &= joins[block - first].is_none();
                again |= this.leave(analysis, block);
            }
        }
        this[last].may_be_empty &= joins[last - first].is_none();
        this[first].owner = first;
        for block in first + 1..=last {
            let sources = analysis.flow.incoming[block].iter().filter(|from| from.block < block);
            let owners = BTreeSet::from_iter(sources.map(|from| this[from.block].owner));
            this[block].owner = match joins[block - first] {
                Some(earlier) => this[earlier].owner,
                None if this[block].may_be_empty || this[block].is_uneven || owners.len() > 1 => {
                    block
                }
                None => owners.first().copied().unwrap_or(block),
            };
        }
        this
    }

    /// The block to go to, or the end of the strip.
    pub fn next(&self, waiting: &Waiting) -> usize {
        waiting.first().copied().unwrap_or(self.first + self.routes.len() - 1)
    }

    /// `is_sure` says that the earliest block has lanes.
    fn go(&mut self, mut waiting: Waiting, is_sure: bool) {
        let next = self.next(&waiting);
        waiting.remove(&next);
        self[next].may_be_empty |= !is_sure;
        self[next].waiting.append(&mut waiting);
    }

    /// Returns whether a loop has turned out to carry more.
    fn leave(&mut self, analysis: &Analysis<'_>, block: usize) -> bool {
        if self[block].may_be_empty {
            self.go(self[block].waiting.clone(), false);
        }
        let waiting = &self[block].waiting | &self[block].carried;
        let exit = &analysis.function.blocks[block].terminator;
        let parts = exit.condition().is_some_and(|condition| analysis.varies(condition));
        let targets = || exit.edges().iter().map(|edge| edge.target.index());
        let first = self.first;
        for around in analysis.flow.loops_around(block).take_while(|it| it.header > first) {
            let leaves = exit.edges().is_empty() || targets().any(|target| target > around.latch);
            let others_stay = parts || waiting.first().is_some_and(|&next| next <= around.latch);
            self[around.header].is_uneven |= leaves && others_stay;
        }
        let mut all = waiting.clone();
        all.extend(targets().filter(|&target| parts && target > block));
        if parts || exit.edges().is_empty() {
            self.go(all.clone(), false);
        }
        for target in targets().filter(|&target| !parts && target > block) {
            let is_sure = waiting.first().is_none_or(|&next| target < next);
            self.go(&waiting | &Waiting::from([target]), is_sure);
        }
        let Some(header) = targets().find(|&target| target <= block) else { return false };
        let known = self[header].carried.len();
        self[header].carried.extend(all);
        self[header].carried.len() > known
    }
}
