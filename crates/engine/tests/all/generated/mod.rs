//! Seeded shaders with nested divergent control flow, against an interpreter of their syntax tree
//! that shares no code with the engine.

mod generate;
mod reference;
mod syntax;

use warpscope_engine::{Compiling, Launch, Order, Schedule, Simd};
use warpscope_kernel::{Batching, Options};

use crate::support::{self, Buffers};

const SIZES: [u32; 8] = [1, 7, 32, 48, 64, 100, 256, 300];
const BATCHINGS: [Batching; 3] =
    [Batching::Fastest, Batching::WholeSubgroups, Batching::OneSubgroup];

#[test]
fn results_agree_with_the_reference_at_every_simd_level_and_thread_count() {
    let mut long_runs = 0;
    for seed in support::seeds(0..40) {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = SIZES[random.usize(..SIZES.len())];
        let (groups, subgroup_size) = (random.u32(600..1200) / size, 4 << random.u32(..6));
        let input: Vec<_> = (0..syntax::INPUT_WORDS).map(|_| random.u32(..)).collect();
        let tree = generate::shader(&mut random, size);
        let source = tree.to_string();
        let expected =
            reference::run(&tree, &input, groups, subgroup_size as usize, &mut |_, _, _, _| {});

        let shader = support::shader(&source);
        let mut check = |(simd, when), batching, threads, order| {
            let program =
                support::compiling(&shader, Options { subgroup_size, batching }, simd, when);
            let buffers = Buffers::new(&[&input, &vec![0; expected.len()]]);
            let bindings = buffers.bindings(&shader);
            let schedule = Schedule { order, ..Schedule::default() };
            let launch = Launch { threads, schedule, ..Launch::new([groups, 1, 1], &bindings) };
            let ran = program.run(&launch);
            assert!(ran.stop.is_none(), "seed {seed}: {:?}", ran.stop);
            long_runs += u32::from(threads > 1 && ran.steps > 10_000);
            let wrong = buffers.words(1).iter().zip(&expected).position(|(a, b)| a != b);
            assert_eq!(
                wrong, None,
                "seed {seed}, {simd:?}, {when:?}, {batching:?}, subgroups of {subgroup_size}:\n{source}"
            );
        };
        for simd in Simd::available() {
            for when in [Compiling::Never, Compiling::WhenHot, Compiling::Always] {
                check((simd, when), Batching::Fastest, 1, Order::Forward);
            }
        }
        for (threads, batching) in (2..).zip(BATCHINGS) {
            check((Simd::best(), Compiling::Always), batching, threads, Order::Forward);
        }
        check((Simd::best(), Compiling::Never), Batching::OneSubgroup, 1, Order::Shuffled(seed));
    }
    assert!(long_runs > 0, "no dispatch was long enough to use a second thread");
}
