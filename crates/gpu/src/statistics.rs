//! What a driver says about the code that it compiled, by `VK_KHR_pipeline_executable_properties`.
#![allow(unsafe_code)]

use ash::vk;
use warpscope_commands::Dispatch;
use warpscope_device::Statistics;

use crate::Gpu;
use crate::error::Result;
use crate::pipeline::{Pipeline, PipelineSource, check_limits};
use crate::portable::Uniforms;
use crate::session::Session;

impl Gpu {
    /// Compiles a dispatch's shader, and runs nothing.
    pub fn statistics(&self, dispatch: &Dispatch) -> Result<Statistics> {
        check_limits(self, dispatch)?;
        self.statistics_of_source(&PipelineSource::new(dispatch, &Uniforms::of(dispatch))?)
    }

    pub(crate) fn statistics_of_source(&self, source: &PipelineSource) -> Result<Statistics> {
        let mut session = Session::without_queue(self);
        let statistics = self.statistics_of(Pipeline::compile(&mut session, source)?.handle);
        match statistics.registers() {
            Some(_) => Ok(statistics),
            None => Err(self.lacks("reporting a shader's registers")),
        }
    }

    /// It has no values if the driver keeps no statistics.
    pub(crate) fn statistics_of(&self, pipeline: vk::Pipeline) -> Statistics {
        let functions =
            ash::khr::pipeline_executable_properties::Device::new(self.instance, &self.device);
        let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
        // SAFETY: with the feature on, the pipeline captured its statistics.
        let ask = || unsafe { functions.get_pipeline_executable_statistics(&info) }.ok();
        let all = self.features.statistics.then(ask).flatten().unwrap_or_default();
        let named = |statistic: &vk::PipelineExecutableStatisticKHR| {
            let name = statistic.name_as_c_str().ok()?.to_string_lossy().into_owned();
            if statistic.format != vk::PipelineExecutableStatisticFormatKHR::UINT64 {
                return None;
            }
            // SAFETY: the format says which field holds the value.
            Some((name, unsafe { statistic.value.u64 }))
        };
        let values = all.iter().filter_map(named).collect();
        Statistics { driver: self.info.driver.clone(), values }
    }
}
