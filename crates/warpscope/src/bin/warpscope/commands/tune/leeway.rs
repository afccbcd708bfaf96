//! Memory whose contents may differ from one right run to another.

use std::ops::Range;

use warpscope::session::{Loaded, Session, Setup};
use warpscope_commands::{Command, Dispatch};
use warpscope_engine::{Launch, Order, Schedule};
use warpscope_kernel::dependence::{Accessing, Dependence, Depth};
use warpscope_kernel::{
    AccessKind, Atomic, Batching, Builtin, Class, Kernel, Kind, Op, Storage, Target, Value,
};
use warpscope_memory::{BufferRange, Descriptor};
use warpscope_queue::{Programs, Queue};

use super::problem::Problem;

/// A candidate may differ this many times as much as two orders of a racy shader do.
const NOISE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Reason {
    /// It is stored at places that an atomic hands out.
    Appended,
    /// Workgroups pass tickets and partial results to each other there.
    Protocol,
    /// The shader as written has a race, and another legal order changes it.
    Racy,
}

/// Part of one of a job's resources.
#[derive(PartialEq)]
pub struct Leeway {
    name: String,
    /// Among the job's resources.
    position: usize,
    /// In its allocation.
    bytes: Range<u32>,
    reason: Reason,
    /// For a race, which decides what is stored but hardly where.
    stores: Option<Stores>,
}

/// Which words the shader as written changes.
#[derive(PartialEq)]
struct Stores {
    initial: Vec<u8>,
    /// The disagreements between two legal orders.
    noise: [usize; 2],
}

impl Stores {
    /// The words that only one of two runs changed, and those that differ at all.
    fn disagreements(&self, a: &[u8], b: &[u8]) -> [usize; 2] {
        let words = || self.initial.chunks(4).zip(a.chunks(4).zip(b.chunks(4)));
        [
            words().filter(|(initial, (a, b))| (a == initial) != (b == initial)).count(),
            words().filter(|(_, (a, b))| a != b).count(),
        ]
    }

    fn agree(&self, a: &[u8], b: &[u8]) -> bool {
        let mut pairs = self.disagreements(a, b).into_iter().zip(self.noise);
        pairs.all(|(count, noise)| count <= NOISE * (noise + 1))
    }
}

impl Leeway {
    fn new(loaded: &Loaded, name: String, range: &BufferRange, reason: Reason) -> Option<Self> {
        let position =
            resources(loaded).position(|it| it.allocation.id() == range.allocation.id())?;
        Some(Self { name, position, bytes: range.bytes(), reason, stores: None })
    }

    fn range(&self, loaded: &Loaded) -> Option<BufferRange> {
        let whole = BufferRange::whole(resources(loaded).nth(self.position)?.allocation.clone());
        whole.within(self.bytes.clone())
    }

    /// Makes a candidate's memory equal the reference's, if it differs only as it may. Returns the
    /// words for that.
    pub fn grant(&self, loaded: &Loaded, reference: &Loaded) -> Option<String> {
        let range = self.range(loaded)?;
        let (own, other) = (range.to_vec(), self.range(reference)?.to_vec());
        let sorted = |bytes: &[u8]| {
            let mut words = bytes.as_chunks::<4>().0.to_vec();
            words.sort_unstable_by_key(|word| u32::from_le_bytes(*word));
            words
        };
        if own == other || (self.reason == Reason::Appended && sorted(&own) != sorted(&other)) {
            return None;
        }
        if self.stores.as_ref().is_some_and(|stores| !stores.agree(&own, &other)) {
            return None;
        }
        range.allocation.write(range.offset as usize, &other);
        let how = match self.reason {
            Reason::Appended => "was compared in any order, since an atomic hands out its places",
            Reason::Protocol => "was not compared, since workgroups coordinate through it",
            Reason::Racy => {
                "was compared only by where it is stored, since a race decides its values"
            }
        };
        Some(format!("`{}` {how}", self.name))
    }
}

fn resources(loaded: &Loaded) -> impl Iterator<Item = &BufferRange> {
    let job = if let Loaded::Job(job) = loaded { Some(job) } else { None };
    job.into_iter().flat_map(|job| job.resources()).map(|(range, _)| range)
}

pub fn contents(loaded: &Loaded) -> impl Iterator<Item = Vec<u8>> {
    resources(loaded).map(BufferRange::to_vec)
}

/// What each resource of each dispatch is bound to, with the resource's position in the shader.
fn bound(loaded: &Loaded) -> impl Iterator<Item = (&Dispatch, usize, &BufferRange)> {
    let dispatches = loaded.workload().steps.iter().filter_map(|step| match &step.command {
        Command::Dispatch(dispatch) => Some(dispatch),
        _ => None,
    });
    dispatches.flat_map(|dispatch| {
        let all = dispatch.bindings.iter().enumerate();
        let descriptors = all.flat_map(|(at, all)| all.iter().map(move |it| (at, it)));
        descriptors.filter_map(move |(at, descriptor)| match descriptor {
            Descriptor::Buffer(range) => Some((dispatch, at, range)),
            Descriptor::Image(view) => Some((dispatch, at, &view.levels.first()?.bytes)),
            _ => None,
        })
    })
}

fn gather(loaded: &Loaded, reason: impl Fn(&Dispatch, usize) -> Option<Reason>) -> Vec<Leeway> {
    let mut all = Vec::new();
    for (dispatch, at, range) in bound(loaded) {
        let name = || dispatch.shader.reflection.resources[at].display_name();
        let leeway = reason(dispatch, at).and_then(|it| Leeway::new(loaded, name(), range, it));
        all.extend(leeway.filter(|it| !all.contains(it)));
    }
    all
}

/// What follows from the way in which the tuned shader uses atomics.
pub fn of_atomics(problem: &Problem<'_>, loaded: &Loaded) -> Vec<Leeway> {
    let Some(kernel) = &problem.kernel else { return Vec::new() };
    let graph = Dependence::of(&kernel.function);
    let all = 0..problem.shader.reflection.resources.len();
    let mut reasons: Vec<_> = all.map(|at| reason(kernel, &graph, at)).collect();
    // Something must be left to compare.
    let written = graph.accesses.iter().filter(|it| it.access.kind.may_write());
    if written.filter_map(|it| resource(&graph, it)).all(|at| reasons[at] == Some(Reason::Protocol))
    {
        reasons.fill(None);
    }
    let is_tuned = |dispatch: &Dispatch| dispatch.shader.words == problem.shader.words;
    gather(loaded, |dispatch, at| reasons.get(at).copied()?.filter(|_| is_tuned(dispatch)))
}

pub fn resource(graph: &Dependence<'_>, accessing: &Accessing<'_>) -> Option<usize> {
    let Target::Variable(variable) = accessing.access.target else { return None };
    match graph.function.variable(variable).storage {
        Storage::Resource(id) => Some(id.0 as usize),
        _ => None,
    }
}

fn reason(kernel: &Kernel, graph: &Dependence<'_>, at: usize) -> Option<Reason> {
    let of = |at: usize| graph.accesses.iter().filter(move |it| resource(graph, it) == Some(at));
    let is_atomic = |at: usize| of(at).all(|it| it.access.kind.is_atomic());
    // A loop around a compare-and-swap makes one update, and waits for nobody.
    let is_polled = |at: usize| {
        is_loaded_in_loop(graph, at)
            && of(at).all(|it| it.access.kind != AccessKind::Atomic(Atomic::CompareExchange))
            && of(at).any(|it| it.access.kind.may_write())
    };
    let carries_data = |accessing: &Accessing<'_>| {
        // What one invocation counts for its workgroup follows the size, whatever else decides it.
        let guards =
            if is_elected(graph, accessing) { Vec::new() } else { conditions(graph, accessing) };
        let slice =
            graph.slice(accessing.instruction.args.iter().copied().chain(guards), Depth::Operands);
        let mut loads = slice.into_iter().filter_map(|value| graph.load(value));
        loads.any(|it| {
            let is_data = matches!(it.access.class, Class::Buffer | Class::Image | Class::Texture);
            is_data && !it.access.kind.is_atomic()
        })
    };
    let cooperates = graph.accesses.iter().filter_map(|it| resource(graph, it)).any(is_polled);
    if cooperates && is_atomic(at) && (is_polled(at) || !of(at).any(carries_data)) {
        return Some(Reason::Protocol);
    }
    let is_appended = |it: &Accessing<'_>| match it.instruction.kind {
        Kind::Site(site) if it.access.kind == AccessKind::Store => {
            kernel.facts.follows_arrival.get(site.index()) == Some(&true)
        }
        _ => false,
    };
    of(at).any(is_appended).then_some(Reason::Appended)
}

/// Whether some loop has an atomic load of the resource.
pub fn is_loaded_in_loop(graph: &Dependence<'_>, at: usize) -> bool {
    graph.accesses.iter().any(|it| {
        resource(graph, it) == Some(at)
            && it.access.kind == AccessKind::Atomic(Atomic::Load)
            && graph.flow.innermost_loop(it.block).is_some()
    })
}

/// Of the branches that decide whether an access is made.
fn conditions(graph: &Dependence<'_>, accessing: &Accessing<'_>) -> Vec<Value> {
    let guards = graph.all_guards(accessing.block).into_iter();
    guards.filter_map(|guard| graph.condition(guard.block)).collect()
}

/// Whether a test for one local index decides that an access is made.
pub fn is_elected(graph: &Dependence<'_>, accessing: &Accessing<'_>) -> bool {
    graph
        .slice(conditions(graph, accessing), Depth::Operands)
        .into_iter()
        .any(|it| elects(graph, it))
}

/// Whether it compares the local index with a constant, for equality.
fn elects(graph: &Dependence<'_>, value: Value) -> bool {
    let Some((Op::Eq | Op::Ne, &[a, b])) = graph.operation(value) else { return false };
    [(a, b), (b, a)].into_iter().any(|(id, other)| {
        graph.builtin(graph.original(id)) == Some(Builtin::LocalIndex)
            && graph.function.values.bits(other).is_some()
    })
}

/// What differs when the shader as written runs its subgroups and workgroups in reverse.
pub fn of_races(session: &mut Session, loaded: &Loaded, setup: &Setup) -> Vec<Leeway> {
    let Ok(reversed) = session.reload() else { return Vec::new() };
    let mut all = gather(loaded, |dispatch, at| {
        (!dispatch.shader.reflection.resources[at].read_only).then_some(Reason::Racy)
    });
    let bytes = |leeway: &Leeway, loaded| leeway.range(loaded).map_or(Vec::new(), |it| it.to_vec());
    for leeway in &mut all {
        leeway.stores = Some(Stores { initial: bytes(leeway, &reversed), noise: [0; 2] });
    }
    let (settings, programs) = (setup.settings().clone(), Programs::new(setup.settings().simd));
    let schedule = Schedule { order: Order::Reverse, ..Schedule::default() };
    let finished = Queue::with_programs(settings, Batching::OneSubgroup, programs)
        .run(reversed.workload(), |run| Ok(run.program.run(&Launch { schedule, ..run.launch })));
    if !finished.is_ok_and(|finished| finished.outcome.incomplete.is_empty()) {
        return Vec::new();
    }
    all.retain_mut(|leeway| {
        let (forwards, backwards) = (bytes(leeway, loaded), bytes(leeway, &reversed));
        if let Some(stores) = &mut leeway.stores {
            stores.noise = stores.disagreements(&forwards, &backwards);
        }
        forwards != backwards
    });
    all
}
