//! Sends each instruction inside a block to the code that lowers it.

use spirv::Op;

use super::object::Object;
use super::{Lowering, Result, Spirv, unsupported};
use crate::{Action, Error, Value};

impl Lowering<'_> {
    pub(super) fn instruction(&mut self, i: &Spirv) -> Result<()> {
        self.rounding = self.rounding_of(i);
        match i.op {
            Op::Nop if i.is_known() => Ok(()),
            Op::Line | Op::NoLine | Op::Phi | Op::LoopMerge | Op::SelectionMerge => Ok(()),
            Op::AssumeTrueKHR | Op::LifetimeStart | Op::LifetimeStop => Ok(()),
            Op::Store => self.store_instruction(i),
            Op::CooperativeMatrixStoreKHR => self.store_matrix(i),
            Op::CopyMemory => self.copy_memory(i),
            Op::AtomicStore => self.atomic_store(i),
            Op::ImageWrite => self.write_texel(i),
            Op::ControlBarrier => self.barrier(Some(i.operand(0)?), i.operand(1)?, i.operand(2)?),
            Op::MemoryBarrier => self.barrier(None, i.operand(0)?, i.operand(1)?),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.extended(i),
            _ => {
                let object = self.object(i)?;
                self.follow_padding(i)?;
                self.define(i, object)
            }
        }
    }

    fn object(&mut self, i: &Spirv) -> Result<Object> {
        Ok(match i.op {
            Op::Variable => self.local_variable(i)?.into(),
            Op::Load => self.load_instruction(i)?,
            Op::AccessChain | Op::InBoundsAccessChain => self.access_chain(i, false)?.into(),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => self.access_chain(i, true)?.into(),
            Op::ArrayLength => self.array_length(i)?.into(),
            Op::ReadClockKHR => self.read_clock(i)?.into(),
            Op::PtrDiff => self.pointer_difference(i)?.into(),
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR | Op::ArithmeticFenceEXT => {
                self.get(i.operand(2)?)?.object
            }
            Op::Select => self.choose(i)?,
            Op::SampledImage | Op::Image | Op::ImageTexelPointer => self.derive_handle(i)?,
            _ => self.computed(i)?.into(),
        })
    }

    /// Each family of instructions answers `None` to those that are not its own.
    fn computed(&mut self, i: &Spirv) -> Result<Vec<Value>> {
        let families = [
            Self::composite,
            Self::arithmetic,
            Self::conversion,
            Self::bit_operation,
            Self::linear_algebra,
            Self::atomic_with_result,
            Self::image_operation,
            Self::subgroup_operation,
            Self::cooperative_operation,
        ];
        for family in families {
            if let Some(values) = family(self, i)? {
                return self.within_domain(i, values);
            }
        }
        Err(self.unknown(i))
    }

    fn unknown(&self, i: &Spirv) -> Error {
        let name = i.name();
        let by_type = i.operands.first().and_then(|&ty| self.module.unsupported_part(ty));
        let features = [
            ("OpCooperativeMatrix", "a vendor's operation on cooperative matrices"),
            ("OpRayQuery", "a ray query"),
            ("OpImageSparse", "a sparse image"),
            ("OpDPd", "a derivative"),
            ("OpFwidth", "a derivative"),
            ("ImplicitLod", "a derivative"),
            ("OpImageQueryLod", "a derivative"),
        ];
        let by_name = features.iter().find(|(part, _)| name.contains(part));
        match by_name.map(|&(_, feature)| feature).or(by_type) {
            Some(feature) => unsupported(format!("{feature} ({name})")),
            None => unsupported(name),
        }
    }

    fn extended(&mut self, i: &Spirv) -> Result<()> {
        let values = match self.module.string(i.operand(2)?) {
            Some("GLSL.std.450") => {
                let values = self.glsl(i)?;
                self.glsl_within_domain(i, values)?
            }
            Some("SPV_AMD_shader_trinary_minmax") => self.of_three(i)?,
            Some("NonSemantic.DebugPrintf") => return self.print(i),
            Some(set) if set.starts_with("NonSemantic.") || set.contains("DebugInfo") => {
                return Ok(());
            }
            Some(set) => return Err(unsupported(format!("the instruction set {set}"))),
            None => return Err(i.malformed("names no instruction set").into()),
        };
        self.define(i, values.into())
    }

    fn print(&mut self, i: &Spirv) -> Result<()> {
        let format = self.module.string(i.operand(4)?);
        let format = format.ok_or_else(|| i.malformed("has no format string"))?.to_owned();
        self.grow(format.len() / 16)?;
        let mut types = Vec::new();
        for &argument in i.rest(5) {
            let ty = self.get(argument)?.ty;
            types.push((self.scalar_of(ty)?, self.scalar_count(ty)? as u8));
        }
        let args = self.concatenate(i.rest(5), Self::scalars)?;
        self.site(Action::Print { format, types }, &args, []);
        Ok(())
    }
}
