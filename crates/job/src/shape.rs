//! How many workgroups to dispatch where the user does not say, from what the kernel does with
//! their ids.

use warpscope_kernel::dependence::{Accessing, Dependence, Depth};
use warpscope_kernel::{Batching, Builtin, Class, Kernel, Options, Shape, Storage, Target, Value};
use warpscope_shader::Shader;

/// Enough workgroups to meet: along one axis, and along each of several.
const FEW: (u32, u32) = (4, 2);

/// The size that the user gave a resource.
#[derive(Clone, Copy)]
pub(crate) enum Given {
    Bytes(u64),
    Texels([u32; 3]),
}

/// What is known of a dispatch. Resources go by their positions in the shader's reflection.
pub(crate) struct Known<'a> {
    pub size: &'a dyn Fn(usize) -> Option<Given>,
    /// The uniform at a byte offset.
    pub uniform: &'a dyn Fn(usize, u64) -> Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct DefaultGroups {
    pub groups: [u32; 3],
    /// They cover a resource whose size the user or the shader gave.
    pub cover: bool,
}

/// The kernel that analyses read: it keeps the loops and branches of the source.
pub fn analysed(subgroup_size: u32) -> Options {
    Options { subgroup_size, batching: Batching::WholeSubgroups }
}

/// The axes along which the shader's workgroups do different work.
pub fn axes_read(shader: &Shader) -> [bool; 3] {
    default_groups(shader, &Known { size: &|_| None, uniform: &|_, _| None })
        .groups
        .map(|it| it > 1)
}

pub(crate) fn default_groups(shader: &Shader, known: &Known<'_>) -> DefaultGroups {
    // Running it will say why it does not compile.
    let Ok(kernel) = warpscope_kernel::compile(shader, analysed(Options::default().subgroup_size))
    else {
        return DefaultGroups { groups: [1; 3], cover: false };
    };
    let analysis = Analysis { graph: Dependence::of(&kernel.function), kernel: &kernel, known };
    let axes = analysis.axes();
    let few = if axes.iter().filter(|read| **read).count() > 1 { FEW.1 } else { FEW.0 };
    // A guard keeps its access in range on any dispatch, so only the others set limits.
    let bound = analysis.graph.accesses.iter().filter(|it| analysis.resource(it).is_some());
    let (guarded, bare): (Vec<&Accessing<'_>>, Vec<_>) =
        bound.partition(|it| analysis.is_guarded(it));
    let [by_guarded, by_bare] = [&guarded, &bare]
        .map(|accesses| accesses.iter().map(|it| analysis.covering(it, axes)).collect::<Vec<_>>());
    let fitting: Vec<_> = bare.iter().map(|it| analysis.fitting(it)).collect();
    let covering = [0, 1, 2].map(|axis| {
        let along =
            |all: &[[Option<u32>; 3]]| all.iter().filter_map(|it| it[axis]).collect::<Vec<_>>();
        let given = along(&by_bare).into_iter().min().or(along(&by_guarded).into_iter().max());
        let declared = along(&fitting).into_iter().min();
        let declared = declared.filter(|declared| *declared <= given.unwrap_or(few));
        declared.or(given).filter(|_| axes[axis])
    });
    let on = |axis: usize| covering[axis].unwrap_or(if axes[axis] { few } else { 1 }).max(1);
    DefaultGroups { groups: [0, 1, 2].map(on), cover: covering != [None; 3] }
}

struct Analysis<'a> {
    kernel: &'a Kernel,
    graph: Dependence<'a>,
    known: &'a Known<'a>,
}

impl Analysis<'_> {
    /// The axes along which workgroups do different work. Along another they would all make the
    /// same accesses, and race.
    fn axes(&self) -> [bool; 3] {
        let graph = &self.graph;
        let addresses = graph.accesses.iter().flat_map(|access| access.address()).copied();
        let data = graph.accesses.iter().flat_map(|access| access.data()).copied();
        let conditions = graph.function.blocks.iter().filter_map(|it| it.terminator.condition());
        let slices = [
            graph.slice(addresses, Depth::Addresses),
            graph.slice(data.chain(conditions), Depth::Choices),
        ];
        let [in_addresses, elsewhere] = slices.map(|slice| {
            let builtins: Vec<_> = slice.iter().filter_map(|&it| graph.builtin(it)).collect();
            [0, 1, 2].map(|axis| builtins.contains(&Builtin::WorkgroupId(axis)))
        });
        let found = [in_addresses, elsewhere].into_iter().find(|axes| axes.contains(&true));
        found.unwrap_or_else(|| [self.cooperates(), false, false])
    }

    /// Whether workgroups that read no id still expect each other: they take work by a ticket from
    /// an atomic counter, count themselves, or wait.
    fn cooperates(&self) -> bool {
        let graph = &self.graph;
        let is_global =
            |it: &Accessing<'_>| !matches!(it.access.class, Class::Private | Class::Shared);
        let loads = graph.accesses.iter().filter(|it| is_global(it) && it.access.kind.reads());
        let addresses = graph.slice(loads.flat_map(|it| it.address()).copied(), Depth::Addresses);
        let mut sources = addresses.iter().filter_map(|&value| graph.load(value));
        let mut polls = self.kernel.facts.waiting_loops.iter().flat_map(|wait| &wait.polls);
        let counts = warpscope_kernel::Kind::Builtin(Builtin::WorkgroupCount(0));
        sources.any(|it| is_global(&it) && it.access.kind.is_atomic() && it.access.kind.may_write())
            || polls.any(|&it| {
                graph.function.site(it).access().is_some_and(|a| a.class == Class::Buffer)
            })
            || graph.function.instructions().any(|instruction| instruction.kind == counts)
    }

    fn is_guarded(&self, accessing: &Accessing<'_>) -> bool {
        let graph = &self.graph;
        let guards = graph.all_guards(accessing.block).into_iter();
        let slice = graph.slice(guards.filter_map(|it| graph.condition(it.block)), Depth::Operands);
        slice.into_iter().any(|it| matches!(graph.builtin(it), Some(Builtin::WorkgroupId(_))))
    }

    fn resource(&self, accessing: &Accessing<'_>) -> Option<usize> {
        let Target::Variable(variable) = accessing.access.target else { return None };
        match self.graph.function.variable(variable).storage {
            Storage::Resource(resource) => Some(resource.0 as usize),
            _ => None,
        }
    }

    /// How far a value moves from one workgroup to the next, if it moves forwards.
    fn step(&self, value: Value, axis: usize) -> Option<f64> {
        let uniform = |value: Value| {
            let load = self.graph.load(value)?;
            let shape = load.access.memory().filter(|shape| shape.indices.is_empty())?;
            let part = load.instruction.results.iter().position(|result| *result == value)?;
            let offset = shape.offset + shape.parts.get(part)?.offset;
            (self.known.uniform)(self.resource(&load)?, offset.into())
        };
        let slope = self.graph.slope(value, Builtin::WorkgroupId(axis as u8), &uniform);
        slope.filter(|slope| *slope > 0.0)
    }

    /// The workgroups with which an access reaches all of a resource that the user sized.
    fn covering(&self, accessing: &Accessing<'_>, axes: [bool; 3]) -> [Option<u32>; 3] {
        let Some(given) = self.resource(accessing).and_then(self.known.size) else {
            return [None; 3];
        };
        let operands = &accessing.address()[1..];
        let count = |extent: f64, step: f64| Some((extent / step).ceil() as u32);
        match (given, &accessing.access.shape) {
            (Given::Texels(size), Shape::Texel) => [0, 1, 2].map(|axis| {
                let mut coordinates = operands.iter().zip(size);
                coordinates.find_map(|(&at, extent)| count(extent.into(), self.step(at, axis)?))
            }),
            // Coordinates are floats here, so each invocation is taken to handle one texel.
            (Given::Texels(size), _) if axes[1] => [0, 1, 2].map(|axis| {
                count(size[axis].into(), self.kernel.geometry.workgroup_size[axis].into())
            }),
            (Given::Bytes(bytes), Shape::Memory(shape)) => {
                let open = shape.indices.iter().zip(operands).find(|(it, _)| it.bound.is_none());
                let Some((index, &value)) = open else { return [None; 3] };
                let room = bytes.saturating_sub(shape.offset.into());
                let elements = room.div_ceil(index.stride.max(1).into()) as f64;
                let steps = [0, 1, 2].map(|axis| self.step(value, axis));
                if (0..3).any(|axis| axes[axis] && steps[axis].is_none()) {
                    return [None; 3];
                }
                self.nested(steps, elements).map(|it| it.and_then(|(all, each)| count(all, each)))
            }
            _ => [None; 3],
        }
    }

    /// For each axis of a flat index, the elements that it spans and those of one workgroup. An axis
    /// spans one row of the next slower axis, and the slowest spans everything.
    fn nested(&self, steps: [Option<f64>; 3], elements: f64) -> [Option<(f64, f64)>; 3] {
        let size = self.kernel.geometry.workgroup_size;
        let row = |axis: usize| steps[axis].map(|step| step / f64::from(size[axis]));
        [0, 1, 2].map(|axis| {
            let slower = (0..3).filter_map(row).filter(|other| Some(*other) > row(axis));
            Some((slower.fold(elements, f64::min), steps[axis]?))
        })
    }

    /// The most workgroups whose accesses stay inside a bound array of declared length.
    fn fitting(&self, accessing: &Accessing<'_>) -> [Option<u32>; 3] {
        let shape = accessing.access.memory();
        let indices = shape.into_iter().flat_map(|shape| &shape.indices);
        let indices = indices.zip(&accessing.address()[1..]);
        [0, 1, 2].map(|axis| {
            let fits = indices.clone().filter_map(|(index, &value)| {
                Some((f64::from(index.bound?) / self.step(value, axis)?).ceil() as u32)
            });
            fits.min()
        })
    }
}
