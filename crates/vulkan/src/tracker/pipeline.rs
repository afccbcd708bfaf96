//! Shader modules and compute pipelines. A pipeline is compiled at its first dispatch: by then it
//! has its name, and programs create many that they never use.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ash::vk;
use rustc_hash::FxBuildHasher;
use warpscope_exec::report_gap;
use warpscope_shader::{ConstantValue, Options, Shader, from_spirv};

use super::{BatchNumber, Objects, Result, invalid};

/// Whether an entry point's name says nothing. Dawn renames every one, after the page's origin.
fn is_nameless(entry: &str) -> bool {
    entry == "main" || entry.starts_with("dawn_entry_point")
}

/// Clones share the name, which may be given after a pipeline has been made.
#[derive(Clone)]
pub struct Module {
    name: Arc<Mutex<Option<Arc<str>>>>,
    code: Arc<[u8]>,
}

/// The compute stage of a new pipeline.
pub struct StageInfo<'a> {
    pub module: Module,
    pub entry: String,
    pub constants: &'a [vk::SpecializationMapEntry],
    pub constant_data: &'a [u8],
    pub subgroup_size: Option<u32>,
}

pub struct Pipeline {
    pub name: Option<Arc<str>>,
    pub subgroup_size: Option<u32>,
    pub(super) last_use: BatchNumber,
    module: Module,
    options: Options,
    shader: OnceLock<Option<Arc<Shader>>>,
}

impl Module {
    pub fn new(code: &[u8]) -> Self {
        Self { name: Arc::default(), code: code.into() }
    }

    pub(super) fn words(&self) -> Vec<u32> {
        self.code.as_chunks().0.iter().map(|bytes| u32::from_ne_bytes(*bytes)).collect()
    }

    pub(super) fn set_name(&self, name: Arc<str>) {
        *self.name.lock().unwrap_or_else(PoisonError::into_inner) = Some(name);
    }

    /// One with no name is called after its code, so that suppressions hold from run to run.
    fn label(&self) -> String {
        match &*self.name.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(name) => name.to_string(),
            None => format!("shader-{:08x}", FxBuildHasher.hash_one(&*self.code) as u32),
        }
    }
}

impl Pipeline {
    /// `None` if it cannot be compiled, which has then been reported.
    pub fn shader(&self) -> Option<&Arc<Shader>> {
        let compile = || {
            let compiled = from_spirv(&self.label(), &self.module.code, &self.options);
            compiled
                .map_err(|error| report_gap(format!("a pipeline was not checked: {error}"), None))
                .ok()
        };
        self.shader.get_or_init(|| compile().map(Arc::new)).as_ref()
    }

    fn label(&self) -> String {
        match (&self.name, self.options.entry.as_deref().filter(|entry| !is_nameless(entry))) {
            (Some(own), _) => own.to_string(),
            (None, Some(entry)) => format!("{}:{entry}", self.module.label()),
            (None, None) => self.module.label(),
        }
    }
}

impl Objects {
    pub fn add_pipeline_layout(
        &mut self,
        handle: vk::PipelineLayout,
        sets: &[vk::DescriptorSetLayout],
    ) -> Result {
        // Pipeline libraries let a set's layout be null.
        let sets = sets.iter().map(|set| match *set == vk::DescriptorSetLayout::null() {
            true => Ok(Arc::default()),
            false => self.set_layouts.get(*set).cloned(),
        });
        self.pipeline_layouts.insert(handle, sets.collect::<Result<_>>()?);
        Ok(())
    }

    pub fn remove_pipeline(&mut self, handle: vk::Pipeline) {
        self.graphics_pipelines.remove(handle);
        let old = self.pipelines.remove(handle);
        old.inspect(|old| self.progress.require(old.last_use, "a pipeline was destroyed"));
    }

    pub fn add_pipeline(&mut self, handle: vk::Pipeline, stage: StageInfo) -> Result {
        let StageInfo { module, entry, constants, constant_data, subgroup_size } = stage;
        if subgroup_size.is_some_and(|size| !size.is_power_of_two() || !(4..=128).contains(&size)) {
            return Err(invalid("a pipeline requires a subgroup size that no device has"));
        }
        let constants = constants.iter().map(|constant| {
            let rest = constant_data.get(constant.offset as usize..);
            let value = rest.and_then(|rest| rest.get(..constant.size));
            let value =
                value.ok_or_else(|| invalid("a specialisation constant lies outside its data"))?;
            Ok((constant.constant_id.to_string(), ConstantValue::Bytes(value.to_vec())))
        });
        let options = Options {
            entry: Some(entry),
            constants: constants.collect::<Result<_>>()?,
            is_from_wgpu: self.settings.is_wgpu,
            ..Options::default()
        };
        let shader = OnceLock::new();
        self.pipelines.insert(
            handle,
            Pipeline { name: None, subgroup_size, last_use: 0, module, options, shader },
        );
        Ok(())
    }
}
