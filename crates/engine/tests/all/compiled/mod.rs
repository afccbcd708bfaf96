//! Machine code against the interpreter, in results and in events.

mod images;
mod operations;
mod programs;
mod regions;

use std::collections::BTreeSet;
use std::sync::Arc;

use warpscope_engine::*;
use warpscope_kernel::{Batching, CheckId, Options, SiteId};
use warpscope_memory::{Allocation, BufferRange, Descriptor};
use warpscope_shader::Shader;

use crate::support;

/// What happened, at which site or instruction, in which invocation.
type Event = (&'static str, u32, u64, usize);

/// Ignores the sites whose bit is set, and counts the events that it gets for them all the same.
struct Recorder {
    ignored: u64,
    events: BTreeSet<Event>,
    unwanted: usize,
}

impl Recorder {
    fn record(&mut self, what: &'static str, at: u32, batch: &Batch, lanes: &Mask) {
        let first = batch.first_lane as usize;
        self.events.extend(lanes.lanes().map(|lane| (what, at, batch.first_group, first + lane)));
    }
}

impl Observer for Recorder {
    fn interests(&self) -> Interests {
        Interests { undefined_values: true, ..Interests::default() }
    }

    fn ignores(&self, site: SiteId, _: Place<'_>) -> bool {
        self.ignored >> (site.0 % 63) & 1 != 0
    }

    fn ignores_barriers(&self) -> bool {
        self.ignored >> 63 != 0
    }

    fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        match self.ignores(event.site, event.place) {
            true => self.unwanted += event.lanes.count() as usize,
            false => self.record("access", event.site.0, batch, event.lanes),
        }
    }

    fn barrier(&mut self, batch: &Batch, site: SiteId, lanes: &Mask) {
        if !self.ignores_barriers() {
            self.record("barrier", site.0, batch, lanes);
        }
    }

    fn release(&mut self, batch: &Batch, arrivals: &[Arrival], complete: bool) {
        for arrival in arrivals.iter().filter(|_| !complete) {
            self.record("divergent", arrival.site.0, batch, &arrival.lanes);
        }
    }

    fn overrun(&mut self, batch: &Batch, overrun: &Overrun<'_>) {
        self.record("overrun", overrun.site.0, batch, &overrun.lanes);
    }

    fn undefined_use(&mut self, batch: &Batch, word: u32, _: ValueUse, _: Undefined, lanes: &Mask) {
        self.record("undefined", word, batch, lanes);
    }

    fn undefined_made(
        &mut self,
        batch: &Batch,
        origin: Undefined,
        lanes: &Mask,
        _: &dyn Fn(usize) -> [u64; 3],
    ) {
        match origin {
            Undefined::Outside(check) => self.record("outside", check.0, batch, lanes),
            Undefined::NotFinite { value, .. } => self.record("not finite", value.0, batch, lanes),
            _ => {}
        }
    }

    fn undefined_behaviour(&mut self, batch: &Batch, check: CheckId, lanes: &Mask, _: [u64; 3]) {
        self.record("behaviour", check.0, batch, lanes);
    }
}

/// A dispatch, with a way to make its resources afresh.
struct Case<'a> {
    source: &'a str,
    groups: [u32; 3],
    subgroup_size: u32,
    /// As `Recorder` takes it.
    ignored: u64,
    /// By binding number.
    resources: &'a dyn Fn() -> Vec<Vec<Descriptor>>,
    /// The first binding, if any, whose bytes are unwritten from this one on.
    unwritten: Option<(usize, usize)>,
}

/// What the runs of some cases have shown.
#[derive(Default)]
struct Tally {
    kinds: BTreeSet<&'static str>,
    /// The lanes of ignored accesses that the interpreter made, alone and beside machine code.
    interpreted: [usize; 2],
}

impl Tally {
    fn assert_mostly_compiled(&self, share: f64) {
        let [alone, beside] = self.interpreted.map(|count| count as f64);
        let has_code = Simd::available().contains(&Simd::Avx2);
        assert!(
            alone > 0.0 && (!has_code || beside <= (1.0 - share) * alone),
            "{beside} of {alone}"
        );
    }
}

fn range_of(descriptor: &Descriptor) -> Option<&BufferRange> {
    descriptor.buffer().or_else(|| Some(&descriptor.image()?.levels[0].bytes))
}

impl Case<'_> {
    fn run(
        &self,
        shader: &Shader,
        program: &Program,
        is_observed: bool,
    ) -> (Vec<Vec<u8>>, Vec<bool>, Recorder) {
        let resources = (self.resources)();
        let bound = shader
            .reflection
            .resources
            .iter()
            .map(|it| resources[it.binding.unwrap() as usize].clone());
        let written =
            Vec::from_iter(self.unwritten.filter(|_| is_observed).map(|(binding, first)| {
                let range = range_of(&resources[binding][0]).unwrap().clone();
                let marks = Vec::from_iter(
                    (0..range.allocation.len()).map(|at| if at < first { !0 } else { 0 }),
                );
                (range, Arc::new(Allocation::from_bytes("written", &marks).unwrap()))
            }));
        let bindings = Vec::from_iter(bound);
        let launch = Launch { written: &written, ..Launch::new(self.groups, &bindings) };
        let mut observers =
            [Recorder { ignored: self.ignored, events: BTreeSet::new(), unwanted: 0 }];
        let ran = if is_observed {
            program.observe(&launch, &mut observers)
        } else {
            program.run(&launch)
        };
        let memory = resources.iter().flatten().filter_map(range_of).map(|it| &it.allocation);
        let memory = memory.chain(written.iter().map(|it| &it.1)).map(|it| it.to_vec());
        let [recorder] = observers;
        (memory.collect(), ran.reached, recorder)
    }

    /// With and without an observer, and for every instruction set.
    fn assert_agreement(&self, tally: &mut Tally) -> Arc<warpscope_kernel::Kernel> {
        let (shader, mut kernel) = (support::shader(self.source), None);
        for (batching, is_observed) in [(Batching::Checked, true), (Batching::Fastest, false)] {
            let options = Options { batching, subgroup_size: self.subgroup_size };
            let reference = support::compiling(&shader, options, Simd::Portable, Compiling::Never);
            let (memory, reached, recorder) = self.run(&shader, &reference, is_observed);
            tally.kinds.extend(recorder.events.iter().map(|event| event.0));
            for simd in Simd::available().into_iter().filter(|&simd| simd != Simd::Portable) {
                let program =
                    Program::compiling(reference.kernel().clone(), simd, Compiling::Always);
                // The second run has what the first has learnt.
                for _ in 0..2 {
                    let compiled = self.run(&shader, &program, is_observed);
                    let context = || {
                        format!(
                            "{simd:?}, {options:?}, ignoring {:x}:\n{}",
                            self.ignored, self.source
                        )
                    };
                    assert_eq!(
                        compiled.2.events.symmetric_difference(&recorder.events).next(),
                        None,
                        "{}",
                        context()
                    );
                    for (number, (found, expected)) in compiled.0.iter().zip(&memory).enumerate() {
                        let differs = found.iter().zip(expected).position(|(a, b)| a != b);
                        assert_eq!(
                            differs,
                            None,
                            "the first wrong byte in memory {number}, {}",
                            context()
                        );
                    }
                    assert!(compiled.1 == reached, "{}", context());
                    tally.interpreted = [
                        tally.interpreted[0] + recorder.unwanted,
                        tally.interpreted[1] + compiled.2.unwanted,
                    ];
                }
            }
            tally.interpreted[0] += usize::from(recorder.unwanted > 0);
            kernel = Some(reference.kernel().clone());
        }
        kernel.unwrap()
    }
}

fn buffer<T: bytemuck::Pod>(elements: &[T]) -> Vec<Descriptor> {
    let allocation = Allocation::from_bytes("buffer", bytemuck::cast_slice(elements)).unwrap();
    vec![Descriptor::Buffer(BufferRange::whole(allocation.into()))]
}

fn pick(random: &mut fastrand::Rng, choices: &[&str]) -> String {
    choices[random.usize(..choices.len())].to_owned()
}
