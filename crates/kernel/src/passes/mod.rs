//! From a lowered function to a kernel. No pass removes, merges or adds an access to memory that
//! another invocation can see.

mod affine;
mod algebra;
mod allocate;
mod clean;
mod commuting;
mod divergence;
mod exits;
mod facts;
mod flatten;
mod fuse;
mod hoist;
mod promote;
mod ranges;
mod simplify;
mod ssa;
mod touch;
mod unroll;
mod verify;
mod waiting;

use crate::flow::Flow;
use crate::{Action, Class, Register, Shape, Storage, Target, Type, Value};
use crate::{Batching, Builtin, Error, Function, Geometry, Instruction, Kernel, Kind, Options};
use divergence::Divergence;
pub(crate) use verify::verify;

/// Each round unrolls one level of a loop nest.
const UNROLL_ROUNDS: usize = 5;
/// Each round flattens one level of nested conditions.
const FLATTEN_ROUNDS: usize = 3;

/// Told the name of each pass that has run, and its result.
pub(crate) type Inspector<'a> = &'a mut dyn FnMut(&str, &Function);

struct PassRunner<'a> {
    function: Function,
    /// The size of a workgroup, if passes may change the shape of the code to suit it.
    invocations: Option<u32>,
    /// `1.0 / 0.0` in the source asks for an infinity, but in an unrolled loop it is a fault.
    keeps_overflows: bool,
    inspect: Inspector<'a>,
}

impl PassRunner<'_> {
    fn run<T>(&mut self, name: &str, pass: impl FnOnce(&mut Function) -> T) -> T {
        let result = pass(&mut self.function);
        (self.inspect)(name, &self.function);
        result
    }

    fn simplify(&mut self) {
        let Self { invocations, keeps_overflows, .. } = *self;
        self.run("simplify", |function| simplify::simplify(function, invocations, keeps_overflows));
    }

    /// Simplifies until no more variables move to registers: one may hold another's index.
    fn promote_and_simplify(&mut self) {
        self.run("promote", promote::promote);
        self.simplify();
        while self.run("promote", promote::promote) {
            self.simplify();
        }
    }
}

pub(crate) fn optimise(
    mut function: Function,
    workgroup_size: [u32; 3],
    options: Options,
    inspect: Inspector<'_>,
) -> Result<Kernel, Error> {
    verify(&mut function)?;
    inspect("lower", &function);
    let reshapes = options.batching != Batching::WholeSubgroups;
    let invocations = reshapes.then(|| workgroup_size.into_iter().fold(1, u32::saturating_mul));
    let mut passes = PassRunner { function, invocations, keeps_overflows: false, inspect };
    passes.promote_and_simplify();
    passes.keeps_overflows = passes.function.is_checked;
    for _ in 0..UNROLL_ROUNDS {
        if !reshapes || !passes.run("unroll", |function| unroll::unroll(function, invocations)) {
            break;
        }
        passes.promote_and_simplify();
    }
    passes.run("tables", promote::find_tables);
    if reshapes {
        for _ in 0..FLATTEN_ROUNDS {
            if !passes.run("flatten", flatten::flatten_branches) {
                break;
            }
            passes.simplify();
        }
        passes.run("regroup", |function| {
            let differs = |i: &Instruction, _| differs_between_lanes(function, false, i);
            let varies = Divergence::analyse(function, &Flow::of(function), differs).varies;
            affine::regroup(function, &varies);
        });
        passes.simplify();
    }
    passes.run("hoist", |function| {
        hoist::hoist(function, reshapes);
        clean::remove_dead_code(function);
    });

    let flow = Flow::of(&passes.function);
    let facts = facts::gather(&passes.function, &flow);
    let mut geometry = Geometry::choose(&passes.function, &facts, workgroup_size, options);
    let is_packed = geometry.groups_per_batch > 1;
    let analyse = |function: &Function| {
        Divergence::analyse(function, &flow, |i, _| differs_between_lanes(function, is_packed, i))
    };
    let mut divergence = analyse(&passes.function);
    if passes.run("exits", |function| exits::pass_along_exits(function, &flow, &divergence.uneven))
    {
        divergence = analyse(&passes.function);
    }
    passes.run("fuse", |function| fuse::fuse(function, &divergence.varies));
    passes.run("keep", |function| divergence.keep_escaping_values(function, &flow));
    let function = passes.function;
    let registers = allocate::allocate(&function, &flow, &divergence.varies);
    if reshapes {
        geometry.fit_cache(words_per_lane(&function, &registers));
    }
    Ok(Kernel { function, geometry, facts, registers })
}

impl Kernel {
    /// By value: whether it can differ between some lanes of a batch, for which `is_alike` is known
    /// to hold, and which are of one workgroup unless they are `packed`.
    pub fn varying_values(
        &self,
        flow: &Flow,
        packed: bool,
        is_alike: impl Fn(Value) -> bool,
    ) -> Vec<bool> {
        let function = &self.function;
        let differs =
            |i: &Instruction, _| i.kind == Kind::Keep || differs_between_lanes(function, packed, i);
        Divergence::analyse_except(function, flow, differs, is_alike).varies
    }
}

/// In varying registers and local arrays.
fn words_per_lane(function: &Function, registers: &[Option<Register>]) -> u32 {
    let mut counts = [0; 3];
    for (value, register) in (0..).map(Value).zip(registers) {
        if let Some(Register { uniform: false, number }) = *register {
            let count = &mut counts[function.values.type_of(value) as usize];
            *count = (number + 1).max(*count);
        }
    }
    let mut arrays = vec![0; function.variables.len()];
    for access in function.live_sites().filter_map(|(_, site)| site.access()) {
        if let Target::Variable(variable) = access.target
            && let Storage::Private { bytes } = function.variable(variable).storage
        {
            arrays[variable.index()] = bytes / 4;
        }
    }
    let in_registers = counts[Type::Word as usize] + 2 * counts[Type::Double as usize];
    arrays.into_iter().fold(in_registers, u32::saturating_add)
}

/// Whether an instruction's results can differ between lanes although its arguments do not.
/// `packed` says that several workgroups share a batch.
fn differs_between_lanes(function: &Function, packed: bool, i: &Instruction) -> bool {
    match i.kind {
        Kind::Builtin(Builtin::LocalIndex) => true,
        Kind::Builtin(Builtin::WorkgroupId(_)) => packed,
        Kind::Site(site) => {
            let Action::Access(access) = &function.site(site).action else { return true };
            let Target::Variable(variable) = access.target else { return true };
            let own = access.class == Class::Private
                && !matches!(function.variable(variable).storage, Storage::Table(_));
            own || access.kind.is_atomic() || !matches!(access.shape, Shape::Memory(_))
        }
        _ => false,
    }
}
