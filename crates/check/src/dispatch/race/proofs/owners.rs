//! Clears a buffer in which no two invocations can touch the same byte, as in `data[id] += 1`.
//!
//! **Soundness.** It takes indices that are any function of the local index, plus a multiple of
//! each axis of the workgroup's ID, and that do not wrap. It lists the bytes of every invocation of
//! one workgroup, as if each made every access, so no branch matters. Those must be apart. Every
//! other workgroup touches the same bytes moved along by a stride for each axis, and copies cannot
//! overlap if each stride is longer than all the shorter ones reach together.

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_engine::Launch;
use warpscope_kernel::{Builtin, Instruction, Kernel, Kind, Op, SiteId, Target, Type, Value};

use super::{ProofInput, RaceProof};
use crate::dispatch::race::Shortcut;
use crate::dispatch::race::model::rules::Rules;
use crate::dispatch::race::shadow::regions::ShadowRegion;

/// A smaller dispatch is quicker to check than to prove.
const FEWEST_GROUPS: u64 = 256;
const MOST_ACCESSES: usize = 32;
const MOST_VALUES: usize = 256;

/// A value in every invocation: `local[index] + per_group · workgroup ID`, wrapping.
#[derive(Clone)]
struct Linear {
    /// By local index.
    local: Vec<u32>,
    /// By axis.
    per_group: [u32; 3],
}

impl Linear {
    fn constant(&self) -> Option<u32> {
        let is_even = self.local.iter().all(|&word| word == self.local[0]);
        (is_even && self.per_group == [0; 3]).then_some(self.local[0])
    }
}

pub struct Owners {
    /// By region.
    is_proven: Vec<bool>,
}

impl RaceProof for Owners {
    const SHORTCUT: Shortcut = Shortcut::Owners;

    fn new(
        ProofInput { kernel, rules, launch }: &ProofInput<'_>,
        regions: &[ShadowRegion],
    ) -> Self {
        let is_exact =
            |&site: &SiteId| rules.access(site).is_some_and(|r| r.whole_vector.is_none());
        let is_proven = |region: &ShadowRegion| {
            launch.group_count() >= FEWEST_GROUPS
                && region.allocation.is_some()
                && region.sites.iter().all(is_exact)
                && prove(kernel, launch, &region.sites) == Some(true)
        };
        Self { is_proven: regions.iter().map(is_proven).collect() }
    }

    fn clears(&self, number: usize, _: &ShadowRegion, _: SiteId, _: &Rules) -> bool {
        self.is_proven[number]
    }
}

/// Whether these sites leave each byte to one invocation. `None` if their indices are beyond it.
fn prove(kernel: &Kernel, launch: &Launch<'_>, sites: &[SiteId]) -> Option<bool> {
    let function = &kernel.function;
    let accesses = function.instructions().filter_map(|instruction| {
        let (id, site) = function.site_of(instruction)?;
        Some((instruction, site.access().filter(|_| sites.contains(&id))?))
    });
    let accesses: Vec<_> = accesses.take(MOST_ACCESSES + 1).collect();
    let target = accesses.first().filter(|_| accesses.len() <= MOST_ACCESSES)?.1.target;
    let mut indices = Vec::new();
    for (instruction, access) in &accesses {
        let is_first_element = function.values.bits(instruction.args[0]) == Some(0);
        if !matches!(target, Target::Variable(_)) || access.target != target || !is_first_element {
            return None;
        }
        indices.extend(&instruction.args[1..][..access.memory()?.indices.len()]);
    }
    let forms = linear_forms(kernel, launch, indices)?;

    // The bytes that each invocation of workgroup 0 touches, and how far they move on each axis.
    let (mut touched, mut movement) = (Vec::new(), None);
    for (instruction, access) in accesses {
        let shape = access.memory()?;
        let mut starts = vec![u128::from(shape.offset); kernel.geometry.invocations as usize];
        let mut moves = [0; 3];
        for (term, index) in shape.indices.iter().zip(&instruction.args[1..]) {
            let (form, stride) = (forms.get(index).filter(|f| !wraps(f, launch))?, term.stride);
            let add =
                |(sum, &word): (&mut u128, &u32)| *sum += u128::from(word) * u128::from(stride);
            starts.iter_mut().zip(&form.local).for_each(add);
            moves.iter_mut().zip(&form.per_group).for_each(add);
        }
        if *movement.get_or_insert(moves) != moves {
            return None;
        }
        let span = u128::from(shape.span());
        touched.extend(starts.into_iter().enumerate().map(|(lane, at)| (at, at + span, lane)));
    }
    let mut dimensions = dimensions_of(touched)?;
    dimensions.extend(movement?.into_iter().zip(launch.groups.map(u128::from)));
    Some(never_overlap(dimensions))
}

fn wraps(form: &Linear, launch: &Launch<'_>) -> bool {
    let last =
        |axis: usize| u128::from(launch.base_group[axis]) + u128::from(launch.groups[axis]) - 1;
    let moved: u128 = (0..3).map(|axis| u128::from(form.per_group[axis]) * last(axis)).sum();
    form.local.iter().any(|&word| u128::from(word) + moved > u32::MAX.into())
}

/// Strides with their counts, whose sums cover all that is touched. `None` if two lanes meet.
fn dimensions_of(mut touched: Vec<(u128, u128, usize)>) -> Option<Vec<(u128, u128)>> {
    touched.sort_unstable();
    let (mut runs, mut owner) = (vec![(touched[0].0, touched[0].1)], touched[0].2);
    for (start, end, lane) in touched {
        let run = runs.last_mut()?;
        match start.cmp(&run.1) {
            std::cmp::Ordering::Less if lane != owner => return None,
            std::cmp::Ordering::Greater => runs.push((start, end)),
            _ => run.1 = run.1.max(end),
        }
        owner = lane;
    }
    let (first, last) = (runs[0], runs[runs.len() - 1]);
    let pitch = runs.get(1).map_or(0, |second| second.0 - first.0);
    let is_even = runs.windows(2).all(|pair| pair[1] == (pair[0].0 + pitch, pair[0].1 + pitch));
    Some(match is_even {
        true => vec![(1, first.1 - first.0), (pitch, runs.len() as u128)],
        false => vec![(1, last.1 - first.0)],
    })
}

/// It is enough that each stride is longer than all the shorter ones can reach together.
fn never_overlap(mut dimensions: Vec<(u128, u128)>) -> bool {
    dimensions.sort_unstable();
    let mut reach = 0;
    dimensions.into_iter().filter(|&(_, count)| count > 1).all(|(stride, count)| {
        let is_clear = stride > reach;
        reach += stride * (count - 1);
        is_clear
    })
}

/// The forms of the wanted values and of those that they are computed from, if all have one.
fn linear_forms(
    kernel: &Kernel,
    launch: &Launch<'_>,
    wanted: Vec<Value>,
) -> Option<FxHashMap<Value, Linear>> {
    let (function, invocations) = (&kernel.function, kernel.geometry.invocations);
    let (mut needed, mut sources) = (FxHashSet::from_iter(wanted), Vec::new());
    for instruction in function.blocks.iter().rev().flat_map(|b| b.instructions.iter().rev()) {
        if instruction.results.iter().any(|result| needed.contains(result)) {
            needed.extend(match instruction.kind {
                Kind::Op(_) | Kind::Builtin(_) => &instruction.args,
                Kind::Poison(_) => &instruction.args[..1],
                _ => return None,
            });
            sources.push(instruction);
        }
    }
    let is_narrow = |&value: &Value| function.values.type_of(value) != Type::Double;
    if needed.len() > MOST_VALUES || !needed.iter().all(is_narrow) {
        return None;
    }
    let even = |word| Linear { local: vec![word; invocations as usize], per_group: [0; 3] };
    let constant = |&value: &Value| Some((value, even(function.values.bits(value)? as u32)));
    let mut forms: FxHashMap<_, _> = needed.iter().filter_map(constant).collect();
    for instruction in sources.into_iter().rev() {
        let form = match instruction.kind {
            Kind::Builtin(Builtin::LocalIndex) => {
                Linear { local: (0..invocations).collect(), ..even(0) }
            }
            Kind::Builtin(Builtin::WorkgroupCount(axis)) => even(launch.groups[usize::from(axis)]),
            Kind::Builtin(Builtin::WorkgroupId(axis)) => {
                Linear { per_group: [0, 1, 2].map(|other| (other == axis).into()), ..even(0) }
            }
            Kind::Poison(_) => forms.get(&instruction.args[0])?.clone(),
            _ => operate(instruction, &forms)?,
        };
        forms.insert(instruction.results[0], form);
    }
    Some(forms)
}

fn operate(instruction: &Instruction, forms: &FxHashMap<Value, Linear>) -> Option<Linear> {
    let Kind::Op(op) = instruction.kind else { return None };
    let args: Vec<_> = instruction.args.iter().map(|arg| forms.get(arg)).collect::<Option<_>>()?;
    let [a, b, c] = [0, 1, 2].map(|position| args[position.min(args.len() - 1)]);
    let evaluate = |x: u32, y: u32, z: u32| op.evaluator()(x.into(), y.into(), z.into()) as u32;
    let per_group = match op {
        _ if args.iter().all(|arg| arg.per_group == [0; 3]) => [0; 3],
        Op::Add | Op::Sub => [0, 1, 2].map(|i| evaluate(a.per_group[i], b.per_group[i], 0)),
        Op::Mul | Op::MulAdd | Op::Shl => {
            let factor = b.constant()?;
            [0, 1, 2].map(|i| evaluate(a.per_group[i], factor, c.per_group[i]))
        }
        _ => return None,
    };
    let local = (0..a.local.len()).map(|i| evaluate(a.local[i], b.local[i], c.local[i])).collect();
    Some(Linear { local, per_group })
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use warpscope_shader::{Api, Language, Options};

    use super::*;

    fn is_proven(size: [u32; 2], groups: [u32; 3], body: &str) -> bool {
        let source = format!(
            "#version 450
            layout(local_size_x = {}, local_size_y = {}) in;
            layout(binding = 0) buffer Data {{ uint data[]; }};
            void main() {{ uvec3 g = gl_GlobalInvocationID; uint i = g.x; {body} }}",
            size[0], size[1]
        );
        let options = Options { api: Some(Api::Vulkan), ..Options::default() };
        let shader = warpscope_shader::compile("test", &source, Language::Glsl, &options).unwrap();
        let kernel = warpscope_kernel::compile(&shader, Default::default()).unwrap();
        let sites: Vec<_> = kernel.function.live_sites().map(|(id, _)| id).collect();
        prove(&kernel, &Launch::new(groups, &[]), &sites) == Some(true)
    }

    #[test]
    fn common_layouts_are_proven() {
        assert!(is_proven([64, 1], [100, 1, 1], "data[i] += 1;"));
        assert!(is_proven([64, 1], [100, 1, 1], "data[2 * i] = data[2 * i + 1];"));
        assert!(is_proven([8, 8], [4, 9, 1], "data[g.y * 32 + g.x] = 1;"));
        assert!(is_proven([8, 8], [4, 9, 1], "data[g.x * 72 + g.y] = 1;"));
    }

    #[test]
    fn what_could_meet_is_not() {
        assert!(!is_proven([64, 1], [100, 2, 1], "data[i] = 1;"));
        assert!(!is_proven([64, 2], [100, 1, 1], "data[i] = 1;"));
        assert!(!is_proven([64, 1], [100, 1, 1], "data[i] = data[i + 1];"));
        assert!(!is_proven([64, 1], [100, 1, 1], "data[i] = data[i + 64];"));
        assert!(!is_proven([64, 1], [100, 1, 1], "data[i % 6000] = 1;"));
        assert!(!is_proven([64, 1], [100, 1, 1], "data[i << 20] = 1;"));
        assert!(!is_proven([64, 1], [100, 1, 1], "data[data[i]] = 1;"));
        assert!(!is_proven([8, 8], [4, 9, 1], "data[g.y * 31 + g.x] = 1;"));
    }

    #[test]
    fn a_proof_agrees_with_listing_every_access() {
        let (mut random, mut proven) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..400 {
            let (size, groups) = ([(); 2].map(|()| random.u32(1..5)), [random.u32(1..4), 2, 1]);
            let (x, y) = (random.u32(1..4), random.u32(1..40));
            let (x, y) = if random.bool() { (x, y) } else { (y, x) };
            let (other, mut owners) = (random.u32(..3) * random.u32(..9), HashMap::new());
            let body = format!("i = g.x * {x} + g.y * {y}; data[i] = data[i + {other}];");
            let ids = (0..size[0] * groups[0]).flat_map(|a| (0..size[1] * 2).map(move |b| (a, b)));
            let mut cells = ids.flat_map(|id| [0, other].map(|by| (id.0 * x + id.1 * y + by, id)));
            let are_apart = cells.all(|(cell, id)| *owners.entry(cell).or_insert(id) == id);
            let is_proven = is_proven(size, groups, &body);
            assert!(are_apart || !is_proven, "{size:?} {groups:?} {body}");
            proven += u32::from(is_proven);
        }
        assert!(proven > 100, "{proven}");
    }
}
