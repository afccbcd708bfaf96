//! Guesses at what must change with the workgroup size. A guess only counts once a candidate that
//! follows it has been vetted.

use warpscope_shader::{NumberRole, WrittenNumber};

use super::candidates::{Candidate, Change, Changed, invocations};
use super::problem::Problem;

/// An array or a constant holds at most this many elements for each invocation.
const MOST_EACH: u64 = 8;
/// The widest border of a tile, on both sides together.
const WIDEST_HALO: u64 = 32;
/// The uniforms that are tried one by one as a count of tiles.
const MOST_UNIFORMS: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Tie {
    Number(WrittenNumber, Rule),
    /// A uniform that counts the workgroups along an axis, or else something of which each
    /// workgroup takes one.
    Count {
        key: String,
        value: u64,
        axis: Option<usize>,
    },
    /// A uniform that grows with the workgroup, such as the width of its tile.
    Width {
        key: String,
        value: u64,
    },
    /// The number of workgroups stays.
    Groups,
}

/// How a number follows the size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Times(Basis),
    Plus(Basis),
    Log2(Basis),
    /// The elements of a tile with this much border: `(x + halo) * (y + halo)`.
    Tile {
        halo: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    Invocations,
    /// The size along these axes, which are equally long and must stay so.
    Axes([bool; 3]),
}

/// How likely a number is to depend on the size, the likeliest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    Length,
    NamedSize,
    Size,
    Derived,
    Shift,
}

impl Basis {
    fn of(self, size: [u32; 3]) -> Option<u64> {
        let Self::Axes(axes) = self else { return Some(invocations(size)) };
        let mut lengths = (0..3).filter(|&axis| axes[axis]).map(|axis| size[axis]);
        let first = lengths.next()?;
        lengths.all(|length| length == first).then_some(first.into())
    }
}

impl Rule {
    fn guess(number: &WrittenNumber, size: [u32; 3]) -> Option<(Self, Likelihood)> {
        let axes = size.into_iter().filter(|&it| it > 1 && u64::from(it) < invocations(size));
        let bases = [Basis::Invocations]
            .into_iter()
            .chain(axes.map(|it| Basis::Axes(size.map(|other| other == it))));
        let bases: Vec<_> = bases.filter_map(|it| Some((it, it.of(size)?))).collect();
        let (value, role) = (number.value, number.role);
        let find = |holds: &dyn Fn(u64) -> bool| {
            bases.iter().find(|(_, of)| *of > 1 && value > 1 && holds(*of)).map(|(it, _)| *it)
        };
        let likely = |usual| if role == NumberRole::Length { Likelihood::Length } else { usual };
        if let Some(basis) = find(&|of| of == value) {
            let usual =
                if role == NumberRole::Named { Likelihood::NamedSize } else { Likelihood::Size };
            return Some((Self::Times(basis), likely(usual)));
        }
        let [x, y, _] = size.map(u64::from);
        let sizes_array = role != NumberRole::Code;
        let tile =
            (1..=WIDEST_HALO).find(|halo| sizes_array && y > 1 && (x + halo) * (y + halo) == value);
        let most = if sizes_array { MOST_EACH } else { 2 };
        let multiple = find(&|of| value % of == 0 && value / of <= most);
        let border = find(&|of| sizes_array && value > of && value - of <= WIDEST_HALO.min(of));
        let part = find(&|of| {
            of == 2 * value || (role == NumberRole::Length && value >= 4 && of % value == 0)
        });
        let rule = (tile.map(|halo| Self::Tile { halo }))
            .or(multiple.map(Self::Times))
            .or(border.or(find(&|of| of == value + 1)).map(Self::Plus))
            .or(part.map(Self::Times));
        let shift = find(&|of| of.is_power_of_two() && u64::from(of.ilog2()) == value);
        let shift = shift.map(|basis| (Self::Log2(basis), Likelihood::Shift));
        rule.map(|rule| (rule, likely(Likelihood::Derived))).or(shift)
    }

    /// `None` where the new size gives no whole number.
    fn apply(self, value: u64, own: [u32; 3], size: [u32; 3]) -> Option<u64> {
        match self {
            Self::Times(basis) => {
                let (scaled, old) = (value.checked_mul(basis.of(size)?)?, basis.of(own)?);
                (scaled % old == 0).then_some(scaled / old)
            }
            Self::Plus(basis) => (value + basis.of(size)?).checked_sub(basis.of(own)?),
            Self::Log2(basis) => {
                basis.of(size).filter(|it| it.is_power_of_two()).map(|it| it.ilog2().into())
            }
            Self::Tile { halo } => Some((u64::from(size[0]) + halo) * (u64::from(size[1]) + halo)),
        }
    }
}

impl Problem<'_> {
    /// Sets of ties to try, from the smallest edit to the boldest.
    pub fn guesses(&self) -> Vec<Vec<Tie>> {
        let guessed = self.tied_numbers();
        let mut levels: Vec<_> = guessed.iter().map(|(likelihood, _)| Some(*likelihood)).collect();
        levels.push(None);
        levels.sort_unstable();
        levels.dedup();
        let (counts, others) = self.counts();
        let may_keep_groups = self.request.size.is_none();
        let starts = [Some(counts), may_keep_groups.then(|| vec![Tie::Groups])];
        let mut all = Vec::new();
        for level in levels {
            let ties = guessed.iter().filter(|(it, _)| Some(*it) <= level).map(|(_, tie)| tie);
            let with =
                |start: &Vec<Tie>| start.iter().cloned().chain(ties.clone().cloned()).collect();
            all.extend(starts.iter().flatten().map(with));
        }
        all.extend(others.into_iter().take(MOST_UNIFORMS).map(|tie| vec![tie]));
        let likely = guessed.iter().filter(|(it, _)| *it <= Likelihood::Size).map(|(_, tie)| tie);
        for (key, value) in self.uniforms.iter().take(MOST_UNIFORMS).cloned() {
            all.push(likely.clone().cloned().chain([Tie::Width { key, value }]).collect());
        }
        all
    }

    fn tied_numbers(&self) -> Vec<(Likelihood, Tie)> {
        let numbers = self.shader.numbers(&self.inputs.shader_options());
        let is_varied = |it: &WrittenNumber| {
            self.request.varied.iter().any(|varied| it.name.as_ref() == Some(&varied.name))
        };
        let guessed = numbers.iter().filter(|it| !is_varied(it)).cloned().filter_map(|number| {
            let (rule, likelihood) = Rule::guess(&number, self.own_size())?;
            Some((likelihood, Tie::Number(number, rule)))
        });
        let mut guessed: Vec<_> = guessed.collect();
        // The code often repeats an array's length.
        let lengths: Vec<_> =
            guessed.iter().filter(|(it, _)| *it == Likelihood::Length).cloned().collect();
        for number in numbers.iter().filter(|it| it.role == NumberRole::Code) {
            let repeated = lengths.iter().find_map(|(_, tie)| match tie {
                Tie::Number(length, rule) if length.value == number.value => Some(*rule),
                _ => None,
            });
            if let Some(rule) = repeated.filter(|_| number.value >= invocations(self.own_size())) {
                guessed.retain(|(_, tie)| !matches!(tie, Tie::Number(it, _) if it == number));
                guessed.push((Likelihood::Size, Tie::Number(number.clone(), rule)));
            }
        }
        guessed
    }

    /// The uniforms that equal a number of workgroups, and the others, the smallest first.
    fn counts(&self) -> (Vec<Tie>, Vec<Tie>) {
        let (mut equal, mut others, mut uniforms) = (Vec::new(), Vec::new(), self.uniforms.clone());
        uniforms.sort_by_key(|(_, value)| *value);
        for (key, value) in uniforms {
            let mut groups = self.dispatches.iter().map(|it| it.groups);
            let axis =
                groups.clone().find_map(|it| it.iter().position(|&it| u64::from(it) == value));
            let is_equal = axis.is_some() || groups.any(|it| invocations(it) == value);
            if is_equal { &mut equal } else { &mut others }.push(Tie::Count { key, value, axis });
        }
        (equal, others)
    }

    /// `None` if the tie cannot hold at this size.
    pub fn change(&self, tie: &Tie, size: [u32; 3]) -> Option<Change> {
        let own = self.own_size();
        match tie {
            Tie::Groups => None,
            Tie::Number(WrittenNumber { place, value, name, span, .. }, rule) => Some(Change {
                target: Changed::Number(place.clone()),
                name: name.clone(),
                span: span.clone(),
                from: *value,
                to: rule.apply(*value, own, size).filter(|&to| to > 0)?,
            }),
            Tie::Count { key, value, axis } => {
                let along = |size: [u32; 3]| axis.map_or(invocations(size), |it| size[it].into());
                Some(uniform_change(key, *value, (value * along(own)).div_ceil(along(size))))
            }
            Tie::Width { key, value } => {
                let to = Rule::Times(Basis::Axes([true, false, false])).apply(*value, own, size)?;
                Some(uniform_change(key, *value, to))
            }
        }
    }

    /// `None` if one of the ties cannot hold at this size.
    pub fn resized(&self, variant: &Candidate, size: [u32; 3], ties: &[Tie]) -> Option<Candidate> {
        let numbers = ties.iter().filter(|tie| **tie != Tie::Groups);
        let mut changes = numbers.map(|tie| self.change(tie, size)).collect::<Option<Vec<_>>>()?;
        changes.retain(|change| change.from != change.to);
        let (workgroup_size, keeps_groups) = (Some(size), ties.contains(&Tie::Groups));
        Some(Candidate { workgroup_size, changes, keeps_groups, values: variant.values.clone() })
    }
}

fn uniform_change(key: &str, from: u64, to: u64) -> Change {
    let name = key.split('@').next().map(str::to_owned);
    Change { target: Changed::Uniform(key.to_owned()), name, span: None, from, to }
}
