//! Vulkan's queues, and the state that resources start in.

use warpscope_commands::{Command, DeviceQueue, NewResource};
use warpscope_shader::Api;

use super::Builder;
use super::layouts::layout_named;
use crate::error::{Context, Result, refuse};
use crate::syntax::{Action, QueueStep, Sharing, Step, Target};

const FIRST_QUEUE: &str = "main";

/// The checker keeps a clock for each pair of them.
const MAX_QUEUES: usize = 64;

impl Builder<'_> {
    pub(super) fn require_vulkan(&self, what: &str) -> Result<()> {
        if self.recipe.api != Api::Vulkan {
            refuse!("{what} are Vulkan's, but this job is for another API");
        }
        Ok(())
    }

    /// Adds the steps that come before the job's own. A job with neither queues nor layouts has none.
    pub(super) fn start_queues(&mut self) -> Result<()> {
        let document = &self.recipe.document;
        let has_queues = names_queues(&document.steps);
        if let Some(first) = document.steps.first().filter(|_| has_queues)
            && !starts_with_queue(first)
        {
            let main = QueueStep { queue: FIRST_QUEUE.to_owned(), family: None };
            let command = self.queue(&main).within(&first.place)?;
            self.push(command, (&first.label, &first.place))?;
        }
        let buffers = document.buffers.iter().filter(|it| it.keys.alias.is_none());
        let buffers = buffers.map(|it| (&it.name, &it.place, it.keys.sharing, None));
        let images = document.images.iter();
        let images =
            images.map(|it| (&it.name, &it.place, it.keys.sharing, it.keys.layout.as_deref()));
        for (name, place, sharing, layout) in buffers.chain(images) {
            if has_queues || layout.is_some() {
                let command = self.new_resource(name, sharing, layout).within(place)?;
                self.push(command, (&format!("the declaration of `{name}`"), place))?;
            }
        }
        Ok(())
    }

    fn new_resource(
        &mut self,
        name: &str,
        sharing: Option<Sharing>,
        layout: Option<&str>,
    ) -> Result<Command> {
        if layout.is_some() {
            self.follow_layouts()?;
        }
        Ok(Command::Resource(NewResource {
            range: self.all_memory(&Target::Name(name.to_owned()))?,
            is_exclusive: sharing != Some(Sharing::Concurrent),
            layout: layout.map(layout_named).transpose()?,
        }))
    }

    pub(super) fn queue(
        &mut self,
        QueueStep { queue: name, family }: &QueueStep,
    ) -> Result<Command> {
        self.require_vulkan("queues")?;
        if name.is_empty() {
            refuse!("a queue needs a name");
        }
        let Some(known) = self.queues.iter().find(|known| *known.name == **name) else {
            let queue = DeviceQueue { name: name.as_str().into(), family: family.unwrap_or(0) };
            self.queues.push(queue.clone());
            return match self.queues.len() {
                ..=MAX_QUEUES => Ok(Command::Queue(queue)),
                _ => refuse!("a job has at most {MAX_QUEUES} queues"),
            };
        };
        if family.is_some_and(|family| family != known.family) {
            refuse!("the queue `{name}` is already of family {}", known.family);
        }
        Ok(Command::Queue(known.clone()))
    }
}

fn names_queues(steps: &[Step]) -> bool {
    steps.iter().any(|step| match &step.action {
        Action::Repeat(repeat) => names_queues(&repeat.steps),
        action => matches!(action, Action::Queue(_)),
    })
}

fn starts_with_queue(step: &Step) -> bool {
    match &step.action {
        Action::Repeat(repeat) => {
            repeat.repeat > 0 && repeat.steps.first().is_some_and(starts_with_queue)
        }
        action => matches!(action, Action::Queue(_)),
    }
}
