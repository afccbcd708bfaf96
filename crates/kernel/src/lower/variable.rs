//! Gives each SPIR-V variable its storage. A global one gets it when it is first used.

use spirv::{Decoration, StorageClass};
use warpscope_shader::spirv::{Id, MatrixOrder, Variable as Declaration};
use warpscope_shader::{Layout, Member, ResourceId, ResourceKind};

use super::access::Visibility;
use super::pointer::{Pointer, Root};
use super::types::{Placement, pack};
use super::{Lowering, MAX_VARIABLE_BYTES, Result, Spirv, invalid, unsupported};
use crate::{Class, Kind, Mark, Storage, Value, Variable, VariableId};

impl Lowering<'_> {
    pub(super) fn name_of(&self, id: Id) -> String {
        self.module.name(id).map_or_else(|| format!("%{id}"), str::to_owned)
    }

    pub(super) fn local_variable(&mut self, i: &Spirv) -> Result<Pointer> {
        let variable = self.module.variable(i)?;
        let initial = variable.initializer.map(|id| self.scalars(id)).transpose()?;
        self.private_variable(&variable, initial.as_deref())
    }

    /// Whatever sets the variable up goes in the entry block.
    pub(super) fn global_variable(&mut self, variable: &Declaration) -> Result<Pointer> {
        let place = (std::mem::take(&mut self.block), self.word);
        let pointer = match variable.class {
            StorageClass::Input => {
                let value = self.builtin(variable)?;
                self.private_variable(variable, Some(&value))
            }
            StorageClass::Private => {
                let initial = variable.initializer.map(|id| self.constant(id, 0)).transpose()?;
                self.private_variable(variable, initial.as_deref())
            }
            StorageClass::Workgroup => self.shared_variable(variable),
            _ => self.resource(variable),
        };
        (self.block, self.word) = place;
        pointer
    }

    fn private_variable(
        &mut self,
        variable: &Declaration,
        initial: Option<&[Value]>,
    ) -> Result<Pointer> {
        let (name, bytes) = (self.name_of(variable.id), self.packed_bytes(variable.pointee)?);
        if u64::from(bytes) > MAX_VARIABLE_BYTES {
            return Err(too_large(format!("`{name}` takes")));
        }
        let mut layout = self.layout(variable)?;
        pack(&mut layout);
        let storage = Storage::Private { bytes };
        let pointer = self.declare(variable, Class::Private, name, storage, Some(layout));
        match initial {
            Some(values) => self.store(&pointer, values, Visibility::default())?,
            None => {
                let id = VariableId(self.function.variables.len() as u32 - 1);
                self.emit(Kind::Forget(id), &[], []);
                self.mark(Mark::Forget(id), &[]);
            }
        }
        Ok(pointer)
    }

    fn shared_variable(&mut self, variable: &Declaration) -> Result<Pointer> {
        let (layout, extent) = (self.layout(variable)?, self.module.extent(variable.pointee)?);
        let used = u64::from(self.function.shared_bytes);
        let overlaps = self.module.has(variable.pointee, Decoration::Block);
        let start = if overlaps { 0 } else { used.next_multiple_of(extent.alignment.max(4)) };
        let end = start.saturating_add(extent.bytes);
        if end > MAX_VARIABLE_BYTES {
            return Err(too_large("the shared variables take".to_owned()));
        }
        self.function.shared_bytes = used.max(end.next_multiple_of(4)) as u32;
        let zeroed = variable.initializer.is_some() || self.shader.dialect.zeroes_shared_memory();
        let storage = Storage::Shared { bytes: start as u32..end as u32, zeroed };
        Ok(self.declare(variable, Class::Shared, self.name_of(variable.id), storage, Some(layout)))
    }

    fn resource(&mut self, variable: &Declaration) -> Result<Pointer> {
        let mut resources = (0..).zip(&self.shader.reflection.resources);
        let Some((index, resource)) = resources.find(|(_, r)| r.variable == variable.id) else {
            return Err(match self.module.unsupported_part(variable.pointee) {
                Some(name) => unsupported(name),
                None => unsupported(format!("a variable of the {:?} class", variable.class)),
            });
        };
        let (name, mut offset) = (resource.display_name(), 0);
        let (class, layout) = match &resource.kind {
            ResourceKind::StorageBuffer(layout) => (Class::Buffer, Some(layout.clone())),
            ResourceKind::UniformBuffer(layout)
            | ResourceKind::PushConstants(layout)
            | ResourceKind::LooseUniform { layout, .. } => (Class::Uniform, Some(layout.clone())),
            ResourceKind::AtomicCounters { layout, offset: 0 } => {
                (Class::Counter, Some(layout.clone()))
            }
            ResourceKind::AtomicCounters { layout, offset: start } => {
                offset = *start;
                let member = Member { name: name.clone(), offset, layout: layout.clone() };
                (Class::Counter, Some(Layout::Struct(vec![member])))
            }
            ResourceKind::StorageImage(_) => (Class::Image, None),
            _ => (Class::Texture, None),
        };
        let descriptors = !matches!(
            resource.kind,
            ResourceKind::LooseUniform { .. } | ResourceKind::AtomicCounters { .. }
        );
        let storage = Storage::Resource(ResourceId(index));
        Ok(Pointer { offset, descriptors, ..self.declare(variable, class, name, storage, layout) })
    }

    fn layout(&mut self, variable: &Declaration) -> Result<Layout> {
        if let Some(name) = self.module.unsupported_part(variable.pointee) {
            return Err(unsupported(name));
        }
        if self.holds_handle(variable.pointee) {
            return Err(unsupported("an image or sampler in a local variable"));
        }
        let layout = self.module.layout(variable.pointee)?;
        self.grow(layout_size(&layout))?;
        Ok(layout)
    }

    fn declare(
        &mut self,
        variable: &Declaration,
        class: Class,
        name: String,
        storage: Storage,
        layout: Option<Layout>,
    ) -> Pointer {
        let id = VariableId(self.function.variables.len() as u32);
        self.function.variables.push(Variable { name: name.clone(), storage, layout });
        let has = |decoration| self.module.has(variable.id, decoration);
        Pointer {
            coherent: has(Decoration::Coherent) || has(Decoration::Volatile),
            anonymous: self.module.name(variable.id).is_none(),
            placement: match class {
                Class::Private => Placement::Packed,
                _ => Placement::Declared(MatrixOrder::default()),
            },
            ..Pointer::new(Root::Variable(id, self.word(0)), class, variable.pointee, name)
        }
    }
}

fn too_large(what_takes: String) -> crate::Error {
    invalid(format!("{what_takes} over {} MiB, which is the limit", MAX_VARIABLE_BYTES >> 20))
}

fn layout_size(layout: &Layout) -> usize {
    1 + match layout {
        Layout::Array { element, .. } => layout_size(element),
        Layout::Struct(members) => members.iter().map(|member| layout_size(&member.layout)).sum(),
        _ => 0,
    }
}
