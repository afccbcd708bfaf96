//! Guesses how an index goes from lane to lane, by running the kernel's arithmetic on a few lanes
//! with made-up inputs. Machine code tests each guess, so a wrong one only costs time.

use warpscope_kernel::flow::Flow;
use warpscope_kernel::{Builtin, Kernel, Kind, Value};
use warpscope_native::Progression;

use super::Slots;

const LANES: usize = 16;

/// A value in the lanes of one vector, in each of two trials.
type Samples = [[u32; LANES]; 2];

/// What a uniform value is taken to be if it comes from outside, or changes in a loop. A step that
/// depends on one differs between the trials.
const UNKNOWN: [u32; 2] = [1024, 4096];

/// By value.
pub(super) fn progressions(kernel: &Kernel, slots: &Slots) -> Vec<Option<Progression>> {
    let (function, geometry) = (&kernel.function, &kernel.geometry);
    let flow = Flow::of(function);
    let constant = |value| function.values.bits(value).map(|bits| [[bits as u32; LANES]; 2]);
    let mut samples: Vec<_> =
        (0..function.values.count() as u32).map(Value).map(constant).collect();
    let unknown = |value| {
        slots
            .find(value)
            .filter(|slot| slot.is_uniform())
            .map(|_| UNKNOWN.map(|word| [word; LANES]))
    };
    // The second trial takes the second vector, where there is one.
    let position = |trial: usize, lane| (lane + trial * LANES) as u32 % geometry.lanes_per_batch;
    for (index, block) in function.blocks.iter().enumerate() {
        for (at, &param) in block.params.iter().enumerate() {
            let first = flow.incoming[index][0];
            let given = function.blocks[first.block].terminator.edges()[first.edge].args[at];
            let varying = samples[given.index()].filter(|_| constant(given).is_none());
            samples[param.index()] = unknown(param).or(varying);
        }
        for instruction in &block.instructions {
            let args: Option<Vec<Samples>> =
                instruction.args.iter().map(|arg| samples[arg.index()]).collect();
            let found = match (instruction.kind, args) {
                (Kind::Builtin(Builtin::LocalIndex), _) => {
                    Some(each_lane(|trial, lane| position(trial, lane) % geometry.stride))
                }
                (Kind::Builtin(Builtin::WorkgroupId(0)), _) => {
                    Some(each_lane(|trial, lane| 1 + position(trial, lane) / geometry.stride))
                }
                (Kind::Builtin(Builtin::WorkgroupId(_)), _) => Some([[1; LANES]; 2]),
                (Kind::Keep | Kind::Decide | Kind::Recall(_) | Kind::Poison(_), Some(args)) => {
                    Some(args[0])
                }
                (Kind::Op(op), Some(args)) => {
                    let evaluate = op.evaluator();
                    Some(each_lane(|trial, lane| {
                        let arg = |at: usize| args.get(at).map_or(0, |arg| arg[trial][lane].into());
                        evaluate(arg(0), arg(1), arg(2)) as u32
                    }))
                }
                _ => None,
            };
            for &result in &instruction.results {
                samples[result.index()] = found.or(unknown(result));
            }
        }
    }
    samples.iter().map(|samples| progression(samples.as_ref()?)).collect()
}

fn each_lane(value: impl Fn(usize, usize) -> u32) -> Samples {
    std::array::from_fn(|trial| std::array::from_fn(|lane| value(trial, lane)))
}

fn progression(samples: &Samples) -> Option<Progression> {
    let step = samples[0][1].wrapping_sub(samples[0][0]);
    let holds = |&band: &u32| {
        let mut bands = samples.as_flattened().chunks(band as usize);
        bands.all(|lanes| lanes.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step))
    };
    [16, 8, 4].into_iter().find(holds).map(|band| Progression { band, step })
}
