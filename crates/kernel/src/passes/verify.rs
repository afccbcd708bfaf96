//! Checks what the passes and the engine rely on, so that a malformed module is an error here
//! rather than a panic later.

use crate::flow::Flow;
use crate::*;

fn invalid(cause: impl Into<String>, word: u32) -> Error {
    Error::Invalid { cause: cause.into(), word: Some(word) }
}

/// Also drops unreachable blocks, which may break the rules.
pub(crate) fn verify(function: &mut Function) -> Result<(), Error> {
    check_edges(function)?;
    function.remove_unreachable_blocks();
    let flow = Flow::of(function);
    check_loops(function, &flow)?;
    check_dominance(function, &flow)?;
    for instruction in function.instructions() {
        if !well_typed(function, instruction) {
            let cause = "an instruction's operands or result have the wrong type";
            return Err(invalid(cause, instruction.word));
        }
    }
    for block in &function.blocks {
        let types = |values: &[Value]| -> Vec<_> {
            values.iter().map(|&value| function.values.type_of(value)).collect()
        };
        let fits =
            |edge: &Edge| types(&edge.args) == types(&function.blocks[edge.target.index()].params);
        let condition = block.terminator.condition().map(|c| function.values.type_of(c));
        if !block.terminator.edges().iter().all(fits) || condition.is_some_and(|t| t != Type::Bool)
        {
            return Err(invalid("a branch passes values of the wrong type", block.word));
        }
    }
    Ok(())
}

/// Every block that can be reached at all must be reached by forward edges.
fn check_edges(function: &Function) -> Result<(), Error> {
    let mut reached = vec![false; function.blocks.len()];
    reached[0] = true;
    for (index, block) in function.blocks.iter().enumerate() {
        for target in block.terminator.edges().iter().map(|edge| edge.target.index()) {
            let known = (1..reached.len()).contains(&target);
            if !known || reached[index] && target <= index && !reached[target] {
                return Err(invalid("the control flow is not structured", block.word));
            }
            reached[target] |= reached[index];
        }
    }
    Ok(())
}

fn check_loops(function: &Function, flow: &Flow) -> Result<(), Error> {
    for (target, incoming) in flow.incoming.iter().enumerate() {
        for (position, from) in incoming.iter().enumerate() {
            let second_back_edge = from.block >= target && position + 1 != incoming.len();
            let side_entry = flow.loops_left(target, from.block).any(|l| l.header != target);
            if second_back_edge || side_entry {
                return Err(invalid("a loop is not structured", function.blocks[from.block].word));
            }
        }
    }
    Ok(())
}

fn check_dominance(function: &Function, flow: &Flow) -> Result<(), Error> {
    let mut home = vec![None; function.values.count()];
    for (index, block) in function.blocks.iter().enumerate() {
        block.params.iter().for_each(|param| home[param.index()] = Some(index));
        let available = |home: &[Option<usize>], value: Value| {
            function.values.source(value) != Source::Computed
                || home[value.index()].is_some_and(|home| flow.dominates(home, index))
        };
        let cause = "a value is used where it may not have been computed";
        for instruction in &block.instructions {
            if !instruction.args.iter().all(|&arg| available(&home, arg)) {
                return Err(invalid(cause, instruction.word));
            }
            instruction.results.iter().for_each(|result| home[result.index()] = Some(index));
        }
        if !block.terminator.uses().all(|value| available(&home, value)) {
            return Err(invalid(cause, block.word));
        }
    }
    Ok(())
}

fn well_typed(function: &Function, instruction: &Instruction) -> bool {
    use Type::{Bool, Word};
    let types = |values: &[Value]| -> smallvec::SmallVec<[Type; 8]> {
        values.iter().map(|&value| function.values.type_of(value)).collect()
    };
    let (args, results) = (&types(&instruction.args)[..], &types(&instruction.results)[..]);
    match instruction.kind {
        Kind::Op(op) => {
            op.signature().operands().eq(args.iter().copied()) && results == [op.signature().result]
        }
        Kind::Builtin(_) => args.is_empty() && results == [Word],
        Kind::BufferBytes(_) => args == [Word] && results == [Word],
        Kind::ImageSize(_) => args == [Word; 2] && results == [Word; 4],
        Kind::Forget(_) => args.is_empty() && results.is_empty(),
        Kind::Recall(_) | Kind::Keep => args.len() == 1 && args == results,
        Kind::Decide => args == [Bool] && results == [Bool],
        Kind::Poison(_) => {
            matches!((args, results), ([value, Bool, ..], [result]) if value == result)
        }
        Kind::Trap(_) => matches!((args, results), ([Bool, ..], [])),
        Kind::RequireUniform(_) => args == [Word] && results.is_empty(),
        Kind::Site(site) => match &function.site(site).action {
            Action::Access(access) => well_typed_access(access, args, results),
            Action::Barrier(_) => args.is_empty() && results.is_empty(),
            Action::Print { .. } | Action::Mark(_) => results.is_empty(),
            Action::Subgroup(op) => match (op, args, results) {
                (SubgroupOp::Elect, [], [Bool]) => true,
                (SubgroupOp::Ballot, [Bool], [Word, Word, Word, Word]) => true,
                (SubgroupOp::First, [a], [r]) | (SubgroupOp::Shuffle, [a, Word], [r]) => a == r,
                (SubgroupOp::Combine { op, cluster, .. }, [a, b], [r]) => {
                    a == r && b == r && combines(*op, *r) && cluster.is_power_of_two()
                }
                _ => false,
            },
        },
    }
}

fn combines(op: Op, ty: Type) -> bool {
    op.signature().operands().eq([ty, ty]) && op.signature().result == ty
}

fn well_typed_access(access: &Access, args: &[Type], results: &[Type]) -> bool {
    let Some(([selector, operands @ ..], data)) = args.split_at_checked(access.first_data()) else {
        return false;
    };
    let by_variable = matches!(access.target, Target::Variable(_));
    if *selector != if by_variable { Type::Word } else { Type::Double }
        || operands.iter().any(|&ty| ty != Type::Word)
    {
        return false;
    }
    let fits = |values: &[Type]| match &access.shape {
        Shape::Memory(memory) => {
            let holds = |(part, &ty): (&Part, &Type)| match ty {
                Type::Bool => access.class == Class::Private,
                Type::Word if access.class == Class::Private => part.bytes <= 4,
                Type::Word => matches!(part.bytes, 1 | 2 | 4),
                Type::Double => part.bytes == 8,
            };
            values.len() == memory.parts.len() && memory.parts.iter().zip(values).all(holds)
        }
        _ if access.kind.is_atomic() => matches!(values, [Type::Word | Type::Double]),
        _ => values == [Type::Word; 4],
    };
    let single = |values: &[Type]| values.len() == 1 && fits(values);
    match access.kind {
        AccessKind::Load => data.is_empty() && fits(results),
        AccessKind::Store => fits(data) && results.is_empty(),
        AccessKind::Atomic(_) if access.class == Class::Private => false,
        AccessKind::Atomic(Atomic::Load) => data.is_empty() && single(results),
        AccessKind::Atomic(Atomic::Store) => single(data) && results.is_empty(),
        AccessKind::Atomic(Atomic::Exchange) => data == results && single(results),
        AccessKind::Atomic(Atomic::CompareExchange) => single(results) && data == [results[0]; 2],
        AccessKind::Atomic(Atomic::Update(op)) => {
            data == results && single(results) && combines(op, results[0])
        }
    }
}
