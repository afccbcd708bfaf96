//! A span for every WGSL expression.
//!
//! naga writes one `OpLine` per statement, with the start of its span. So each expression is made
//! a statement of its own, and statement `n` gets the span `n..n + 1` in a source of one long line.
//! A column in the output is then an index into the real spans.

use naga::{Arena, Block, Expression, Module, Range, Span, Statement};

/// Returns the real spans.
pub(super) fn number_statements(module: &mut Module) -> Vec<Span> {
    let mut places = Vec::new();
    let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    for function in module.functions.iter_mut().map(|(_, function)| function).chain(entries) {
        number(&mut function.body, &function.expressions, &mut places);
    }
    // What naga made up has no span at all, and belongs to what comes next.
    let mut next = Span::UNDEFINED;
    for place in places.iter_mut().rev() {
        next = if place.is_defined() { *place } else { next };
        *place = next;
    }
    places
}

fn number(block: &mut Block, expressions: &Arena<Expression>, places: &mut Vec<Span>) {
    // What has no span belongs to the next statement of its block, and not to one inside that.
    let mut unplaced = Vec::new();
    let mut add = |block: &mut Block, statement, place: Span, places: &mut Vec<Span>| {
        match place.is_defined() {
            true => unplaced.drain(..).for_each(|at: usize| places[at] = place),
            false => unplaced.push(places.len()),
        }
        block.push(statement, Span::new(places.len() as u32, places.len() as u32 + 1));
        places.push(place);
    };
    for (mut statement, mut place) in std::mem::take(block).span_into_iter() {
        let mut inner = |block: &mut Block| number(block, expressions, places);
        match &mut statement {
            Statement::Emit(range) => {
                for handle in range.clone() {
                    // A load of a local variable has no span, so it takes the statement's.
                    let own = Some(expressions.get_span(handle)).filter(Span::is_defined);
                    let alone = Statement::Emit(Range::new_from_bounds(handle, handle));
                    add(block, alone, own.unwrap_or(place), places);
                }
                continue;
            }
            Statement::Store { pointer, .. } => {
                place = narrowed(place, expressions.get_span(*pointer))
            }
            Statement::Block(body) => inner(body),
            Statement::If { condition, accept, reject } => {
                [accept, reject].into_iter().for_each(inner);
                place = narrowed(place, expressions.get_span(*condition));
            }
            Statement::Switch { selector, cases } => {
                cases.iter_mut().for_each(|case| inner(&mut case.body));
                place = narrowed(place, expressions.get_span(*selector));
            }
            Statement::Loop { body, continuing, .. } => {
                [body, continuing].into_iter().for_each(inner)
            }
            _ => {}
        }
        add(block, statement, place, places);
    }
}

/// An operand's span, unless the operand was written elsewhere and only named in the statement.
fn narrowed(statement: Span, operand: Span) -> Span {
    match statement.to_range().zip(operand.to_range()) {
        Some((outer, inner)) if outer.start <= inner.start && inner.end <= outer.end => operand,
        _ => statement,
    }
}

/// Where a span should end. For a call that is a statement, such as a barrier or `atomicStore`,
/// naga gives only the function's name, and this adds the arguments.
pub(super) fn end_of_call(source: &str, span: std::ops::Range<usize>) -> Option<usize> {
    let (name, rest) = (source.get(span.clone())?, source.get(span.end..)?);
    if !rest.trim_start().starts_with('(') || !name.chars().all(|c| c.is_alphanumeric() || c == '_')
    {
        return Some(span.end);
    }
    let mut depth = 0;
    let closing = rest.bytes().take_while(|&byte| byte != b';').position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        byte == b')' && depth == 0
    });
    Some(span.end + closing.map_or(0, |at| at + 1))
}
