//! Whether all workgroups do the same, but for their data and their places in buffers.
//!
//! A value is *alike* if an invocation has the same one in every workgroup, at the same point of its
//! path. That is shown by induction along the path, so it needs every branch to be alike too.

use warpscope_kernel::{Access, Action, Class, Instruction, Kind, Storage, Target, Value};

use super::linear::{Bounds, Linear, Symbol, UNSIGNED};
use super::symbols::Meaning;
use super::{Forecast, is_copy};

impl Forecast<'_> {
    /// Whether the workgroups all take the same branches and make the same accesses. Those to
    /// buffers may be moved by multiples of `line` bytes, and single words to anywhere.
    pub fn workgroups_are_alike(&mut self, line: u32) -> bool {
        let (function, is_alike) = (&self.kernel.function, self.alike_values());
        let live = function.blocks.iter().zip(&self.is_live).filter(|(_, is_live)| **is_live);
        let mut conditions = live.filter_map(|(block, _)| block.terminator.condition());
        conditions.all(|condition| is_alike[condition.index()])
            && self.live_instructions().all(|(_, instruction)| {
                let Some(access) = function.site_of(instruction).and_then(|it| it.1.access())
                else {
                    return true;
                };
                instruction.args[..access.first_data()].iter().all(|it| is_alike[it.index()])
                    || self.moves_whole(instruction, access, line.into()) == Some(true)
            })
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

    /// Whether an access to a buffer is always in bounds, and only moves with the workgroup.
    fn moves_whole(
        &mut self,
        instruction: &Instruction,
        access: &Access,
        line: i128,
    ) -> Option<bool> {
        let (Target::Variable(variable), Class::Buffer | Class::Uniform) =
            (access.target, access.class)
        else {
            return None;
        };
        let (shape, range) =
            (access.memory()?, self.descriptor(variable, instruction.args[0])?.buffer()?);
        let mut address = Linear::from(i128::from(shape.offset));
        for (index, &value) in shape.indices.iter().zip(&instruction.args[1..]) {
            let most = index.bound.map_or(u32::MAX, |bound| bound.saturating_sub(1));
            let (form, inside) = (self.form(value), Bounds::new(UNSIGNED, most.into()));
            let exact = self.symbols.exact(&form, inside)?;
            let all = self.symbols.bounds(&exact);
            (all.within(inside) == all).then_some(())?;
            address = address.plus(index.stride.into(), &exact);
        }
        let is_workgroup = |symbol| *self.symbols.meaning(symbol) == Meaning::Workgroup;
        let is_one_word = shape.span() <= 4 && address.symbols().all(is_workgroup);
        let keeps_shape = |&(symbol, factor): &(Symbol, i128)| {
            self.is_alike(symbol) || is_workgroup(symbol) && factor % line == 0
        };
        let end = self.symbols.bounds(&address).most + i128::from(shape.span());
        Some(end <= range.len.into() && (is_one_word || address.terms.iter().all(keeps_shape)))
    }
}
