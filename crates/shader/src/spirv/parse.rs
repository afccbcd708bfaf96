//! Fills a module's tables.

use ::spirv::{Capability, ExecutionMode, ExecutionModel, Op};

use super::{
    ConstantKind, DeclaredConstant, EntryPoint, Function, Instruction, Module, Result, decode,
};

impl<'a> Module<'a> {
    /// Reads words in native byte order.
    pub fn parse(words: &'a [u32]) -> Result<Self> {
        Self::parse_for_subgroups_of(words, 1)
    }

    /// As `parse`. The subgroup size decides each invocation's share of a cooperative matrix.
    pub fn parse_for_subgroups_of(words: &'a [u32], subgroup_size: u32) -> Result<Self> {
        let instructions = decode(words)?;
        let mut module =
            Self { generator: (words[2] >> 16) as u16, subgroup_size, ..Self::default() };
        for instruction in &instructions {
            module.annotations.read(instruction)?;
        }
        let mut at = 0;
        while let Some(instruction) = instructions.get(at) {
            at += 1;
            if instruction.op == Op::Function {
                let length = instructions[at..].iter().position(|i| i.op == Op::FunctionEnd);
                let end = at + length.ok_or_else(|| instruction.malformed("has no end"))?;
                let function = Function { return_type: instruction.operand(0)?, body: at..end };
                module.functions.insert(instruction.operand(1)?, function);
                at = end + 1;
            } else {
                module.read_global(instruction).map_err(|mut error| {
                    error.word.get_or_insert(instruction.word);
                    error
                })?;
            }
        }
        module.instructions = instructions;
        Ok(module)
    }

    fn read_global(&mut self, instruction: &Instruction<'a>) -> Result<()> {
        let first = || instruction.operand(0);
        match instruction.op {
            Op::Capability => self.capabilities.extend(Capability::from_u32(first()?)),
            Op::String | Op::ExtInstImport => {
                self.strings.insert(first()?, instruction.string(1).0);
            }
            Op::EntryPoint => {
                let (name, after) = instruction.string(2);
                self.entry_points.push(EntryPoint {
                    model: ExecutionModel::from_u32(first()?),
                    function: instruction.operand(1)?,
                    name,
                    interface: instruction.rest(after),
                });
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                if let Some(mode) = ExecutionMode::from_u32(instruction.operand(1)?) {
                    self.modes.push((first()?, mode, instruction.rest(2)));
                }
            }
            Op::Variable => self.variables.push(self.variable(instruction)?),
            _ => {
                self.read_type(instruction)?;
                self.read_constant(instruction)?;
            }
        }
        Ok(())
    }

    fn read_constant(&mut self, instruction: &Instruction<'a>) -> Result<()> {
        let value = match instruction.op {
            Op::ConstantTrue | Op::SpecConstantTrue => ConstantKind::Scalar(1),
            Op::ConstantFalse | Op::SpecConstantFalse => ConstantKind::Scalar(0),
            Op::Constant | Op::SpecConstant => ConstantKind::Scalar(self.literal(instruction)?),
            Op::ConstantComposite | Op::SpecConstantComposite => {
                ConstantKind::Composite(instruction.rest(2))
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                ConstantKind::Replicated(instruction.operand(2)?)
            }
            Op::ConstantNull => ConstantKind::Null,
            Op::Undef => ConstantKind::Undefined,
            Op::SpecConstantOp => ConstantKind::Operation,
            _ => return Ok(()),
        };
        if matches!(value, ConstantKind::Composite(_) | ConstantKind::Replicated(_))
            && let Some(part) = instruction.rest(2).iter().find(|p| !self.constants.contains_key(p))
        {
            return Err(instruction.malformed(format!("uses %{part}, which is not a constant")));
        }
        let (ty, id) = (instruction.operand(0)?, instruction.operand(1)?);
        self.ty(ty)?;
        match self.constants.insert(id, DeclaredConstant { ty, value }) {
            Some(_) => Err(instruction.malformed(format!("defines %{id} a second time"))),
            None => Ok(()),
        }
    }

    fn literal(&self, instruction: &Instruction) -> Result<u64> {
        let low = u64::from(instruction.operand(2)?);
        Ok(match self.extent(instruction.operand(0)?)?.bytes {
            8 => low | u64::from(instruction.operand(3)?) << 32,
            1 => low & 0xff,
            2 => low & 0xffff,
            _ => low,
        })
    }
}
