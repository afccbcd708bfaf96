//! Values that suit a variable's role and the dispatch.

use warpscope_job::Series;
use warpscope_shader::Scalar;

use crate::subject::Subject;
use crate::variable::{
    Assignment, Input, Stride, Variable, VariableId, integer, iota, number, random,
};

/// The sizes of the largest dispatch, which are what sizes and strides must match.
pub struct Landmarks {
    /// The invocations along each axis.
    pub extent: [u64; 3],
    pub workgroup: u64,
    pub invocations: u64,
    /// The workgroups along x and y.
    pub layer: u64,
}

impl Landmarks {
    pub fn widest(&self) -> u64 {
        self.extent.into_iter().max().unwrap_or(1).max(2)
    }
}

impl Subject<'_> {
    pub fn landmarks(&self, values: &Assignment) -> Landmarks {
        let each = self.codes.iter().enumerate().map(|(dispatch, code)| {
            let (groups, geometry) = (self.groups(dispatch, values), code.kernel.geometry);
            let extent = [0, 1, 2]
                .map(|axis| u64::from(groups[axis]) * u64::from(geometry.workgroup_size[axis]));
            let invocations = extent.into_iter().fold(1, u64::saturating_mul).min(1 << 30);
            Landmarks {
                extent: extent.map(|it| it.min(1 << 30)),
                workgroup: geometry.invocations.into(),
                invocations,
                layer: u64::from(groups[0]) * u64::from(groups[1]),
            }
        });
        let none = Landmarks { extent: [1; 3], workgroup: 1, invocations: 1, layer: 1 };
        each.max_by_key(|it| it.invocations).unwrap_or(none)
    }

    /// The documented defaults: the default dispatch and sizes, and zeros.
    pub fn plain(&self) -> Assignment {
        let each = self.variables.iter().map(|variable| match variable.input {
            Input::Groups { dispatch, axis } => {
                integer(self.codes[dispatch].written.groups[axis].into())
            }
            Input::Extent { resource, axis } => {
                integer(self.resources[resource].declared.extent[axis].into())
            }
            _ => variable.constant(0.0),
        });
        each.collect()
    }

    /// A first guess at what a caller would pass, on the dispatch and the sizes of `shape`.
    pub fn first_guess(&self, shape: &Assignment) -> Assignment {
        let landmarks = self.landmarks(shape);
        let each =
            self.variables.iter().enumerate().map(|(id, variable)| match variable.role.points_to {
                _ if variable.is_groups() || variable.is_extent() => shape[id].clone(),
                Some(target) => Series::Address(self.resources[target].declared.name.clone()),
                None if variable.role.synchronises => variable.constant(0.0),
                None if variable.is_many => Some(self.first_series(id, &landmarks))
                    .filter(|it| variable.admits(it))
                    .unwrap_or(Series::Random(None)),
                None => variable.constant(self.first_number(id, &landmarks)),
            });
        each.collect()
    }

    /// The same values, with small numbers in every table of integers. They keep loops short and
    /// fall inside most ranges. Each member of a structure is above the one before it, so that a
    /// range from one to another is not empty.
    pub fn small_tables(&self, values: &Assignment, step: f64) -> Assignment {
        let each = self.variables.iter().zip(values).enumerate().map(|(id, (variable, series))| {
            let role = &variable.role;
            let is_table = variable.is_many && !variable.scalar.is_float();
            let low = self.rank(id) as f64 * step;
            match is_table && !role.synchronises && role.points_to.is_none() {
                true => random(low, low + 2.0 * step),
                false => series.clone(),
            }
        });
        each.collect()
    }

    /// How many open members come before this one in the same structure or vector.
    fn rank(&self, id: VariableId) -> u64 {
        let Some((parent, offset)) = self.variables[id].place() else { return 0 };
        let places = self.variables.iter().filter_map(Variable::place);
        places.filter(|it| it.0 == parent && it.1 < offset).count() as u64
    }

    fn first_number(&self, id: VariableId, landmarks: &Landmarks) -> f64 {
        let (variable, widest) = (&self.variables[id], landmarks.widest() as f64);
        let role = &variable.role;
        match role.stride {
            _ if role.is_quorum => landmarks.layer as f64,
            _ if !role.bounds.is_empty() || role.is_divisor => widest,
            Some(Stride::Plane) => (landmarks.extent[0].max(2) * landmarks.extent[1].max(2)) as f64,
            Some(Stride::Row) => widest,
            Some(Stride::Invocation) => 4.0,
            None if !role.counts.is_empty() => 3.0,
            None => match (&role.cases[..], variable.scalar.is_float()) {
                (&[0.0], _) => 1.0,
                (&[first, ..], _) => first,
                (_, true) if role.is_index => 1.0,
                (_, true) => 0.5,
                (_, false) => role.limit.map_or(2, |limit| 2.min(limit.saturating_sub(1))).into(),
            },
        }
    }

    fn first_series(&self, id: VariableId, landmarks: &Landmarks) -> Series {
        let (variable, role) = (&self.variables[id], &self.variables[id].role);
        let (lowest, highest) =
            role.cases.iter().fold((f64::MAX, f64::MIN), |(a, b), it| (a.min(*it), b.max(*it)));
        match variable.scalar {
            scalar if scalar.is_float() => Series::Random(None),
            Scalar::Bool => random(0.0, 2.0),
            _ if !role.counts.is_empty() && role.is_index => iota(2, self.rank(id), None),
            _ if role.stride.is_some() || role.is_divisor => integer(2),
            _ if role.is_index => iota(1, 0, role.limit),
            _ if !role.counts.is_empty() => random(0.0, 6.0),
            _ if !role.bounds.is_empty() => random(1.0, 2.0 * landmarks.workgroup as f64 + 1.0),
            _ if role.cases.len() > 1 && highest - lowest < 64.0 => random(lowest, highest + 1.0),
            _ if role.cases.len() == 1 && (0.0..64.0).contains(&highest) => {
                random(0.0, highest + 2.0)
            }
            _ => random(0.0, 1000.0),
        }
    }

    /// Other values that a caller might pass, the likeliest first.
    pub fn alternatives(&self, id: VariableId, values: &Assignment) -> Vec<Series> {
        let (variable, role) = (&self.variables[id], &self.variables[id].role);
        let landmarks = self.landmarks(values);
        let Landmarks { extent, workgroup, invocations, layer } = landmarks;
        let (widest, own) = (landmarks.widest(), number(&values[id]).unwrap_or(2.0));
        let constants =
            |all: &[f64]| all.iter().map(|it| variable.constant(*it)).collect::<Vec<_>>();
        let mut all = constants(&role.cases);
        match role.points_to {
            Some(target) => {
                all = vec![Series::Address(self.resources[target].declared.name.clone())]
            }
            None if variable.is_groups() => all = constants(&[2.0, 1.0, 3.0, 4.0, 8.0]),
            None if role.synchronises => all.extend(constants(&[0.0, 1.0, 2.0])),
            None if variable.is_many && variable.scalar.is_float() => {
                all.extend([
                    Series::Random(None),
                    random(-1.0, 1.0),
                    iota(1, 0, None),
                    random(1.0, 2.0),
                ]);
                all.extend([random(-8.0, 8.0), random(0.0, widest as f64), random(0.0, 0.0625)]);
                all.extend(constants(&[1.0, 0.5, 0.0, -1.0]));
            }
            None if variable.is_many => {
                all.extend(
                    [1, 2, 4, 16, workgroup, 4 * workgroup, 16 * workgroup]
                        .map(|step| iota(step, 0, None)),
                );
                all.extend(
                    [role.limit.unwrap_or(workgroup as u32), 2]
                        .map(|it| iota(1, 0, Some(it.max(1)))),
                );
                all.extend([1, invocations, 16 * invocations].map(|start| iota(1, start, None)));
                all.extend([2.0, 4.0, 16.0, 256.0].map(|high| random(0.0, high)));
                all.extend(constants(&[1.0, 2.0, 4.0, 0.0, workgroup as f64]));
                all.push(Series::Random(None));
                // Words with bit fields differ only if the right field does.
                let is_wide = variable.scalar.bytes() >= 4;
                all.extend(
                    [8, 16]
                        .into_iter()
                        .filter(|_| is_wide)
                        .map(|bits| iota((1 << bits) + 1, 0, None)),
                );
                all.extend((variable.scalar.bytes() == 8).then(|| iota((1 << 32) + 1, 0, None)));
            }
            None if role.is_quorum => {
                let counts = [layer, invocations / workgroup, invocations].map(|it| it as f64);
                all.extend(counts.into_iter().flat_map(|it| constants(&[it, it - 1.0])));
            }
            None if role.is_shift => {
                all.extend(constants(&[0.0, 1.0, 4.0, 8.0, 16.0, 24.0, 31.0]));
                all.extend(constants(&role.constants));
            }
            None => {
                let sizes = [extent[0], extent[1], workgroup, invocations, extent[0] * extent[1]];
                all.extend(constants(&sizes.map(|size| size as f64)));
                all.extend(constants(&[
                    2.0,
                    4.0,
                    own * 2.0,
                    own * 4.0,
                    own / 2.0,
                    1.0,
                    3.0,
                    8.0,
                    16.0,
                ]));
                all.extend(constants(&[32.0, 64.0, 128.0, 256.0, own * 16.0, 0.0, own + 1.0]));
                all.extend(constants(&[4, 64].map(|times| (times * invocations) as f64)));
                if variable.scalar.is_float() {
                    all.extend(constants(&[0.5, 0.0625, -1.0]));
                }
                all.extend(constants(&role.constants));
                all.extend(
                    role.masks.iter().map(|mask| variable.constant((own as u32 ^ mask).into())),
                );
            }
        }
        // An invocation's partner is in the dispatch.
        all.retain(|it| !role.is_partner || number(it).is_none_or(|it| it < invocations as f64));
        let mut distinct = Vec::new();
        for series in all.into_iter().filter(|it| variable.admits(it) && *it != values[id]) {
            distinct.extend((!distinct.contains(&series)).then_some(series));
        }
        distinct
    }
}

/// A round number a little below a size, so that the last workgroup is only partly in range.
pub fn partial(size: f64) -> f64 {
    let unit = [1000.0, 100.0, 10.0].into_iter().find(|unit| size > *unit).unwrap_or(1.0);
    (((size - 1.0) / unit).floor() * unit).max(2.0)
}

/// The same values, with one changed.
pub fn with(values: &Assignment, id: VariableId, series: Series) -> Assignment {
    let mut values = values.clone();
    values[id] = series;
    values
}
