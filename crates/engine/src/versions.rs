//! When a kernel becomes machine code, and which version of that a thread runs.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use warpscope_kernel::{Kernel, Shape, Site};
use warpscope_memory::BufferRange;
use warpscope_native::{Barriers, BoundModule, Conditions, Inputs, Survey, Watching};

use crate::code::Compiled;
use crate::thread::Thread;
use crate::{Place, Simd};

/// Compiling an instruction takes about as long as interpreting it this often.
const STEPS_PER_INSTRUCTION: u64 = 200;
/// How many other instructions one that samples an image is worth, to compile and to interpret.
const SAMPLE_COSTS: [u64; 2] = [60, 1000];
/// Machine code's quick test gives up on any infinity or NaN. After this many that were no fault, the
/// kernel turns to exact tests.
const MOST_HARMLESS: u64 = 32;
const MOST_VERSIONS: usize = 16;

/// When a kernel becomes machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiling {
    Never,
    /// Once it has run, or is about to, for as long as compiling takes.
    WhenHot,
    Always,
}

impl Compiling {
    /// As `WARPSCOPE_COMPILE` says.
    pub fn from_environment() -> Self {
        match std::env::var("WARPSCOPE_COMPILE").as_deref() {
            Ok("never") => Self::Never,
            Ok("always") => Self::Always,
            _ => Self::WhenHot,
        }
    }
}

struct Version {
    conditions: Conditions,
    /// The steps that threads have taken while they wanted it.
    heat: AtomicU64,
    /// Some thread is compiling it, or has. The others go on interpreting meanwhile.
    is_claimed: AtomicBool,
    compiled: OnceLock<Option<Compiled>>,
}

pub(crate) struct Versions {
    simd: Simd,
    /// How many steps make compiling worthwhile.
    threshold: u64,
    /// A checked kernel has often been given infinities or NaNs.
    is_given_non_finite: AtomicBool,
    survey: OnceLock<Survey>,
    versions: [OnceLock<Version>; MOST_VERSIONS],
}

impl Versions {
    pub fn new(kernel: &Kernel, simd: Simd, when: Compiling) -> Self {
        let threshold = match when {
            Compiling::Never => u64::MAX,
            Compiling::WhenHot => {
                let function = &kernel.function;
                let is_sample = |site: &Site| {
                    site.access().is_some_and(|it| matches!(it.shape, Shape::Sample(_)))
                };
                let samples =
                    function.live_sites().filter(|(_, site)| is_sample(site)).count() as u64;
                let count = function.instructions().count() as u64;
                let [compiling, interpreting] = SAMPLE_COSTS.map(|cost| count + cost * samples);
                STEPS_PER_INSTRUCTION * count * compiling / interpreting.max(1)
            }
            Compiling::Always => 0,
        };
        Self {
            simd,
            threshold,
            is_given_non_finite: false.into(),
            survey: OnceLock::new(),
            versions: Default::default(),
        }
    }
}

/// The version that a thread runs.
pub(crate) struct Native<'a> {
    pub compiled: &'a Compiled,
    pub bound: BoundModule<'a>,
    /// How often the interpreter has met an infinity or a NaN that was no fault.
    pub harmless: u64,
}

/// The version that a thread would run if it were compiled.
pub(crate) struct Wanted<'a> {
    version: &'a Version,
    /// The thread's steps that count in its heat already.
    counted: u64,
}

impl<'a> Thread<'a> {
    fn watching(&self) -> Watching {
        Watching {
            barriers: match &self.observer {
                None => Barriers::None,
                Some(observer) if observer.ignores_barriers() => Barriers::Divergent,
                Some(_) => Barriers::All,
            },
            is_given_non_finite: self.program.versions.is_given_non_finite.load(Relaxed),
            overruns: self.observer.is_some(),
            blocks: self.interests.control_flow,
            undefined_values: self.interests.undefined_values,
        }
    }

    fn with_inputs<T>(&self, work: impl FnOnce(Inputs<'a, '_>) -> T) -> T {
        let (launch, follows) = (self.launch, self.interests.undefined_values);
        let shadow = |range: &BufferRange| {
            launch.written_record(&range.allocation, range.bytes()).filter(|_| follows)
        };
        work(Inputs { groups: launch.groups, bindings: launch.bindings, shadow: &shadow })
    }

    /// Between workgroups: turns to the version that suits what the observer now ignores.
    pub fn choose_version(&mut self) {
        let all = &self.program.versions;
        let is_settled = self.observer.is_none() && self.native.is_some();
        if all.threshold == u64::MAX || is_settled {
            return;
        }
        let ignores = |site, allocation: Option<&_>| {
            let memory = allocation.map_or(Place::Shared, Place::Allocation);
            // Only the interpreter takes an atomic's lanes in a schedule's order.
            let is_atomic =
                || self.kernel.function.site(site).access().is_some_and(|it| it.kind.is_atomic());
            !(self.watch.is_some() && is_atomic())
                && self.observer.as_ref().is_none_or(|observer| observer.ignores(site, memory))
        };
        let survey = all.survey.get_or_init(|| Survey::of(self.kernel));
        let conditions =
            self.with_inputs(|inputs| survey.conditions(inputs, self.watching(), ignores));
        let new = || Version {
            conditions: conditions.clone(),
            heat: 0.into(),
            is_claimed: false.into(),
            compiled: OnceLock::new(),
        };
        let version = all
            .versions
            .iter()
            .map(|it| it.get_or_init(new))
            .find(|it| it.conditions == conditions);
        self.add_heat();
        self.wanted = version.map(|version| Wanted { version, counted: self.steps });
        // The workgroups that have ended tell what the others will take.
        let left = self.launch.groups_to_run().saturating_sub(self.ended);
        self.warm_up(self.steps.checked_div(self.ended).unwrap_or(0).saturating_mul(left));
    }

    /// Returns the heat of the version that is wanted.
    pub fn add_heat(&mut self) -> u64 {
        let Some(Wanted { version, counted }) = &mut self.wanted else { return 0 };
        let steps = self.steps - std::mem::replace(counted, self.steps);
        version.heat.fetch_add(steps, Relaxed).saturating_add(steps)
    }

    /// Turns to the version that is wanted, if that is hot with so many more steps.
    pub fn warm_up(&mut self, expected: u64) {
        let (all, heat) = (&self.program.versions, self.add_heat());
        let is_hot = |it: &mut Wanted<'_>| {
            it.version.compiled.get().is_some()
                || heat.saturating_add(expected) >= all.threshold
                    && !it.version.is_claimed.swap(true, Relaxed)
                || all.threshold == 0
        };
        let Some(Wanted { version, .. }) = self.wanted.take_if(is_hot) else { return };
        let (kernel, code, conditions) = (self.kernel, self.code, &version.conditions);
        let native = self.with_inputs(|inputs| {
            let compile = || Compiled::new(kernel, code, all.simd, conditions, inputs);
            let compiled = version.compiled.get_or_init(compile).as_ref()?;
            if self.native.as_ref().is_some_and(|it| std::ptr::eq(it.compiled, compiled)) {
                return None;
            }
            Some(Box::new(Native { compiled, bound: compiled.module.bind(inputs)?, harmless: 0 }))
        });
        if native.is_some() {
            self.retire_native();
            self.native = native;
        }
    }

    /// An operation has passed on an infinity or a NaN that it was given.
    pub fn note_harmless(&mut self) {
        let Some(native) = &mut self.native else { return };
        native.harmless += 1;
        if native.harmless == MOST_HARMLESS {
            self.program.versions.is_given_non_finite.store(true, Relaxed);
        }
    }

    pub fn retire_native(&mut self) {
        for block in self.native.take().iter().flat_map(|native| native.bound.reached()) {
            self.reached[block] = true;
        }
    }
}
