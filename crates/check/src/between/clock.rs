//! Vector clocks over queues and their pipeline stages.

use smallvec::SmallVec;
use warpscope_commands::Stages;

use super::history::PastAccess;
use super::stages::{STAGES, later_scope, named, positions, stage_position};
use super::usage::Usage;
use super::{QueueNumber, StepNumber};

/// By stage: the step before which every command of one queue has ended that stage.
pub type Ended = [StepNumber; STAGES.len()];

/// What has ended on each queue.
#[derive(Clone, Default)]
pub struct Clock(SmallVec<[Ended; 2]>);

impl Clock {
    pub fn of(&self, queue: QueueNumber) -> &Ended {
        self.0.get(queue).unwrap_or(&[0; STAGES.len()])
    }

    pub fn of_mut(&mut self, queue: QueueNumber) -> &mut Ended {
        if self.0.len() <= queue {
            self.0.resize(queue + 1, [0; STAGES.len()]);
        }
        &mut self.0[queue]
    }

    pub fn raise(&mut self, to: &Self) {
        for (queue, ended) in to.0.iter().enumerate() {
            self.of_mut(queue).iter_mut().zip(ended).for_each(|(own, to)| *own = (*own).max(*to));
        }
    }

    /// The step before which a queue's commands have ended altogether.
    pub fn completed(&self, queue: QueueNumber) -> StepNumber {
        let stages = positions(named(Stages::ALL_COMMANDS));
        stages.map(|stage| self.of(queue)[stage]).min().unwrap_or(0)
    }

    /// A transition has ended once any stage that waits for it has.
    pub fn follows(&self, access: &PastAccess) -> bool {
        let has_ended = |stage: usize| self.of(access.queue)[stage] > access.time;
        match access.info.usage {
            Usage::Transition { before, .. } => {
                positions(later_scope(before | Stages::BOTTOM_OF_PIPE)).any(has_ended)
            }
            _ => has_ended(stage_position(access.info.stage)),
        }
    }
}
