//! Checks GLSL with a zeroed resource at each binding.

use std::sync::Arc;

use warpscope_check::{Options, Shortcut, Shortcuts};
use warpscope_commands::{Command, Dispatch, Groups, Origin, Step, Workload};
use warpscope_findings::{Finding, Kind, Outcome, Severity};
use warpscope_memory::{Allocation, BufferRange, Descriptor, Format, ImageView, Level};
use warpscope_shader::{Api, Language, Resource, ResourceKind, Shader};

pub struct Job {
    pub workload: Workload,
    pub memory: Vec<BufferRange>,
}

pub fn compile(source: &str) -> Arc<Shader> {
    let options = warpscope_shader::Options { api: Some(Api::Vulkan), ..Default::default() };
    Arc::new(warpscope_shader::compile("test", source, Language::Glsl, &options).unwrap())
}

impl Job {
    /// One dispatch of each shader, in order. Every resource has `side` × `side` words.
    pub fn new(shaders: &[Arc<Shader>], groups: usize, side: u32) -> Self {
        Self::on_grid(shaders, [groups as u32, 1, 1], side)
    }

    pub fn on_grid(shaders: &[Arc<Shader>], groups: [u32; 3], side: u32) -> Self {
        let allocation = |_| Allocation::zeroed("memory", u64::from(side * side) * 4).unwrap();
        let memory: Vec<_> = (0..3).map(allocation).map(Arc::new).map(BufferRange::whole).collect();
        let bind = |resource: &Resource| {
            let range = memory[resource.binding.unwrap() as usize].clone();
            vec![match resource.kind {
                ResourceKind::StorageImage(_) => Descriptor::Image(ImageView {
                    format: Format::from_name("r32ui").unwrap(),
                    levels: vec![Level { bytes: range, size: [side, side, 1] }],
                }),
                _ => Descriptor::Buffer(range),
            }]
        };
        let step = |shader: &Arc<Shader>| {
            let bindings = shader.reflection.resources.iter().map(bind).collect();
            let groups = Groups::Direct(groups);
            Step {
                command: Command::Dispatch(Dispatch::new(shader.clone(), groups, bindings)),
                origin: Origin { label: "the dispatch".into(), place: None },
            }
        };
        // WebGPU needs no barriers between dispatches.
        let steps = shaders.iter().map(step).collect();
        Self { workload: Workload::new(Api::WebGpu, steps), memory }
    }

    /// Starts from zeros each time.
    pub fn check(&self, options: &Options) -> Outcome {
        self.memory
            .iter()
            .for_each(|range| range.allocation.write(0, &vec![0; range.len as usize]));
        let mut outcome = warpscope_check::check(&self.workload, options).unwrap().outcome;
        outcome.findings.retain(|finding| finding.kind != Kind::Limit);
        outcome
    }

    pub fn results(&self) -> Vec<Vec<u8>> {
        self.memory.iter().map(BufferRange::to_vec).collect()
    }
}

/// With one subgroup size, and all shortcuts but these.
pub fn options(threads: usize, subgroup_size: u32, off: &[Shortcut]) -> Options {
    let shortcuts = Shortcuts::without(off.iter().copied());
    let mut options = Options { sweep: Vec::new(), shortcuts, ..Options::default() };
    (options.settings.threads, options.settings.subgroup_size) = (threads, subgroup_size);
    options
}

/// All that a report says of them.
pub fn text(findings: &[Finding]) -> String {
    let one = |finding: &Finding| {
        let Finding { kind, severity, count, message, notes, .. } = finding;
        let sites = finding.sites.iter().map(|site| format!("{}: {}", site.location, site.label));
        format!(
            "{kind:?} {severity:?} {count} {message} {:?} {notes:?}\n",
            sites.collect::<Vec<_>>()
        )
    };
    findings.iter().map(one).collect()
}

pub fn verdicts(outcome: &Outcome) -> Vec<(Kind, Severity)> {
    outcome.findings.iter().map(|finding| (finding.kind, finding.severity)).collect()
}
