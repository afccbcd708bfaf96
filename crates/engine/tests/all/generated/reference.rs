//! Walks the syntax tree with a list of the invocations that are at each statement.

use std::fmt::Display;

use super::syntax::*;

#[derive(Clone, Default)]
pub struct Invocation {
    lane: u32,
    pub variables: [u32; VARIABLES],
    pub flag: bool,
    pub array: [u32; ARRAY as usize],
    pub counters: [u32; 8],
    pub result: u32,
}

/// Is told a workgroup, the source that it runs next, which of its invocations do, and the state of all.
pub type Watcher<'a> = &'a mut dyn FnMut(u32, &dyn Display, &[usize], &[Invocation]);

/// Invocations by the jump that they took.
#[derive(Default)]
struct Jumped {
    broke: Vec<usize>,
    continued: Vec<usize>,
    returned: Vec<usize>,
}

struct Workgroup<'a> {
    shader: &'a Shader,
    input: &'a [u32],
    id: u32,
    subgroup_size: usize,
    invocations: Vec<Invocation>,
    watcher: Watcher<'a>,
}

pub fn run(
    shader: &Shader,
    input: &[u32],
    groups: u32,
    subgroup_size: usize,
    watcher: Watcher<'_>,
) -> Vec<u32> {
    let start = |lane| Invocation {
        lane,
        variables: std::array::from_fn(|v| v as u32),
        ..Default::default()
    };
    let results = (0..groups).flat_map(|id| {
        let invocations = (0..shader.size).map(start).collect();
        let mut workgroup = Workgroup { shader, input, id, subgroup_size, invocations, watcher };
        workgroup.call(shader.functions.len() - 1, (0..shader.size as usize).collect());
        workgroup.invocations.into_iter().map(|invocation| invocation.result)
    });
    results.collect()
}

impl Workgroup<'_> {
    fn value(&self, expression: &Expression, at: usize) -> u32 {
        let invocation = &self.invocations[at];
        match expression {
            Expression::Constant(n) => *n,
            Expression::Variable(v) => invocation.variables[*v],
            Expression::Counter(depth) => invocation.counters[*depth],
            Expression::Lane => invocation.lane,
            Expression::Group => self.id,
            Expression::Input(index) => self.input[(self.value(index, at) % INPUT_WORDS) as usize],
            Expression::Element(index) => {
                invocation.array[(self.value(index, at) % ARRAY) as usize]
            }
            Expression::Choose(c, a, b) => self.value(if self.holds(c, at) { a } else { b }, at),
            Expression::Binary(op, a, b) => {
                let (a, b) = (self.value(a, at), self.value(b, at));
                match *op {
                    "+" => a.wrapping_add(b),
                    "-" => a.wrapping_sub(b),
                    "*" => a.wrapping_mul(b),
                    "^" => a ^ b,
                    "&" => a & b,
                    "|" => a | b,
                    "/" => a / (b | 1),
                    "%" => a % (b | 1),
                    "<<" => a << (b & 31),
                    ">>" => a >> (b & 31),
                    "min" => a.min(b),
                    _ => a.max(b),
                }
            }
        }
    }

    fn holds(&self, condition: &Condition, at: usize) -> bool {
        match condition {
            Condition::Flag => self.invocations[at].flag,
            Condition::Both(a, b) => self.holds(a, at) && self.holds(b, at),
            Condition::Either(a, b) => self.holds(a, at) || !self.holds(b, at),
            Condition::Compare(op, a, b) => {
                let (a, b) = (self.value(a, at) & 3, self.value(b, at) & 3);
                match *op {
                    "<" => a < b,
                    "<=" => a <= b,
                    "==" => a == b,
                    _ => a != b,
                }
            }
        }
    }

    fn call(&mut self, function: usize, here: Vec<usize>) {
        let counters: Vec<_> = self.invocations.iter().map(|i| i.counters).collect();
        self.body(&self.shader.functions[function], here, &mut Jumped::default());
        self.invocations.iter_mut().zip(counters).for_each(|(i, counters)| i.counters = counters);
    }

    /// Returns those that reach the end.
    fn body(
        &mut self,
        body: &[Statement],
        mut here: Vec<usize>,
        jumped: &mut Jumped,
    ) -> Vec<usize> {
        for statement in body {
            if !here.is_empty() {
                here.sort();
                (self.watcher)(self.id, statement, &here, &self.invocations);
                here = self.statement(statement, here, jumped);
            }
        }
        here
    }

    fn statement(
        &mut self,
        statement: &Statement,
        mut here: Vec<usize>,
        jumped: &mut Jumped,
    ) -> Vec<usize> {
        match statement {
            Statement::Break => jumped.broke.append(&mut here),
            Statement::Continue => jumped.continued.append(&mut here),
            Statement::Return => jumped.returned.append(&mut here),
            Statement::Call(function) => self.call(*function, here.clone()),
            Statement::If(condition, a, b) => {
                let (taken, others) = here.iter().partition(|&&at| self.holds(condition, at));
                here = [self.body(a, taken, jumped), self.body(b, others, jumped)].concat();
            }
            Statement::For(depth, limit, body) => {
                let again = |this: &Self, at, pass| pass < this.value(limit, at) % 5;
                here = self.repeat((*depth, true), body, here, jumped, again);
            }
            Statement::DoWhile(depth, body, condition) => {
                let again =
                    |this: &Self, at, pass| pass == 0 || pass < 3 && this.holds(condition, at);
                here = self.repeat((*depth, false), body, here, jumped, again);
            }
            Statement::Switch(value, cases) => {
                let mut entering = vec![Vec::new(); cases.len()];
                for at in std::mem::take(&mut here) {
                    let label = self.value(value, at) as usize % (cases.len() + 1);
                    entering[label.min(cases.len() - 1)].push(at);
                }
                let broke_outside = std::mem::take(&mut jumped.broke);
                for (case, entering) in cases.iter().zip(entering) {
                    here = self.body(case, [here, entering].concat(), jumped);
                }
                here.extend(std::mem::replace(&mut jumped.broke, broke_outside));
            }
            Statement::Rotate(v) => {
                let mut values: Vec<_> = self.invocations.iter().map(|i| i.variables[*v]).collect();
                values.rotate_left(1);
                self.invocations.iter_mut().zip(values).for_each(|(i, n)| i.variables[*v] = n);
            }
            Statement::Subgroup(v, collective, value) => {
                let size = self.subgroup_size;
                for members in here.chunk_by(|a, b| a / size == b / size) {
                    let values: Vec<_> = members.iter().map(|&at| self.value(value, at)).collect();
                    let sum = |values: &[u32]| values.iter().copied().fold(0, u32::wrapping_add);
                    for (place, &at) in members.iter().enumerate() {
                        self.invocations[at].variables[*v] = match collective {
                            Collective::Add => sum(&values),
                            Collective::ExclusiveAdd => sum(&values[..place]),
                            Collective::Max => values.iter().copied().fold(0, u32::max),
                            Collective::First => values[0],
                        };
                    }
                }
            }
            _ => here.iter().for_each(|&at| self.alone(statement, at)),
        }
        here
    }

    fn alone(&mut self, statement: &Statement, at: usize) {
        let mut next = self.invocations[at].clone();
        match statement {
            Statement::Assign(v, value) => next.variables[*v] = self.value(value, at),
            Statement::Swap(a, b) => next.variables.swap(*a, *b),
            Statement::SetFlag(condition) => next.flag = self.holds(condition, at),
            Statement::SetElement(index, value) => {
                next.array[(self.value(index, at) % ARRAY) as usize] = self.value(value, at);
            }
            Statement::Emit(value) => {
                next.result = next.result.wrapping_mul(31).wrapping_add(self.value(value, at));
            }
            _ => unreachable!("the others involve several invocations"),
        }
        self.invocations[at] = next;
    }

    fn repeat(
        &mut self,
        (depth, is_for): (usize, bool),
        body: &[Statement],
        mut here: Vec<usize>,
        outside: &mut Jumped,
        again: impl Fn(&Self, usize, u32) -> bool,
    ) -> Vec<usize> {
        let (mut jumped, mut pass) = (Jumped::default(), 0);
        while !here.is_empty() {
            here.iter().for_each(|&at| self.invocations[at].counters[depth] = pass);
            here.sort();
            if is_for {
                (self.watcher)(self.id, &format_args!("i{depth} < "), &here, &self.invocations);
            }
            let (inside, done): (_, Vec<_>) = here.iter().partition(|&&at| again(self, at, pass));
            jumped.broke.extend(done);
            here = self.body(body, inside, &mut jumped);
            here.append(&mut jumped.continued);
            pass += 1;
        }
        outside.returned.extend(jumped.returned);
        jumped.broke
    }
}
