//! Whether all workgroups do the same, but for their data and their places in buffers.
//!
//! A value is *alike* if an invocation has the same one in every workgroup, at the same point of its
//! path. That is shown by induction along the path, so it needs every branch to be alike too.

use warpscope_kernel::{Access, Action, Class, Instruction, Kind, Storage, Target, Value};

use super::linear::{Bounds, Linear, Symbol, UNSIGNED, bounds_of};
use super::patterns::Fact;
use super::symbols::Meaning;
use super::{Forecast, is_copy};

impl Forecast<'_> {
    /// `None` unless the workgroups all take the same branches and make the same accesses, with
    /// those to buffers moved as a whole. Where IDs differ by multiples of these periods, they are
    /// moved by multiples of `line` bytes, which is a power of two. Single words may move anywhere.
    pub fn periods_of_likeness(&mut self, line: u32) -> Option<[u32; 3]> {
        let (function, is_alike) = (&self.kernel.function, self.alike_values());
        let live = function.blocks.iter().zip(&self.is_live).filter(|(_, is_live)| **is_live);
        let mut conditions = live.filter_map(|(block, _)| block.terminator.condition());
        conditions.all(|condition| is_alike[condition.index()]).then_some(())?;
        let mut periods = [1; 3];
        for (block, instruction) in self.live_instructions() {
            let Some(access) = function.site_of(instruction).and_then(|it| it.1.access()) else {
                continue;
            };
            if instruction.args[..access.first_data()].iter().all(|it| is_alike[it.index()]) {
                continue;
            }
            let address = self.address_in_bounds(block, instruction, access)?;
            let axis =
                |symbol| self.identity[1..].iter().position(|it| *it == Linear::from(symbol));
            if access.memory()?.span() <= 4 && address.symbols().all(|it| axis(it).is_some()) {
                continue;
            }
            for &(symbol, factor) in address.terms.iter().filter(|it| !self.is_alike(it.0)) {
                let period = &mut periods[axis(symbol)?];
                *period = (line >> factor.trailing_zeros().min(line.ilog2())).max(*period);
            }
        }
        Some(periods)
    }

    /// By value. All start as alike, and are struck out until none changes.
    fn alike_values(&mut self) -> Vec<bool> {
        let function = &self.kernel.function;
        let mut rules: Vec<(Value, Option<&[Value]>)> = Vec::new();
        for (_, instruction) in self.live_instructions() {
            let sources = self.follows_arguments(instruction).then_some(&instruction.args[..]);
            rules.extend(instruction.results.iter().map(|&result| (result, sources)));
        }
        for (block, is_open) in function.blocks.iter().zip(&self.open_edges) {
            for (edge, _) in block.terminator.edges().iter().zip(is_open).filter(|it| *it.1) {
                let parameters = function.blocks[edge.target.index()].params.iter().copied();
                rules.extend(parameters.zip(edge.args.chunks(1).map(Some)));
            }
        }
        let (mut is_alike, mut has_changed) = (vec![true; function.values.count()], true);
        while std::mem::take(&mut has_changed) {
            for &(value, sources) in &rules {
                let follows = sources.is_some_and(|all| all.iter().all(|it| is_alike[it.index()]));
                if is_alike[value.index()] && !follows {
                    let form = self.form(value);
                    is_alike[value.index()] = form.symbols().all(|it| self.is_alike(it));
                    has_changed |= !is_alike[value.index()];
                }
            }
        }
        is_alike
    }

    /// Whether its results depend on nothing but its arguments, in its subgroup.
    fn follows_arguments(&self, instruction: &Instruction) -> bool {
        let function = &self.kernel.function;
        let Some((_, site)) = function.site_of(instruction) else {
            return matches!(instruction.kind, Kind::Op(_)) || is_copy(instruction.kind);
        };
        match site.access().map(|access| access.target) {
            Some(Target::Variable(id)) => {
                matches!(function.variable(id).storage, Storage::Table(_))
            }
            _ => matches!(site.action, Action::Subgroup(_)),
        }
    }

    fn is_alike(&self, symbol: Symbol) -> bool {
        *self.symbols.meaning(symbol) == Meaning::Lap || self.symbols.is_local(&symbol.into())
    }

    /// Of an access to a buffer, if it is always in bounds.
    fn address_in_bounds(
        &mut self,
        block: usize,
        instruction: &Instruction,
        access: &Access,
    ) -> Option<Linear> {
        let (Target::Variable(variable), Class::Buffer | Class::Uniform) =
            (access.target, access.class)
        else {
            return None;
        };
        let (shape, range) =
            (access.memory()?, self.descriptor(variable, instruction.args[0])?.buffer()?);
        let facts = Vec::from_iter(self.guards(block).into_iter().filter_map(|it| self.fact(it)));
        let mut address = Linear::from(i128::from(shape.offset));
        for (index, &value) in shape.indices.iter().zip(&instruction.args[1..]) {
            let most = index.bound.map_or(u32::MAX, |bound| bound.saturating_sub(1));
            let (form, inside) = (self.form(value), Bounds::new(UNSIGNED, most.into()));
            let exact = self.symbols.exact(&form, inside)?;
            let all = self.bounds_given(&exact, &facts);
            (all.within(inside) == all).then_some(())?;
            address = address.plus(index.stride.into(), &exact);
        }
        let end = self.bounds_given(&address, &facts).most + i128::from(shape.span());
        (end <= range.len.into()).then_some(address)
    }

    /// It uses the facts about one symbol alone, such as a loop's condition.
    fn bounds_given(&self, form: &Linear, facts: &[Fact]) -> Bounds {
        let range = |symbol| {
            facts.iter().fold(self.symbols.range(symbol), |range, fact| match fact {
                Fact::Within(Linear { terms, constant }, bounds)
                    if let [(own, factor)] = terms[..]
                        && own == symbol =>
                {
                    range.within(bounds.moved(-constant).divided(factor))
                }
                _ => range,
            })
        };
        bounds_of(&form.terms, range).moved(form.constant)
    }
}
