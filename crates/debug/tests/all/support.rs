//! Opens a shader whose bindings are buffers of words.

use std::sync::Arc;

use warpscope_commands::{Command, Dispatch, Groups, Origin, Step, Workload};
use warpscope_debug::{Debugger, Direction, Motion, Reason, Start};
use warpscope_memory::{Allocation, BufferRange, Descriptor};
use warpscope_queue::Settings;
use warpscope_shader::{Api, Language, Options};

pub struct Work<'a> {
    pub language: Language,
    pub groups: u32,
    pub dispatches: usize,
    pub subgroup_size: u32,
    /// By binding.
    pub buffers: &'a [&'a [u32]],
}

pub const WORK: Work<'_> = Work {
    language: Language::Glsl,
    groups: 1,
    dispatches: 1,
    subgroup_size: 32,
    buffers: &[&[0; 4096]],
};

impl Work<'_> {
    pub fn open(&self, source: &str, invocation: u32) -> Debugger {
        let options = Options { keeps_variables: true, ..Options::default() };
        let shader = warpscope_shader::compile("test", source, self.language, &options);
        let shader = Arc::new(shader.unwrap_or_else(|error| panic!("{error}\n{source}")));
        let buffer = |binding: Option<u32>| {
            let words = self.buffers[binding.unwrap() as usize].iter();
            let bytes: Vec<_> = words.flat_map(|word| word.to_le_bytes()).collect();
            let allocation = Allocation::from_bytes("memory", &bytes).unwrap();
            vec![Descriptor::Buffer(BufferRange::whole(allocation.into()))]
        };
        let bindings = shader.reflection.resources.iter().map(|it| buffer(it.binding)).collect();
        let dispatch = Dispatch::new(shader, Groups::Direct([self.groups, 1, 1]), bindings);
        let step = Step { command: Command::Dispatch(dispatch), origin: Origin::default() };
        let workload = Workload::new(Api::Vulkan, vec![step; self.dispatches]);
        let (subgroup_size, budget) = (self.subgroup_size, 20_000_000);
        let settings = Settings { subgroup_size, budget, ..Settings::default() };
        let start = Start { invocation: Some([invocation, 0, 0]), ..Start::default() };
        Debugger::open(workload, Vec::new(), settings, &start, Box::new(|| Ok(Vec::new())))
            .unwrap()
            .0
    }
}

/// GLSL with a buffer `data`, and the global index in `i`. The body starts on line 6.
pub fn glsl(size: u32, declarations: &str, body: &str) -> String {
    format!(
        "#version 450\nlayout(local_size_x = {size}) in;\n\
         layout(binding = 0) coherent buffer Data {{ uint data[]; }};\n{declarations}\n\
         void main() {{ uint i = gl_GlobalInvocationID.x;\n{body}\n}}\n"
    )
}

pub trait Shorthand {
    fn on(&mut self, motion: Motion) -> Reason;
    fn back(&mut self, motion: Motion) -> Reason;
    fn run_to(&mut self, line: u32);
    fn text(&self, expression: &str) -> String;
    fn line(&self) -> u32;
    fn id(&self) -> u32;
}

impl Shorthand for Debugger {
    fn on(&mut self, motion: Motion) -> Reason {
        self.resume(motion, Direction::Forward).unwrap().reason
    }

    fn back(&mut self, motion: Motion) -> Reason {
        self.resume(motion, Direction::Back).unwrap().reason
    }

    #[track_caller]
    fn run_to(&mut self, line: u32) {
        let id = self.add_breakpoint(None, line, None).unwrap().id;
        assert_eq!((self.on(Motion::Continue), self.line()), (Reason::Breakpoint(id), line));
        self.remove(id);
    }

    fn text(&self, expression: &str) -> String {
        self.evaluate(expression, 0).map_or_else(|error| error.to_string(), |value| value.text)
    }

    fn line(&self) -> u32 {
        self.frames()[0].span.line
    }

    fn id(&self) -> u32 {
        self.invocation().global_id[0]
    }
}
