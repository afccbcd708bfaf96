//! Trying each size, and learning what has to change with it.

use std::cmp::Ordering;

use warpscope::session::{Loaded, Result};
use warpscope_job::Recipe;

use super::candidates::{Candidate, invocations, variants};
use super::extremes;
use super::problem::Problem;
use super::ties::Tie;
use super::vet::{Dropped, Sound, Vetted, Vetter};

/// Ties that may be needless are left out in this many parts.
const PARTS: usize = 8;
/// A direction in which so many of the nearest sizes are wrong, and none is sound, is given up.
const PATIENCE: usize = 6;

#[derive(Default)]
pub struct Tried {
    pub sound: Vec<Sound>,
    /// In the order in which they were tried, so the nearest to the shader's own size is early.
    pub dropped: Vec<Dropped>,
    pub given_up: usize,
}

/// Whether a size has another shape than the shader's own, and whether it is smaller.
type Direction = (bool, Ordering);

struct Search<'a, 'v> {
    problem: &'a Problem<'a>,
    vetter: &'v mut Vetter<'a>,
    /// The sets of ties that have made a size sound, the latest first and the empty one last.
    known: Vec<Vec<Tie>>,
    /// Each direction gets one attempt at learning more.
    learnt: Vec<Direction>,
    /// Where the results would not show that one is missing: all the ties that can be guessed.
    assumed: Option<Vec<Tie>>,
}

/// `tick` is told how many candidates there are, after each.
pub fn search<'a>(
    problem: &'a Problem<'a>,
    vetter: &mut Vetter<'a>,
    tick: &dyn Fn(usize),
) -> Result<Tried> {
    let (own, mut sizes) = (problem.own_size(), problem.sizes());
    let mut variants = variants(problem.request.varied, 1)?;
    // Where the varied values set the size, they are the search.
    let sets_size = |it: &Candidate| problem.size_of(it).is_some_and(|size| size != own);
    if !problem.request.varied.is_empty() && variants.iter().any(sets_size) {
        sizes.clear();
    } else {
        variants = self::variants(problem.request.varied, sizes.len() + 1)?;
    }
    let distance = |size: &[u32; 3]| -> u32 {
        let ratios = size.iter().zip(own).map(|(&new, old)| 4 * new.max(old) / new.min(old));
        ratios.product()
    };
    sizes.sort_by_key(|size| (direction(own, *size), distance(size)));
    let all = 1 + variants.len() * (sizes.len() + usize::from(!problem.request.varied.is_empty()));
    let mut tried = Tried::default();
    tried.add(vetter.vet_as_written());
    let recounting = || problem.guesses().into_iter().filter(|it| !it.contains(&Tie::Groups));
    let assumed =
        extremes::of_shared_memory(problem).and_then(|_| recounting().max_by_key(Vec::len));
    let mut search =
        Search { problem, vetter, known: vec![Vec::new()], learnt: Vec::new(), assumed };
    for variant in &variants {
        if !variant.values.is_empty() {
            tried.add(search.variant(variant));
            tick(all);
        }
        for sizes in sizes.chunk_by(|a, b| direction(own, *a) == direction(own, *b)) {
            let (sound, mut wrong) = (tried.sound.len(), 0);
            for &size in sizes {
                if wrong >= PATIENCE && tried.sound.len() == sound {
                    tried.given_up += 1;
                } else {
                    let vetted = search.size(variant, size);
                    wrong += usize::from(vetted.as_ref().is_err_and(|it| it.blames_shader()));
                    tried.add(vetted);
                }
                tick(all);
            }
        }
    }
    Ok(tried)
}

impl Tried {
    fn add(&mut self, vetted: Vetted<Sound>) {
        match vetted {
            Ok(sound) => self.sound.push(sound),
            Err(dropped) => self.dropped.push(*dropped),
        }
    }
}

/// Larger sizes come first, since a tie that is missing shows there as an overrun.
fn direction(own: [u32; 3], size: [u32; 3]) -> Direction {
    let ratios = (0..3).filter(|&axis| own[axis] > 1 || size[axis] > 1);
    let mut ratios = ratios.map(|axis| f64::from(size[axis]) / f64::from(own[axis]));
    let first = ratios.next();
    (ratios.any(|it| Some(it) != first), invocations(own).cmp(&invocations(size)))
}

impl Search<'_, '_> {
    /// Values that set the size may mean the same workgroups, or the same invocations.
    fn variant(&mut self, variant: &Candidate) -> Vetted<Sound> {
        let request = self.problem.request;
        let groups_are_given = request.inputs.groups.is_some() || Recipe::is_job(request.path);
        let is_resized =
            self.problem.size_of(variant).is_some_and(|it| it != self.problem.own_size());
        let is_open = request.size.is_none() && is_resized;
        let first = Candidate { keeps_groups: is_open && groups_are_given, ..variant.clone() };
        let second = Candidate { keeps_groups: !first.keeps_groups, ..variant.clone() };
        self.vetter.vet(first).or_else(|dropped| match is_open {
            true => self.vetter.vet(second).map_err(|_| dropped),
            false => Err(dropped),
        })
    }

    /// A size that is dropped has the reason for which it fails by itself.
    fn size(&mut self, variant: &Candidate, size: [u32; 3]) -> Vetted<Sound> {
        if let Some(mut ties) = self.assumed.clone() {
            ties.retain(|tie| self.problem.change(tie, size).is_some());
            let candidate = self.problem.resized(variant, size, &ties);
            return self.vetter.vet(candidate.expect("each of those ties holds at this size"));
        }
        let mut last = None;
        for candidate in self.known.iter().filter_map(|it| self.problem.resized(variant, size, it))
        {
            match self.vetter.vet(candidate) {
                Ok(sound) => return Ok(sound),
                Err(dropped) => last = Some(dropped),
            }
        }
        let dropped = last.expect("the empty set of ties holds at every size");
        let direction = direction(self.problem.own_size(), size);
        if !dropped.blames_shader() || self.learnt.contains(&direction) {
            return Err(dropped);
        }
        self.learnt.push(direction);
        let (ties, sound) = self.learn(variant, size).ok_or(dropped)?;
        self.known.insert(0, ties);
        Ok(sound)
    }

    /// Finds ties that make this size sound, and leaves out those that it does not need.
    fn learn(&self, variant: &Candidate, size: [u32; 3]) -> Option<(Vec<Tie>, Sound)> {
        let mut guesses = self.problem.guesses();
        for ties in &mut guesses {
            ties.retain(|tie| *tie == Tie::Groups || self.problem.change(tie, size).is_some());
        }
        if self.vetter.accepts_any_results() {
            // No result would show that a tie is missing, so the boldest guess goes first.
            guesses
                .sort_by_key(|ties| (ties.contains(&Tie::Groups), std::cmp::Reverse(ties.len())));
        }
        let attempt = |ties: &[Tie], like: Option<&Loaded>| {
            self.vetter.try_out(self.problem.resized(variant, size, ties)?, like).ok()
        };
        let mut tried = self.known.clone();
        let (mut ties, (mut sound, results)) = guesses.into_iter().find_map(|ties| {
            let is_new = !tried.contains(&ties);
            tried.push(ties.clone());
            is_new.then(|| attempt(&ties, None)).flatten().map(|found| (ties, found))
        })?;
        for _ in 0..1 + usize::from(ties.len() > PARTS) {
            for part in ties.clone().chunks(ties.len().div_ceil(PARTS).max(1)) {
                let fewer: Vec<_> = ties.iter().filter(|it| !part.contains(it)).cloned().collect();
                if let Some((simpler, _)) =
                    (!tried.contains(&fewer)).then(|| attempt(&fewer, Some(&results))).flatten()
                {
                    (ties, sound) = (fewer, simpler);
                }
            }
        }
        Some((ties, sound))
    }
}
