//! Calls, blocks and branches.

use std::collections::BTreeMap;
use std::rc::Rc;

use warpscope_shader::spirv::Id;

use super::object::{Object, Typed};
use super::order::{Body, SpirvBlock, switch_cases};
use super::{Lowering, MAX_BRANCHES, MAX_CALL_DEPTH, Result, Spirv, invalid, mismatch};
use crate::flow::Incoming;
use crate::{Block, BlockId, Edge, Op, Terminator, Type, Value};

/// The target of an edge whose block does not exist yet.
const PENDING: BlockId = BlockId(u32::MAX);

/// One call that is being inlined. Its tables are by position in the body.
struct Call<'b> {
    body: &'b Body<'b>,
    /// The edges that wait for each block. A block with none is never lowered.
    waiting: Vec<Vec<Incoming>>,
    starts: Vec<Option<BlockId>>,
    /// The blocks that end in a return, with what they return.
    returns: Vec<(usize, Option<Typed>)>,
}

impl<'m> Lowering<'m> {
    pub(super) fn call(&mut self, i: &Spirv) -> Result<()> {
        self.grow(i.operands.len())?;
        self.forget_out_arguments(i.rest(3))?;
        let arguments = i.rest(3).iter().map(|&id| self.get(id)).collect::<Result<_>>()?;
        let outer = self.library_call;
        if outer.is_none() && self.calls_library(i)? {
            self.library_call = Some(i.word);
        }
        let caller = self.mark_call(i.operand(2)?);
        let returns = self.inline(i.operand(2)?, arguments)?;
        self.library_call = outer;
        self.move_to(i);
        let result = self.join_returns(i.operand(0)?, returns)?;
        self.mark_return(caller);
        self.define(i, result)
    }

    /// Whether source calls a function that has none, such as HLSL's `Append`.
    fn calls_library(&self, call: &Spirv) -> Result<bool> {
        let has_source = |i: &Spirv| self.shader.sources.span(i.word).is_some();
        let body = self.module.body(self.module.function(call.operand(2)?)?);
        Ok(has_source(call) && !body.last().is_some_and(has_source))
    }

    fn move_to(&mut self, i: &Spirv) {
        self.word = self.library_call.unwrap_or(i.word);
    }

    /// Lowers a function after the current block. The blocks that return end the invocation,
    /// unless the caller then leads them on.
    pub(super) fn inline(
        &mut self,
        function: Id,
        arguments: Vec<Typed>,
    ) -> Result<Vec<(usize, Option<Typed>)>> {
        if self.calls.contains(&function) {
            // glslang appends the parameters' types to a function's name.
            let name = self.name_of(function);
            let name = name.split('(').next().unwrap_or_default();
            return Err(invalid(format!("`{name}` calls itself, which no shader may do")));
        }
        if self.calls.len() == MAX_CALL_DEPTH {
            return Err(invalid(format!("calls nest over {MAX_CALL_DEPTH} deep")));
        }
        let body = self.body(function)?;
        let count = body.blocks.len();
        self.grow(count)?;
        if arguments.len() != body.parameters.len() {
            return Err(invalid("a function is called with the wrong number of arguments"));
        }
        let outer = std::mem::take(&mut self.locals);
        self.calls.push(function);
        for (parameter, argument) in body.parameters.iter().zip(arguments) {
            self.define(parameter, argument.object)?;
        }
        let (waiting, starts) = (vec![Vec::new(); count], vec![None; count]);
        let mut call = Call { body: &body, waiting, starts, returns: Vec::new() };
        call.waiting[0].push(Incoming { block: self.block, edge: 0 });
        self.terminate(Terminator::Jump(Edge { target: PENDING, args: Vec::new() }));
        for (position, block) in body.blocks.iter().enumerate() {
            if !call.waiting[position].is_empty() {
                call.starts[position] = Some(self.start_block(&call.waiting[position]));
                self.lower_block(&mut call, block).map_err(|error| error.at(self.word))?;
            }
        }
        self.calls.pop();
        self.locals = outer;
        Ok(call.returns)
    }

    fn body(&mut self, function: Id) -> Result<Rc<Body<'m>>> {
        if let Some(body) = self.bodies.get(&function) {
            return Ok(body.clone());
        }
        let body = Rc::new(Body::of(self.module, function)?);
        Ok(self.bodies.entry(function).or_insert(body).clone())
    }

    fn join_returns(&mut self, ty: Id, returns: Vec<(usize, Option<Typed>)>) -> Result<Object> {
        // From a single return, a pointer or an image can be passed on as it is.
        let only = match &returns[..] {
            [(_, Some(result))] => Some(result.object.clone()),
            _ => None,
        };
        let mut edges = Vec::new();
        for (block, result) in returns {
            self.block = block;
            let args = match result.filter(|_| only.is_none()) {
                Some(result) => self.flatten(&result)?.to_vec(),
                None => Vec::new(),
            };
            self.grow(args.len())?;
            self.function.blocks[block].terminator =
                Terminator::Jump(Edge { target: PENDING, args });
            edges.push(Incoming { block, edge: 0 });
        }
        self.start_block(&edges);
        only.map_or_else(|| self.add_parameters(ty), Ok)
    }

    /// Runs `body` only where a condition holds. Gives its value of type `ty`, and elsewhere zero.
    pub(super) fn only_if(
        &mut self,
        condition: Value,
        ty: Id,
        body: impl FnOnce(&mut Self) -> Result<Vec<Value>>,
    ) -> Result<Object> {
        let edges = [Vec::new(), self.zeros(ty)?].map(|args| Edge { target: PENDING, args });
        self.branch(condition, edges)?;
        let [taken, skipped] = [0, 1].map(|edge| Incoming { block: self.block, edge });
        self.start_block(&[taken]);
        let args = body(self)?;
        self.terminate(Terminator::Jump(Edge { target: PENDING, args }));
        self.start_block(&[skipped, Incoming { block: self.block, edge: 0 }]);
        self.add_parameters(ty)
    }

    fn start_block(&mut self, edges: &[Incoming]) -> BlockId {
        self.mark_start_of_block(edges);
        self.block = self.function.blocks.len();
        self.function.blocks.push(Block { word: self.word, ..Block::default() });
        let id = BlockId(self.block as u32);
        for from in edges {
            self.function.blocks[from.block].terminator.edges_mut()[from.edge].target = id;
        }
        id
    }

    fn add_parameters(&mut self, ty: Id) -> Result<Object> {
        let types = self.register_types(ty)?;
        let values: Vec<_> = types.iter().map(|&ty| self.function.values.computed(ty)).collect();
        self.function.blocks[self.block].params.extend(&values);
        Ok(values.into())
    }

    fn terminate(&mut self, terminator: Terminator) {
        self.mark_end_of_block();
        let block = &mut self.function.blocks[self.block];
        (block.terminator, block.word) = (terminator, self.word);
    }

    fn lower_block(&mut self, call: &mut Call, block: &SpirvBlock) -> Result<()> {
        if block.instructions.iter().rev().any(|i| i.op == spirv::Op::LoopMerge) {
            self.mark_loop();
        }
        for phi in &block.phis {
            self.move_to(phi);
            self.mark_statement();
            let parameters = self.add_parameters(phi.operand(0)?)?;
            self.define(phi, parameters)?;
        }
        for i in block.instructions {
            self.move_to(i);
            self.mark_statement();
            self.grow(1)?;
            match i.op {
                spirv::Op::FunctionCall => self.call(i)?,
                _ => self.instruction(i)?,
            }
        }
        self.move_to(block.terminator);
        self.mark_statement();
        self.end_block(call, block.label, block.terminator)
    }

    fn end_block(&mut self, call: &mut Call, label: Id, i: &Spirv) -> Result<()> {
        use spirv::Op::*;
        self.terminate(Terminator::Return);
        match i.op {
            Branch => self.jump(call, label, i.operand(0)?)?,
            BranchConditional => {
                let condition = self.scalar(i.operand(0)?)?;
                let targets = [i.operand(1)?, i.operand(2)?];
                match self.function.values.bits(condition) {
                    Some(holds) => self.jump(call, label, targets[usize::from(holds == 0)])?,
                    None if targets[0] == targets[1] => self.jump(call, label, targets[0])?,
                    None => {
                        let yes = self.edge(call, label, targets[0], 0)?;
                        let no = self.edge(call, label, targets[1], 1)?;
                        self.branch(condition, [yes, no])?;
                    }
                }
            }
            Switch => self.switch(call, label, i)?,
            Return => call.returns.push((self.block, None)),
            ReturnValue => call.returns.push((self.block, Some(self.get(i.operand(0)?)?))),
            Unreachable => self.check_unreachable(),
            _ => return Err(i.malformed("belongs in a fragment shader").into()),
        }
        Ok(())
    }

    fn branch(&mut self, condition: Value, edges: [Edge; 2]) -> Result<()> {
        self.branches += 1;
        if self.branches > MAX_BRANCHES {
            let cause =
                format!("with its calls inlined, the shader has over {MAX_BRANCHES} branches");
            return Err(invalid(cause));
        }
        self.terminate(Terminator::Branch { condition, edges });
        Ok(())
    }

    fn jump(&mut self, call: &mut Call, from: Id, to: Id) -> Result<()> {
        let edge = self.edge(call, from, to, 0)?;
        self.terminate(Terminator::Jump(edge));
        Ok(())
    }

    /// The edge that will be number `edge` of the current block, with the values for the phis.
    fn edge(&mut self, call: &mut Call, from: Id, to: Id, edge: usize) -> Result<Edge> {
        let &position = call.body.positions.get(&to).ok_or_else(mismatch)?;
        let mut args = Vec::new();
        for phi in &call.body.blocks[position].phis {
            self.grow(phi.operands.len() / 64)?;
            let pair = phi.rest(2).chunks_exact(2).find(|pair| pair[1] == from);
            let source = pair.ok_or_else(|| phi.malformed(format!("lacks block %{from}")))?[0];
            args.extend(self.concatenate(&[source], Self::scalars)?);
        }
        if call.starts[position].is_none() {
            call.waiting[position].push(Incoming { block: self.block, edge });
        }
        Ok(Edge { target: call.starts[position].unwrap_or(PENDING), args })
    }

    /// A chain of tests, one for each target but the default.
    fn switch(&mut self, call: &mut Call, label: Id, i: &Spirv) -> Result<()> {
        let selector = self.get(i.operand(0)?)?;
        let mask = u64::MAX >> (64 - 8 * self.scalar_of(selector.ty)?.bytes());
        let (selector, default) = (self.scalar(i.operand(0)?)?, i.operand(1)?);
        self.grow(i.operands.len())?;
        let mut tests: BTreeMap<Id, Vec<Value>> = BTreeMap::new();
        for (literal, target) in switch_cases(i, self.type_of(selector) == Type::Double) {
            if target != default {
                tests.entry(target).or_default().push(self.op_with(
                    Op::Eq,
                    selector,
                    literal & mask,
                ));
            }
        }
        for (target, tests) in tests {
            let condition = self.reduce(Op::BoolOr, &tests);
            match self.function.values.bits(condition) {
                Some(0) => {}
                Some(_) => return self.jump(call, label, target),
                None => {
                    let onward = Edge { target: PENDING, args: Vec::new() };
                    let edges = [self.edge(call, label, target, 0)?, onward];
                    self.branch(condition, edges)?;
                    self.start_block(&[Incoming { block: self.block, edge: 1 }]);
                }
            }
        }
        self.jump(call, label, default)
    }
}
