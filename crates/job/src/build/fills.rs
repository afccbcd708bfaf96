//! Applying fills to resources and uniform blocks.

use warpscope_memory::BufferRange;
use warpscope_shader::{Layout, Scalar};

use super::{Builder, Resource, uniforms};
use crate::data::layout;
use crate::error::{Context, Result, refuse, unknown};
use crate::syntax::Place;
use crate::{Fill, Number, Series};

/// A copy of the buffer that was filled last. Its members are often filled one after another.
#[derive(Default)]
struct Draft(Option<(BufferRange, Vec<u8>)>);

impl Draft {
    fn of(&mut self, range: &BufferRange) -> &mut [u8] {
        let place = |range: &BufferRange| (range.allocation.id(), range.bytes());
        if self.0.as_ref().is_some_and(|(own, _)| place(own) != place(range)) {
            self.write_back();
        }
        &mut self.0.get_or_insert_with(|| (range.clone(), range.to_vec())).1
    }

    fn write_back(&mut self) {
        if let Some((range, bytes)) = self.0.take() {
            range.allocation.write(range.offset as usize, &bytes);
        }
    }
}

impl Builder<'_> {
    fn seed_and_address(&self, fill: &Fill) -> Result<(u64, u64)> {
        let address = match &fill.series {
            Series::Address(pointer) => self.address(pointer)?,
            _ => 0,
        };
        Ok((self.recipe.inputs.data_seed, address))
    }

    /// Once all resources exist. A fill of a uniform block waits for the dispatches that have it.
    pub(super) fn apply_fills(&mut self, fills: &[(Place, Fill)]) -> Result<()> {
        let mut draft = Draft::default();
        for (place, fill) in fills {
            self.apply_fill(fill, &mut draft).within(place)?;
        }
        draft.write_back();
        Ok(())
    }

    fn apply_fill(&mut self, fill: &Fill, draft: &mut Draft) -> Result<()> {
        self.outline.filled.push(fill.path.clone());
        let named =
            self.resources.iter().filter_map(|(name, it)| Some((*name, fill.within(name)?, it)));
        let Some((name, members, resource)) = named.min_by_key(|(_, rest, _)| rest.len()) else {
            return self.check_suits_a_block(fill);
        };
        let (seed, address) = self.seed_and_address(fill)?;
        match resource {
            Resource::Buffer { range, layout, .. } => {
                // Memory behind a device address has no type, so the series decides.
                let floats = layout::flat(Scalar::F32);
                let is_float = matches!(
                    fill.series,
                    Series::Constant(Number::Float(_)) | Series::Random(None)
                );
                let is_untyped =
                    self.survey.uses(name).is_empty() && *layout == layout::flat(Scalar::U32);
                let layout = if is_float && is_untyped { &floats } else { layout };
                fill.write_elements((layout, members), (seed, address), draft.of(range))?;
            }
            Resource::Image { view, .. } if members.is_empty() => {
                draft.write_back();
                for level in &view.levels {
                    let mut bytes = vec![0; level.bytes.len as usize];
                    fill.write_texels(view.format, seed, &mut bytes);
                    level.bytes.allocation.write(level.bytes.offset as usize, &bytes);
                }
            }
            _ => refuse!("`{name}` is not a buffer, so it has no `{members}` to fill"),
        }
        let defaults = self.defaults.iter_mut().filter(|default| default.name == name);
        defaults.for_each(|it| it.value = it.value.trim_end_matches(" of zero").to_owned());
        Ok(())
    }

    /// Blocks of several shaders may share a name, and the fill must suit one of them.
    fn check_suits_a_block(&self, fill: &Fill) -> Result<()> {
        let resources = self.recipe.shaders().flat_map(|shader| &shader.reflection.resources);
        let blocks =
            resources.filter_map(|it| Some((it.display_name(), uniforms::uniform_layout(it)?)));
        let blocks: Vec<_> = blocks.collect();
        let attempts =
            blocks.iter().filter_map(|(name, layout)| self.fill_block(fill, name, layout, &mut []));
        attempts.reduce(Result::or).unwrap_or_else(|| {
            let known =
                self.recipe.document.resource_names().chain(blocks.iter().map(|it| it.0.as_str()));
            let name = fill.path.split(['.', '[']).next().unwrap_or_default();
            Err(unknown("buffer, image or uniform block", name, known))
        })
    }

    /// `None` if the fill is for something else.
    fn fill_block(
        &self,
        fill: &Fill,
        name: &str,
        layout: &Layout,
        bytes: &mut [u8],
    ) -> Option<Result<()>> {
        let members = fill.within(name)?;
        let mut write =
            |layout| fill.write_elements((layout, members), self.seed_and_address(fill)?, bytes);
        // A block with one member is known by that member, which the path may leave out.
        Some(write(layout).or_else(|_| write(layout::unwrapped(layout))))
    }

    pub(super) fn fill_uniforms(&self, name: &str, layout: &Layout, bytes: &mut [u8]) {
        for (_, fill) in &self.recipe.document.fills {
            // One that does not suit this block suits another.
            drop(self.fill_block(fill, name, layout, bytes));
        }
    }
}
