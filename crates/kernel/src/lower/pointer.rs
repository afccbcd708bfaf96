//! Access chains. A pointer stays a variable and a list of indices for as long as it can, so that
//! each index is checked against its own bound. It becomes a number only when it is chosen or
//! stored at run time.

use std::rc::Rc;

use spirv::{Decoration, StorageClass};
use warpscope_shader::spirv::{Id, MatrixOrder, Type};

use super::object::{Object, Typed};
use super::types::Placement;
use super::{Lowering, Result, Spirv, invalid, mismatch, unsupported};
use crate::{Class, Index, Kind, Op, Target, Value, VariableId, pointer_to};

/// Longer paths are cut short, since every site keeps one.
const MAX_PATH: usize = 512;
/// More indices than a type can nest.
const MAX_INDICES: usize = 256;

/// A `Target` with its selector.
#[derive(Clone, Copy, Debug)]
pub(super) enum Root {
    Variable(VariableId, Value),
    Pointer(Value),
    Address(Value),
}

impl Root {
    pub fn split(self) -> (Target, Value) {
        match self {
            Self::Variable(variable, element) => (Target::Variable(variable), element),
            Self::Pointer(bits) => (Target::Pointer, bits),
            Self::Address(bits) => (Target::Address, bits),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Pointer {
    pub root: Root,
    pub class: Class,
    pub pointee: Id,
    pub placement: Placement,
    pub offset: u32,
    pub indices: Vec<(Index, Value)>,
    pub path: String,
    pub coherent: bool,
    pub vector_bytes: Option<u32>,
    /// It has not yet gone into a resource, so an array index chooses a descriptor.
    pub descriptors: bool,
    /// It is a block with no name of its own, whose members stand alone in the source.
    pub anonymous: bool,
    /// It is in a member that only pads a structure.
    pub is_padding: bool,
}

impl Pointer {
    pub fn new(root: Root, class: Class, pointee: Id, path: String) -> Self {
        Self {
            root,
            class,
            pointee,
            placement: Placement::Declared(MatrixOrder::default()),
            offset: 0,
            indices: Vec::new(),
            path,
            coherent: false,
            vector_bytes: None,
            descriptors: false,
            anonymous: false,
            is_padding: false,
        }
    }

    pub fn extend_path(&mut self, step: &str) {
        if self.path.len() + step.len() < MAX_PATH {
            self.path.push_str(step);
        }
    }

    pub fn advance(&mut self, bytes: u64) -> Result<()> {
        let offset = i32::try_from(u64::from(self.offset) + bytes);
        self.offset =
            offset.map_err(|_| invalid("a member lies over 2 GiB into its block"))? as u32;
        Ok(())
    }
}

impl Lowering<'_> {
    pub(super) fn pointer(&mut self, id: Id) -> Result<Rc<Pointer>> {
        let Typed { ty, object } = self.get(id)?;
        let (bits, class, pointee) = match (object, self.module.ty(ty)?) {
            (Object::Pointer(pointer), _) => return Ok(pointer),
            (Object::Scalars(bits), &Type::Pointer { class, pointee }) => (bits[0], class, pointee),
            (_, Type::Unsupported(name)) => return Err(unsupported(name)),
            _ => return Err(invalid(format!("%{id} is not a pointer"))),
        };
        let (root, class) = match class {
            StorageClass::PhysicalStorageBuffer => (Root::Address(bits), Class::Buffer),
            StorageClass::StorageBuffer => (Root::Pointer(bits), Class::Buffer),
            StorageClass::Workgroup => (Root::Pointer(bits), Class::Shared),
            _ => return Err(not_variable()),
        };
        let name = self.module.name(id).or(self.module.name(pointee)).unwrap_or("pointer");
        let coherent = matches!(root, Root::Pointer(_)) && self.coherent_pointer_escaped;
        Ok(Rc::new(Pointer { coherent, ..Pointer::new(root, class, pointee, name.to_owned()) }))
    }

    /// Any of the four access chains. `stepped` ones start with an index among the base's peers.
    pub(super) fn access_chain(&mut self, i: &Spirv, stepped: bool) -> Result<Pointer> {
        let mut pointer = Pointer::clone(&*self.pointer(i.operand(2)?)?);
        if stepped {
            let stride = self.pointer_stride(i.operand(2)?)?;
            let element = self.integer(i.operand(3)?, true)?;
            self.step(&mut pointer, element, stride)?;
        }
        for &index in i.rest(3 + usize::from(stepped)) {
            match self.module.ty(pointer.pointee)? {
                Type::Struct(_) => self.enter_member(&mut pointer, index)?,
                _ => self.enter_element(i.operand(1)?, &mut pointer, index)?,
            }
        }
        self.grow(pointer.indices.len())?;
        if pointer.indices.len() > MAX_INDICES { Err(mismatch()) } else { Ok(pointer) }
    }

    fn enter_member(&mut self, pointer: &mut Pointer, index: Id) -> Result<()> {
        let (ty, index) = (pointer.pointee, self.literal(index)?);
        let (member, offset, placement) = self.member(ty, pointer.placement, index as usize)?;
        let has = |decoration| self.module.member_has(ty, index, decoration);
        pointer.coherent |= has(Decoration::Coherent) || has(Decoration::Volatile);
        let is_block = pointer.descriptors || self.module.has(ty, Decoration::Block);
        // A block's own member is there to be written, whatever it is called.
        pointer.is_padding |= !is_block && self.is_padding(ty, index);
        let alone = matches!(self.module.ty(ty)?, Type::Struct(fields) if fields.len() == 1);
        match self.module.member_name(ty, index) {
            Some(name) if is_block && pointer.anonymous => name.clone_into(&mut pointer.path),
            // naga and slangc wrap types in structs that the source does not have.
            None if alone => {}
            _ => pointer.extend_path(&format!(".{}", self.module.member_label(ty, index))),
        }
        (pointer.descriptors, pointer.anonymous) = (false, false);
        (pointer.pointee, pointer.placement) = (member, placement);
        pointer.advance(offset.into())
    }

    fn enter_element(&mut self, chain: Id, pointer: &mut Pointer, id: Id) -> Result<()> {
        let elements = self.elements(pointer.pointee, pointer.placement)?;
        let is_vector = matches!(self.module.ty(pointer.pointee)?, Type::Vector { .. });
        let signed = super::number::is_signed(self.get(id).and_then(|i| self.scalar_of(i.ty))?);
        let wide = self.integer(id, signed)?;
        (pointer.pointee, pointer.anonymous) = (elements.ty, false);
        if let (Root::Address(_), None, true) = (pointer.root, elements.count, self.is_double(wide))
        {
            pointer.placement = elements.placement;
            return self.step(pointer, wide, elements.stride);
        }
        let index = self.saturate_to_word(wide);
        let known = self.function.values.bits(index);
        if let (true, Root::Variable(_, element)) = (pointer.descriptors, &mut pointer.root) {
            self.check_uniform(chain, (id, index));
            let first = self.op_with(Op::Mul, *element, elements.count.unwrap_or(0).into());
            *element = self.op(Op::Add, [first, index]);
            pointer.extend_path(&known.map_or("[..]".to_owned(), |index| format!("[{index}]")));
            return Ok(());
        }
        let count = elements.count.unwrap_or(0);
        if is_vector && matches!(pointer.placement, Placement::Declared(_)) {
            pointer.vector_bytes = Some(count * elements.stride);
        }
        pointer.placement = elements.placement;
        if let Some(component) = known.filter(|&index| is_vector && index < count.into()) {
            pointer.extend_path([".x", ".y", ".z", ".w"][component as usize]);
            return pointer.advance(component * u64::from(elements.stride));
        }
        pointer.indices.push((Index { bound: elements.count, stride: elements.stride }, index));
        pointer.extend_path("[{}]");
        Ok(())
    }

    /// An index that does not fit a word is past every bound.
    pub(super) fn saturate_to_word(&mut self, index: Value) -> Value {
        let index = match self.is_double(index) {
            true => self.op_with(Op::UMin, index, u32::MAX.into()),
            false => index,
        };
        self.low_word(index)
    }

    /// The bytes between the elements that a pointer can step over.
    fn pointer_stride(&mut self, id: Id) -> Result<u32> {
        let (ty, pointer) = (self.get(id)?.ty, self.pointer(id)?);
        let extent = self.module.extent(pointer.pointee)?;
        let natural = extent.bytes.min(i32::MAX as u64).next_multiple_of(extent.alignment.max(1));
        let natural = natural as u32;
        let declared = self.module.decoration(ty, Decoration::ArrayStride).unwrap_or(natural);
        if pointer.class != Class::Shared || declared == natural {
            return Ok(declared);
        }
        // The layout of shared memory is ours, so a stride counts only if an array really has it.
        self.grow(self.module.instructions.len() / 64)?;
        let has_stride = |i: &Spirv| match *i.operands {
            [array, element, _] if i.op == spirv::Op::TypeArray && element == pointer.pointee => {
                self.module.decoration(array, Decoration::ArrayStride) == Some(declared)
            }
            _ => false,
        };
        Ok(if self.module.instructions.iter().any(has_stride) { declared } else { natural })
    }

    /// Moves a pointer by a signed number of elements.
    pub(super) fn step(
        &mut self,
        pointer: &mut Pointer,
        elements: Value,
        stride: u32,
    ) -> Result<()> {
        if self.function.values.bits(elements) == Some(0) {
            return Ok(());
        }
        if let Root::Address(base) = &mut pointer.root {
            let elements = self.sign_extend(elements);
            let bytes = self.op_with(Op::Mul, elements, stride.into());
            *base = self.op(Op::Add, [*base, bytes]);
            pointer.extend_path("[..]");
            return Ok(());
        }
        let elements = self.low_word(elements);
        let is_block = self.module.has(pointer.pointee, Decoration::Block);
        match (&mut pointer.root, pointer.indices.last_mut()) {
            (Root::Variable(_, element), _) if pointer.descriptors => {
                *element = self.op(Op::Add, [*element, elements]);
            }
            (Root::Variable(..), Some((index, at)))
                if index.stride == stride && pointer.path.ends_with("[{}]") =>
            {
                *at = self.op(Op::Add, [*at, elements]);
            }
            _ => {
                let bits = self.pointer_bits(pointer)?;
                let mut halves = [Op::Low, Op::High].map(|half| self.op(half, [bits]));
                let step =
                    self.op_with(Op::Mul, elements, if is_block { 1 } else { stride.into() });
                let half = &mut halves[usize::from(is_block)];
                *half = self.op(Op::Add, [*half, step]);
                pointer.root = Root::Pointer(self.op(Op::Join, halves));
                (pointer.offset, pointer.path) = (0, pointer.path.replace("{}", ".."));
                pointer.indices.clear();
            }
        }
        Ok(())
    }

    /// A pointer as the `Double` that `Target::Pointer` or `Target::Address` takes.
    pub(super) fn pointer_bits(&mut self, pointer: &Pointer) -> Result<Value> {
        if !matches!(pointer.class, Class::Buffer | Class::Shared) {
            return Err(not_variable());
        }
        self.coherent_pointer_escaped |= pointer.coherent;
        let (mut sum, high) = match pointer.root {
            Root::Address(base) => (base, None),
            Root::Pointer(bits) => (self.op(Op::Low, [bits]), Some(self.op(Op::High, [bits]))),
            Root::Variable(variable, _) if variable.0 >= u16::MAX.into() => {
                return Err(invalid("a shader with variable pointers has over 65535 variables"));
            }
            Root::Variable(variable, element) => {
                let element = self.op_with(Op::UMin, element, u16::MAX.into());
                (self.word(0), Some(self.op_with(Op::Or, element, pointer_to(variable) >> 32)))
            }
        };
        sum = self.op_with(Op::Add, sum, pointer.offset.into());
        for &(index, at) in &pointer.indices {
            let at = if high.is_none() { self.sign_extend(at) } else { at };
            let bytes = self.op_with(Op::Mul, at, index.stride.into());
            sum = self.op(Op::Add, [sum, bytes]);
        }
        Ok(high.map_or(sum, |high| self.op(Op::Join, [sum, high])))
    }

    pub(super) fn pointer_difference(&mut self, i: &Spirv) -> Result<Vec<Value>> {
        let stride = self.pointer_stride(i.operand(2)?)?;
        self.map(i, 2, true, |this, [a, b]| {
            let bytes = this.op(Op::Sub, [a, b]);
            this.op_with(Op::SDiv, bytes, stride.into())
        })
    }

    pub(super) fn array_length(&mut self, i: &Spirv) -> Result<Vec<Value>> {
        let pointer = self.pointer(i.operand(2)?)?;
        let member = i.operand(3)? as usize;
        let (array, offset, placement) = self.member(pointer.pointee, pointer.placement, member)?;
        let bytes = match pointer.root {
            Root::Variable(variable, element) if pointer.descriptors => {
                self.buffer_bytes(variable, element)
            }
            Root::Pointer(bits) => self.bytes_of_any_buffer(bits)?,
            _ => return Err(i.malformed("is not applied to a buffer").into()),
        };
        let bytes = self.op_with(Op::UMax, bytes, offset.into());
        let bytes = self.op_with(Op::Sub, bytes, offset.into());
        let stride = self.elements(array, placement)?.stride.max(1);
        let length = self.op_with(Op::UDiv, bytes, stride.into());
        self.results(i, &[length])
    }

    fn buffer_bytes(&mut self, variable: VariableId, element: Value) -> Value {
        self.emit(Kind::BufferBytes(variable), &[element], [crate::Type::Word])[0]
    }

    /// The size of whichever buffer a variable pointer is in.
    fn bytes_of_any_buffer(&mut self, pointer: Value) -> Result<Value> {
        let high = self.op(Op::High, [pointer]);
        let element = self.op_with(Op::And, high, u16::MAX.into());
        let owner = self.op(Op::Xor, [high, element]);
        let mut bytes = self.word(0);
        for resource in self.shader.reflection.resources.iter().filter(|resource| resource.used) {
            let buffer = self.pointer(resource.variable)?;
            if let (Class::Buffer, Root::Variable(variable, _)) = (buffer.class, buffer.root) {
                let inside = self.op_with(Op::Eq, owner, pointer_to(variable) >> 32);
                let size = self.buffer_bytes(variable, element);
                bytes = self.select(inside, size, bytes);
            }
        }
        Ok(bytes)
    }
}

fn not_variable() -> crate::Error {
    unsupported("a pointer chosen at run time, other than to a storage buffer or shared memory,")
}
