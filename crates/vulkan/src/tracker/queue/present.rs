//! Presentation, as work on a queue of its own that reads the image.

use ash::vk::{self, Handle};
use warpscope_commands::{Command, DeviceQueue, DrawAccess, DrawUse, Signal, Stages, Step};

use super::sync::Origin;
use super::{Batch, Queue};
use crate::tracker::image::EVERYTHING;
use crate::tracker::record::Operation;
use crate::tracker::{Result, Tracker};

fn signal_name(image: vk::Image) -> String {
    format!("the presentation of image {}", image.as_raw())
}

impl Tracker {
    /// Makes a batch, which has its waits already, present these images from a queue of this family.
    pub fn present(&mut self, batch: &mut Batch, family: u32, images: &[vk::Image]) -> Result {
        self.submit(batch, &[]);
        batch.queue = Some(DeviceQueue {
            name: format!("the presentation engine of family {family}").into(),
            family,
        });
        let origin = self.origin("vkQueuePresentKHR");
        for &handle in images {
            let image = self.objects.images.get(handle)?;
            let layouts =
                image.layout_uses(&EVERYTHING, Some(vk::ImageLayout::PRESENT_SRC_KHR), None)?;
            let read = DrawAccess::new(DrawUse::Present, image.memory.range()?);
            let end = Signal {
                name: signal_name(handle),
                stages: Stages::ALL_COMMANDS,
                is_semaphore: true,
            };
            let commands =
                [Command::Layouts(layouts), Command::Draw(vec![read]), Command::Signal(end)];
            let steps = commands.map(|command| Step { command, origin: origin.clone() });
            batch.operations.extend(steps.map(Operation::Step));
        }
        Ok(())
    }
}

impl Queue {
    /// `fence` is signalled when the presentation has ended, and may be null.
    pub fn note_presentation(&mut self, batch: &Batch, image: vk::Image, fence: vk::Fence) {
        let origin = Origin::device(&signal_name(image), batch.number);
        _ = self.fences.get_mut(fence).map(|fence| fence.set(origin.clone()));
        self.presented.insert(image, origin);
    }

    /// The semaphore and the fence, of which one may be null, follow the image's last presentation.
    pub fn acquire(&mut self, image: vk::Image, semaphore: vk::Semaphore, fence: vk::Fence) {
        let origin = self.presented.remove(&image).unwrap_or_default();
        _ = self.fences.get_mut(fence).map(|fence| fence.set(origin.clone()));
        _ = self.semaphores.get_mut(semaphore).map(|semaphore| semaphore.raise(0, origin));
    }

    /// The host knows that all presentations so far have ended.
    pub fn host_sees_presentations(&mut self) -> Result {
        let news: Vec<_> = self.presented.values_mut().map(Origin::news).collect();
        news.into_iter().for_each(|news| self.host_sees("vkWaitForPresentKHR", news));
        Ok(())
    }
}
