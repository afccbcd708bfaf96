//! Adds the marks and symbols of a kernel for a debugger. For any other, all of this does nothing.

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_shader::spirv::Id;
use warpscope_shader::{DebugInfo, Layout, ResourceKind, Scalar, SourceVariable};

use super::access::Visibility;
use super::object::{Object, Typed};
use super::pointer::{Pointer, Root};
use super::types::{Placement, place_in_words};
use super::{Lowering, Result};
use crate::flow::Incoming;
use crate::*;

pub(super) struct Marking<'m> {
    info: &'m DebugInfo,
    call: u32,
    /// The statement that lanes are in when they get to this place, if all are in the same.
    point: Option<Point>,
    /// The instruction being lowered belongs to that statement.
    is_located: bool,
    /// By block: `point` at its end.
    ends: FxHashMap<usize, Option<Point>>,
    /// The type of what the next access to memory moves.
    accessed: Id,
}

impl<'m> Marking<'m> {
    pub fn new(info: &'m DebugInfo) -> Self {
        Self {
            info,
            call: 0,
            point: None,
            is_located: false,
            ends: Default::default(),
            accessed: 0,
        }
    }
}

/// Where a call was made from.
pub(super) type Caller = Option<(u32, Option<Point>)>;

impl Lowering<'_> {
    pub(super) fn mark(&mut self, mark: Mark, args: &[Value]) {
        if self.marking.is_some() {
            self.site(Action::Mark(mark), args, []);
        }
    }

    /// Comes before each instruction, and marks those that start a statement.
    pub(super) fn mark_statement(&mut self) {
        let Some(marking) = &mut self.marking else { return };
        let statement = marking.info.statement_at(self.word);
        marking.is_located = statement.is_some();
        let Some(statement) = statement else { return };
        let point = Point { statement, call: marking.call };
        if marking.point.replace(point) != Some(point) {
            self.mark(Mark::Statement(point), &[]);
        }
    }

    pub(super) fn mark_end_of_block(&mut self) {
        if let Some(marking) = &mut self.marking {
            marking.ends.insert(self.block, marking.point);
        }
    }

    /// A statement such as `a = b && c` goes on through several blocks.
    pub(super) fn mark_start_of_block(&mut self, edges: &[Incoming]) {
        let Some(marking) = &mut self.marking else { return };
        let mut ends = edges.iter().map(|from| marking.ends.get(&from.block).copied().flatten());
        marking.point = ends.next().flatten().filter(|&first| ends.all(|it| it == Some(first)));
    }

    /// Each pass of a loop starts its first statement anew.
    pub(super) fn mark_loop(&mut self) {
        if let Some(marking) = &mut self.marking {
            marking.point = None;
        }
    }

    /// A function that has no source counts as part of the statement that calls it.
    pub(super) fn mark_call(&mut self, function: Id) -> Caller {
        let marking = self.marking.as_mut()?;
        let caller = (marking.call, marking.point);
        let calls = &mut self.function.symbols.calls;
        if calls.is_empty() || self.library_call.is_none() {
            // glslang appends the parameters' types to a function's name.
            let function = match self.module.name(function).and_then(|it| it.split('(').next()) {
                Some(name) => name.to_owned(),
                None if calls.is_empty() => self.shader.entry.clone(),
                None => format!("%{function}"),
            };
            (marking.call, marking.is_located) = (calls.len() as u32, false);
            calls.push(InlinedCall { function, caller: marking.point, locals: Vec::new() });
        }
        Some(caller)
    }

    pub(super) fn mark_return(&mut self, caller: Caller) {
        if let Some((marking, (call, point))) = self.marking.as_mut().zip(caller) {
            (marking.call, marking.point, marking.is_located) = (call, point, true);
        }
    }

    pub(super) fn mark_type(&mut self, accessed: Id) {
        if let Some(marking) = &mut self.marking {
            marking.accessed = accessed;
        }
    }

    /// Follows each site.
    pub(super) fn mark_access(&mut self, site: SiteId, args: &[Value], results: &[Value]) {
        let (Some(marking), Some(access)) = (&self.marking, self.function.site(site).access())
        else {
            return;
        };
        let is_private = access.class == Class::Private;
        let Some((address, data)) = args.split_at_checked(access.first_data()) else { return };
        // Block 0 sets up the globals, wherever they are first used.
        let point = marking.point.filter(|_| !is_private || marking.is_located && self.block > 0);
        let (kind, layout) = (access.kind, self.accessed_layout(access, marking.accessed));
        let written = match (kind, data, results) {
            (AccessKind::Atomic(Atomic::Update(op)), &[operand], &[old]) => {
                self.emit(Kind::Op(op), &[old, operand], [self.type_of(old)]).to_vec()
            }
            (AccessKind::Atomic(Atomic::CompareExchange), &[new, expected], &[old]) => {
                let is_expected = self.op(Op::Eq, [old, expected]);
                vec![self.select(is_expected, new, old)]
            }
            _ => data.to_vec(),
        };
        let read = if is_private { &[] } else { results };
        for (writes, values) in [(true, &written[..]), (false, read)] {
            if !values.is_empty() {
                let (layout, scalars) = fitted(&layout, values.len());
                let access = MarkedAccess { site, writes, point, layout, scalars };
                self.mark(Mark::Access(access), &[address, values].concat());
            }
        }
    }

    fn accessed_layout(&self, access: &Access, ty: Id) -> Layout {
        if access.memory().is_some() {
            return self.module.layout(ty).unwrap_or(Layout::Scalar(Scalar::U32));
        }
        let resource = match access.target {
            Target::Variable(id) => match self.function.variable(id).storage {
                Storage::Resource(id) => self.shader.reflection.resources.get(id.0 as usize),
                _ => None,
            },
            _ => None,
        };
        Layout::Scalar(match resource.map(|resource| &resource.kind) {
            Some(
                ResourceKind::StorageImage(image)
                | ResourceKind::Texture(image)
                | ResourceKind::CombinedSampler(image),
            ) => image.sampled,
            _ => Scalar::U32,
        })
    }

    /// Gives a result or a global variable its name in the source, if it has one.
    pub(super) fn mark_name(&mut self, id: Id, typed: &Typed, is_global: bool) -> Result<()> {
        let Some(marking) = &self.marking else { return Ok(()) };
        let (call, Some(source)) = (marking.call, marking.info.variable(id)) else { return Ok(()) };
        let symbol = match &typed.object {
            _ if self.library_call.is_some() && !is_global => None,
            Object::Pointer(pointer) if !source.is_temporary => self.symbol(source, pointer),
            Object::Scalars(values) if !values.is_empty() => {
                let pointer = self.hold(source, typed.ty, values)?;
                self.symbol(source, &pointer)
            }
            _ => None,
        };
        let symbols = &mut self.function.symbols;
        match is_global {
            true => symbols.globals.extend(symbol),
            false => symbols.calls[call as usize].locals.extend(symbol),
        }
        Ok(())
    }

    /// Stores a value in a variable of its own, which nothing loads.
    fn hold(&mut self, source: &SourceVariable, ty: Id, values: &[Value]) -> Result<Pointer> {
        let (id, name) = (VariableId(self.function.variables.len() as u32), source.name.clone());
        let storage = Storage::Private { bytes: self.packed_bytes(ty)? };
        self.function.variables.push(Variable { name: name.clone(), storage, layout: None });
        let pointer = Pointer::new(Root::Variable(id, self.word(0)), Class::Private, ty, name);
        let pointer = Pointer { placement: Placement::Packed, ..pointer };
        self.store(&pointer, values, Visibility::default())?;
        Ok(pointer)
    }

    /// `None` unless the pointer leads to the same private or shared memory in every invocation.
    fn symbol(&self, source: &SourceVariable, pointer: &Pointer) -> Option<Symbol> {
        let (Root::Variable(variable, _), Class::Private | Class::Shared) =
            (pointer.root, pointer.class)
        else {
            return None;
        };
        let offset = pointer.indices.iter().try_fold(pointer.offset, |offset, &(index, at)| {
            offset.checked_add((self.function.values.bits(at)? as u32).checked_mul(index.stride)?)
        })?;
        let mut layout = self.module.layout(pointer.pointee).ok()?;
        if pointer.class == Class::Private {
            place_in_words(&mut layout, &|scalar| scalar);
        }
        Some(Symbol { source: source.clone(), variable, offset, layout })
    }
}

/// The type of `count` scalars of a value, which are fewer than all in a swizzle and more in a
/// texel, and the type of each.
fn fitted(layout: &Layout, count: usize) -> (Layout, Vec<Scalar>) {
    let mut scalars = Vec::new();
    layout.for_each_scalar(layout.size(), &mut |_, scalar| scalars.push(scalar));
    let scalar = scalars.first().copied().unwrap_or(Scalar::U32);
    match count {
        _ if count == scalars.len() => (layout.clone(), scalars),
        1 => (Layout::Scalar(scalar), vec![scalar]),
        _ => (Layout::Vector { scalar, count: count as u32 }, vec![scalar; count]),
    }
}

/// Drops the marks that `keeps` refuses, and those of private variables that have no name.
pub(crate) fn select(function: &mut Function, keeps: &dyn Fn(&Function, &Mark) -> bool) {
    let Symbols { calls, globals } = &function.symbols;
    let symbols = calls.iter().flat_map(|call| &call.locals).chain(globals);
    let named: FxHashSet<_> = symbols.map(|symbol| symbol.variable).collect();
    let is_kept = |site: &Site| match &site.action {
        Action::Mark(mark) => {
            function.assigned_by(mark).is_none_or(|it| named.contains(&it)) && keeps(function, mark)
        }
        _ => true,
    };
    let kept: Vec<_> = function.sites.iter().map(is_kept).collect();
    for block in &mut function.blocks {
        block.instructions.retain(|i| !matches!(i.kind, Kind::Site(site) if !kept[site.index()]));
    }
}
