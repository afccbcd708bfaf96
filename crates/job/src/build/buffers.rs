//! Making buffers.

use warpscope_memory::BufferRange;
use warpscope_shader::{Layout, Scalar};

use super::contents::{Contents, at_most_one};
use super::guess::MAX_FIRST_BYTES;
use super::{Builder, Guess, Resource};
use crate::Holds;
use crate::data::{Array, Meaning, layout, scalar_named};
use crate::error::{Result, refuse, unknown};
use crate::syntax::{self, Buffer, Declared};

/// The widest texel, for a buffer that a shader sees as texels.
const TEXEL_BYTES: u64 = 16;

/// A buffer with its file loaded, before anything is guessed.
pub(super) struct BufferPlan<'a> {
    pub declared: &'a Declared<Buffer>,
    /// The size, where the user gave it.
    pub bytes: Option<u64>,
    layout: Layout,
    /// It comes from an array with one row for each of the shader's elements.
    has_shaders_stride: bool,
    contents: Contents<'a>,
}

impl BufferPlan<'_> {
    pub fn is_alias(&self) -> bool {
        self.declared.keys.alias.is_some()
    }
}

impl<'a> Builder<'a> {
    pub(super) fn plan_buffer(&mut self, declared: &'a Declared<Buffer>) -> Result<BufferPlan<'a>> {
        let Buffer { scalar, count, bytes, fill, file, values, alias, offset, data, .. } =
            &declared.keys;
        at_most_one(&[("count", count.is_some()), ("bytes", bytes.is_some())])?;
        let sources =
            [("fill", fill.is_some()), ("file", file.is_some()), ("values", values.is_some())];
        at_most_one(&[&sources[..], &[("alias", alias.is_some())]].concat())?;
        if offset.is_some() && alias.is_none() {
            refuse!("`offset` needs `alias`");
        }
        let uses = self.survey.uses(&declared.name);
        let shader_layout = uses.iter().find_map(|used| used.layout()).map(|(layout, _)| layout);
        let texel_scalar = uses.iter().find_map(|used| used.image()).map(|image| image.sampled);
        let array = file.as_deref().map(Array::read).transpose()?;
        let layout = match (scalar, shader_layout) {
            (Some(name), _) => layout::flat(scalar_named(name)?),
            (None, Some(layout)) => layout::unwrapped(layout).clone(),
            (None, None) => {
                let file_scalar = array.as_ref().and_then(Array::scalar);
                layout::flat(file_scalar.or(texel_scalar).unwrap_or(Scalar::U32))
            }
        };
        let meaning = Meaning::Elements(layout.clone());
        let strides =
            array.as_ref().and_then(Array::row_bytes).zip(shader_layout.and_then(layout::tail));
        let has_shaders_stride = strides.is_some_and(|(row, tail)| row == tail.stride);
        let read = array.zip(file.as_deref());
        let contents =
            self.given_contents(fill.as_ref(), read, values.as_ref(), data.as_deref(), &meaning)?;
        let stated = bytes.or(count.map(|count| bytes_for_count(&layout, count)));
        let bytes = match (&contents, stated) {
            (Contents::Bytes(data), Some(stated))
                if data.len() as u64 > stated
                    || (file.is_some() && (data.len() as u64) < stated) =>
            {
                refuse!(
                    "`{}` has {stated} bytes, but its contents take {}",
                    declared.name,
                    data.len()
                )
            }
            (Contents::Bytes(data), None) => Some(data.len() as u64),
            _ => stated,
        };
        Ok(BufferPlan { declared, bytes, layout, has_shaders_stride, contents })
    }

    pub(super) fn make_buffer(&mut self, plan: BufferPlan<'a>) -> Result<()> {
        let name = plan.declared.name.as_str();
        let range = match &plan.declared.keys.alias {
            Some(owner) => self.alias(name, owner, plan.declared.keys.offset, plan.bytes)?,
            None => self.own_buffer(&plan)?,
        };
        let sized_by_user = plan.bytes.is_some() || plan.is_alias();
        self.laid_out.extend(plan.has_shaders_stride.then(|| range.allocation.id()));
        if plan.bytes.is_some() && !plan.is_alias() && range.allocation.starts_undefined() {
            self.blank.push(range.clone());
        }
        let count = layout::tail(&plan.layout)
            .map_or(1, |tail| u64::from(range.len).saturating_sub(tail.offset) / tail.stride);
        let is_guess = self.guesses.iter().any(|guess| guess.name == name);
        // A job's buffer that has a size and no contents is documented to hold zeros.
        let is_zeroed = sized_by_user && plan.declared.place.line.is_some();
        let has_contents = is_zeroed || !matches!(plan.contents, Contents::Unset);
        let holds = (Holds::Elements(plan.layout.clone()), [count as u32, 1, 1]);
        self.outline_resource(name, holds, is_guess, has_contents);
        if let Some(owner) = &plan.declared.keys.alias {
            self.outline_flow(owner, name);
            self.outline_flow(name, owner);
        }
        self.resources.insert(name, Resource::Buffer { range, layout: plan.layout, sized_by_user });
        Ok(())
    }

    fn own_buffer(&mut self, plan: &BufferPlan<'a>) -> Result<BufferRange> {
        let (name, meaning) = (&plan.declared.name, Meaning::Elements(plan.layout.clone()));
        if let Some(bytes) = plan.bytes {
            return self.allocate(name, bytes, &plan.contents, &meaning);
        }
        let uses = self.survey.uses(name);
        let (fixed, is_used) =
            (self.bytes_with(name, 0), uses.iter().any(|used| used.resource.used));
        let is_open = uses.is_empty() || self.bytes_with(name, 1) > fixed;
        let (bytes, is_guess) = match self.recipe.inputs.default_bytes {
            _ if !is_open => (fixed, false),
            Some(bytes) => (bytes.max(fixed), false),
            None if uses.is_empty() => refuse!("`{name}` needs a size: give it `count` or `file`"),
            None => (self.guess_bytes(name, &meaning)?, true),
        };
        let range = self.allocate(name, bytes, &plan.contents, &meaning)?;
        let guessed = is_guess.then(|| range.allocation.id());
        self.guesses.extend(guessed.map(|allocation| Guess {
            name: name.clone(),
            allocation,
            bytes,
            axes: 1,
        }));
        let size = match layout::tail(&plan.layout) {
            Some(tail) => format!("{} elements", bytes.saturating_sub(tail.offset) / tail.stride),
            None => format!("{bytes} bytes"),
        };
        match plan.contents {
            _ if !is_used => {}
            Contents::Unset => self.add_default(name, format!("{size} of zero"), guessed),
            _ if is_guess => self.add_default(name, size, guessed),
            _ => {}
        }
        Ok(range)
    }

    /// The most that any shader needs with this many elements in its run-time-sized array.
    fn bytes_with(&self, name: &str, elements: u64) -> u64 {
        let needs = self.survey.uses(name).iter().map(|used| match used.layout() {
            Some((layout, offset)) => layout::size(layout, elements).saturating_add(offset),
            None => elements.saturating_mul(TEXEL_BYTES),
        });
        needs.max().unwrap_or(0)
    }

    /// One element for each invocation, or as much as is expected of it, until that proves too few.
    fn guess_bytes(&mut self, name: &str, meaning: &Meaning) -> Result<u64> {
        let fixed = self.bytes_with(name, 0);
        let stride = self.bytes_with(name, 2) - self.bytes_with(name, 1);
        let expected = self.recipe.inputs.expects.iter().find(|(expected, _)| expected == name);
        let elements = match expected {
            Some((_, path)) => (self.load(path, meaning)?.len() as u64)
                .saturating_sub(fixed)
                .div_ceil(stride.max(1)),
            None => {
                let invocations = self.survey.extent(name).into_iter().fold(1, u64::saturating_mul);
                invocations.min(MAX_FIRST_BYTES / stride.max(1))
            }
        };
        let growth = self.recipe.growth.get(name).copied().unwrap_or(1);
        Ok(self.bytes_with(name, elements.max(1).saturating_mul(growth)))
    }

    /// Part of `owner`'s memory, under a name of its own.
    pub(super) fn alias(
        &self,
        name: &str,
        owner: &str,
        offset: Option<u64>,
        bytes: Option<u64>,
    ) -> Result<BufferRange> {
        let buffers = &self.recipe.document.buffers;
        let whole = match self.resources.get(owner) {
            Some(Resource::Buffer { range, sized_by_user: true, .. }) => range,
            _ if syntax::find(buffers, owner).is_some() => {
                refuse!("`{owner}` needs memory and a size of its own for `{name}` to share it")
            }
            _ => return Err(unknown("buffer", owner, syntax::names(buffers))),
        };
        Ok(BufferRange { label: Some(name.into()), ..super::targets::slice(whole, offset, bytes)? })
    }

    /// Buffers may point at each other, so their addresses go in once all of them exist.
    pub(super) fn write_addresses(&self, buffer: &Declared<Buffer>) -> Result<()> {
        self.addressed(buffer)?;
        if let (Some(values), Some(Resource::Buffer { range, layout, .. })) =
            (&buffer.keys.values, self.resources.get(buffer.name.as_str()))
        {
            let bytes =
                Meaning::Elements(layout.clone()).bytes_of_values(&self.numbers(values)?)?;
            range.allocation.write(0, &bytes);
        }
        Ok(())
    }
}

/// Elements of the type's array, or copies of a type that has none.
fn bytes_for_count(layout: &Layout, count: u64) -> u64 {
    match layout {
        _ if layout::tail(layout).is_some() => layout::size(layout, count),
        Layout::Array { stride, .. } => count.saturating_mul((*stride).into()),
        _ => count.saturating_mul(layout::size(layout, 0)),
    }
}
