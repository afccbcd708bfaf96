//! Images and samplers: texel access, sampling and queries.

use rustc_hash::FxHashMap;
use spirv::{ImageFormat, ImageOperands as Operand, Op as S};
use warpscope_memory::Dimension;
use warpscope_shader::spirv::{Id, Image, Type as SpirvType};

use super::access::Visibility;
use super::object::Object;
use super::pointer::{Pointer, Root};
use super::{Lowering, Result, Spirv, invalid, mismatch, unsupported};
use crate::*;

/// A resource, and the element of it if it is a descriptor array.
type Descriptor = (VariableId, Value);

/// An image, a sampler, or one of each.
#[derive(Clone, Copy, Debug)]
pub(super) struct Handle {
    image: Option<(Descriptor, View)>,
    sampler: Option<Descriptor>,
}

/// An image as the shader declares it.
#[derive(Clone, Copy, Debug)]
struct View {
    dimension: Dimension,
    arrayed: bool,
    class: Class,
    coherent: bool,
    /// How many channels of 16-bit floats its format has.
    half_channels: usize,
}

impl View {
    fn of(image: &Image, pointer: &Pointer) -> Result<Self> {
        if image.multisampled {
            return Err(unsupported("a multisampled image"));
        }
        let dimension = image.dimension().ok_or_else(|| unsupported("an attachment"))?;
        let (class, coherent) = (pointer.class, pointer.coherent);
        let half_channels = match ImageFormat::from_u32(image.format) {
            Some(ImageFormat::R16f) => 1,
            Some(ImageFormat::Rg16f) => 2,
            Some(ImageFormat::Rgba16f) => 4,
            _ => 0,
        };
        Ok(Self { dimension, arrayed: image.arrayed, class, coherent, half_channels })
    }
}

impl Handle {
    fn image(self) -> Result<(Descriptor, View)> {
        self.image.ok_or_else(mismatch)
    }

    /// An access, and its arguments up to the data.
    fn access(
        self,
        kind: AccessKind,
        visibility: Visibility,
        shape: Shape,
        operands: &[Value],
    ) -> Result<(Access, Vec<Value>)> {
        let ((variable, element), view) = self.image()?;
        if view.class == Class::Texture && kind != AccessKind::Load {
            return Err(invalid("the shader writes to a sampled image"));
        }
        let target = Target::Variable(variable);
        let access = visibility.access(kind, view.class, view.coherent, target, shape);
        Ok((access, [&[element], operands].concat()))
    }

    pub fn texel_access(
        self,
        kind: AccessKind,
        visibility: Visibility,
        at: [Value; 4],
    ) -> Result<(Access, Vec<Value>)> {
        self.access(kind, visibility, Shape::Texel, &at)
    }
}

/// An instruction's optional operands, as the ids that follow each bit of the mask.
struct Operands<'m> {
    mask: Operand,
    ids: FxHashMap<u32, &'m [Id]>,
}

impl<'m> Operands<'m> {
    fn read(mut words: &'m [u32]) -> Result<Self> {
        let mask = Operand::from_bits_truncate(words.split_off_first().map_or(0, |mask| *mask));
        let bare = Operand::NON_PRIVATE_TEXEL
            | Operand::VOLATILE_TEXEL
            | Operand::SIGN_EXTEND
            | Operand::ZERO_EXTEND
            | Operand::NONTEMPORAL;
        let mut ids = FxHashMap::default();
        for flag in mask.difference(bare).iter() {
            let count = if flag == Operand::GRAD { 2 } else { 1 };
            ids.insert(flag.bits(), words.split_off(..count).ok_or_else(mismatch)?);
        }
        Ok(Self { mask, ids })
    }

    /// The operand of whichever of these flags is set.
    fn get(&self, flags: Operand) -> Option<Id> {
        flags.iter().find_map(|flag| Some(self.ids.get(&flag.bits())?[0]))
    }
}

impl Lowering<'_> {
    pub(super) fn load_handle(&mut self, pointer: &Pointer) -> Result<Handle> {
        let Root::Variable(variable, element) = pointer.root else { return Err(mismatch()) };
        let descriptor = (variable, element);
        let (image, samples) = match self.module.ty(pointer.pointee)? {
            SpirvType::Image(image) => (Some(View::of(image, pointer)?), false),
            SpirvType::SampledImage(image) => (Some(View::of(image, pointer)?), true),
            SpirvType::Sampler => (None, true),
            _ => return Err(unsupported("an array of images or samplers that is used whole")),
        };
        let image = image.map(|view| (descriptor, view));
        Ok(Handle { image, sampler: samples.then_some(descriptor) })
    }

    fn handle(&mut self, id: Id) -> Result<Handle> {
        match self.get(id)?.object {
            Object::Handle(handle) => Ok(handle),
            _ => Err(invalid(format!("%{id} is not an image or a sampler"))),
        }
    }

    /// `OpSampledImage`, `OpImage` and `OpImageTexelPointer`.
    pub(super) fn derive_handle(&mut self, i: &Spirv) -> Result<Object> {
        if i.op == S::ImageTexelPointer {
            let pointer = self.pointer(i.operand(2)?)?;
            let at = self.texel_place(i.operand(3)?, &Operands::read(&[])?)?;
            return Ok(Object::Texel(self.load_handle(&pointer)?, at));
        }
        let sampler = if i.op == S::Image { None } else { self.handle(i.operand(3)?)?.sampler };
        Ok(Object::Handle(Handle { sampler, ..self.handle(i.operand(2)?)? }))
    }

    /// Chooses between two elements of one descriptor array.
    pub(super) fn choose_handle(&mut self, test: Value, yes: Handle, no: Handle) -> Result<Handle> {
        let mut chosen = yes;
        let images = (chosen.image.as_mut().map(|image| &mut image.0), no.image.map(|i| i.0));
        for pair in [images, (chosen.sampler.as_mut(), no.sampler)] {
            match pair {
                (Some(yes), Some(no)) if yes.0 == no.0 => yes.1 = self.select(test, yes.1, no.1),
                (None, None) => {}
                _ => return Err(unsupported("an image or sampler that is chosen at run time")),
            }
        }
        Ok(chosen)
    }

    pub(super) fn image_operation(&mut self, i: &Spirv) -> Result<Option<Vec<Value>>> {
        let values = match i.op {
            S::ImageRead | S::ImageFetch => self.read_texel(i),
            S::ImageQuerySize | S::ImageQuerySizeLod | S::ImageQueryLevels => self.query(i),
            S::ImageSampleExplicitLod | S::ImageGather => self.sample(i, false, false),
            S::ImageSampleDrefExplicitLod | S::ImageDrefGather => self.sample(i, true, false),
            S::ImageSampleProjExplicitLod => self.sample(i, false, true),
            S::ImageSampleProjDrefExplicitLod => self.sample(i, true, true),
            _ => return Ok(None),
        };
        values.map(Some)
    }

    fn padded<const N: usize>(&mut self, values: &[Value]) -> [Value; N] {
        let zero = self.word(0);
        std::array::from_fn(|at| values.get(at).copied().unwrap_or(zero))
    }

    /// An optional operand's components, as words, with zeros for those that are missing.
    fn optional<const N: usize>(&mut self, id: Option<Id>) -> Result<[Value; N]> {
        let values = id.map(|id| self.numbers(id, true)).transpose()?.unwrap_or_default();
        Ok(self.padded(&values).map(|value| self.saturate_to_word(value)))
    }

    fn texel_place(&mut self, coordinates: Id, operands: &Operands) -> Result<[Value; 4]> {
        let at: [_; 3] = self.optional(Some(coordinates))?;
        let by: [_; 3] = self.optional(operands.get(Operand::CONST_OFFSET | Operand::OFFSET))?;
        let [x, y, z] = std::array::from_fn(|axis| self.op(Op::Add, [at[axis], by[axis]]));
        let [level] = self.optional(operands.get(Operand::LOD))?;
        Ok([x, y, z, level])
    }

    /// The access of a read or a write, from the image, the coordinates and the optional operands.
    fn plain_texel_access(
        &mut self,
        kind: AccessKind,
        [image, coordinates]: [Id; 2],
        operands: &[u32],
    ) -> Result<(Access, Vec<Value>)> {
        let (handle, operands) = (self.handle(image)?, Operands::read(operands)?);
        let scope = operands.get(Operand::MAKE_TEXEL_AVAILABLE | Operand::MAKE_TEXEL_VISIBLE);
        let volatile = operands.mask.contains(Operand::VOLATILE_TEXEL).then_some(Scope::Device);
        let visibility = Visibility {
            scope: scope.map(|scope| self.scope(scope)).transpose()?.max(volatile),
            non_private: operands.mask.contains(Operand::NON_PRIVATE_TEXEL),
        };
        handle.texel_access(kind, visibility, self.texel_place(coordinates, &operands)?)
    }

    fn read_texel(&mut self, i: &Spirv) -> Result<Vec<Value>> {
        let ids = [i.operand(2)?, i.operand(3)?];
        let (access, args) = self.plain_texel_access(AccessKind::Load, ids, i.rest(4))?;
        let words = self.site(Action::Access(access), &args, [Type::Word; 4]);
        self.texel_results(i, words.to_vec())
    }

    fn texel_results(&mut self, i: &Spirv, mut texel: Vec<Value>) -> Result<Vec<Value>> {
        if self.scalar_of(i.operand(0)?)?.bytes() == 8 {
            let red = self.op(Op::Join, [texel[0], texel[1]]);
            texel = [vec![red], [0, 0, 1].map(|bits| self.bits_like(red, bits)).into()].concat();
        }
        texel.truncate(self.scalar_count(i.operand(0)?)?);
        self.results(i, &texel)
    }

    pub(super) fn write_texel(&mut self, i: &Spirv) -> Result<()> {
        let ids = [i.operand(0)?, i.operand(1)?];
        let (access, mut args) = self.plain_texel_access(AccessKind::Store, ids, i.rest(3))?;
        let signed = super::number::is_signed(self.operand_scalar(i, 2)?);
        let mut texel = self.numbers(i.operand(2)?, signed)?;
        if self.is_double(texel[0]) {
            texel = [Op::Low, Op::High].map(|half| self.op(half, [texel[0]])).into();
        }
        let (_, view) = self.handle(ids[0])?.image()?;
        for channel in texel.iter_mut().take(view.half_channels) {
            *channel = self.within_half(*channel);
        }
        args.extend(self.padded::<4>(&texel));
        self.site(Action::Access(access), &args, []);
        Ok(())
    }

    fn query(&mut self, i: &Spirv) -> Result<Vec<Value>> {
        let ((variable, element), view) = self.handle(i.operand(2)?)?.image()?;
        let [level] = self.optional(i.operands.get(3).copied())?;
        let mut size = self.emit(Kind::ImageSize(variable), &[element, level], [Type::Word; 4]);
        if view.dimension == Dimension::Cube {
            size[2] = self.op_with(Op::UDiv, size[2], 6);
        }
        let count = self.scalar_count(i.operand(0)?)?.min(3);
        self.results(i, if i.op == S::ImageQueryLevels { &size[3..] } else { &size[..count] })
    }

    fn sample(&mut self, i: &Spirv, compares: bool, projects: bool) -> Result<Vec<Value>> {
        let handle = self.handle(i.operand(2)?)?;
        let (View { dimension, arrayed, .. }, (sampler, element)) =
            (handle.image()?.1, handle.sampler.ok_or_else(mismatch)?);
        let gather = match i.op {
            S::ImageGather => Some(self.literal(i.operand(4)?)? as u8),
            S::ImageDrefGather => Some(0),
            _ => None,
        };
        let operands = Operands::read(i.rest(if compares || gather.is_some() { 5 } else { 4 }))?;
        let mut at: [_; 4] = self.optional(Some(i.operand(3)?))?;
        let mut reference: [_; 1] = self.optional(compares.then(|| i.operand(4)).transpose()?)?;
        if projects {
            let (position, rest) = at.split_at_mut(dimension.axes());
            for value in position.iter_mut().chain(&mut reference) {
                *value = self.op(Op::FDiv, [*value, rest[0]]);
            }
        }
        let gradients = operands.ids.get(&Operand::GRAD.bits());
        let level = operands.get(Operand::LOD | Operand::GRAD);
        let detail: [[_; 3]; 2] =
            [self.optional(level)?, self.optional(gradients.map(|ids| ids[1]))?];
        if operands.mask.contains(Operand::MIN_LOD) {
            return Err(unsupported("a clamp on the level of detail"));
        }
        if gather.is_some() && operands.mask.intersects(Operand::LOD | Operand::BIAS) {
            return Err(unsupported("a gather from a level other than the first"));
        }
        let gradients = gradients.is_some();
        let shape =
            Shape::Sample(Sampling { sampler, dimension, arrayed, gradients, compares, gather });
        let look_up = |this: &mut Self, offset: [Value; 3]| {
            let args = [&[element][..], &at, &offset, &reference, detail.as_flattened()].concat();
            let (access, args) =
                handle.access(AccessKind::Load, Visibility::default(), shape.clone(), &args)?;
            Result::Ok(this.site(Action::Access(access), &args, [Type::Word; 4]).to_vec())
        };
        let Some(offsets) = operands.get(Operand::CONST_OFFSETS | Operand::OFFSETS) else {
            let offset = self.optional(operands.get(Operand::CONST_OFFSET | Operand::OFFSET))?;
            let texel = look_up(self, offset)?;
            return self.texel_results(i, texel);
        };
        // Each offset gives one texel: the last of the four that a gather there returns.
        let offsets = self.scalars(offsets)?;
        let mut texel = Vec::new();
        for offset in offsets.chunks(2).take(4) {
            let offset = self.padded(offset);
            texel.push(look_up(self, offset)?[3]);
        }
        self.results(i, &texel)
    }
}
