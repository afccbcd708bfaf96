use std::sync::Arc;

use warpscope_commands::{
    Accesses, Barrier, Command, Dependency, DeviceQueue, DrawAccess, DrawUse, Holder, Origin,
    Signal, Stages, Step, Transition,
};
use warpscope_findings::Severity;
use warpscope_memory::{Allocation, BufferRange};
use warpscope_shader::Api;

use super::{Footprint, Tracker};

fn buffer(bytes: u64) -> BufferRange {
    BufferRange::whole(Arc::new(Allocation::zeroed("b", bytes).unwrap()))
}

fn fill(range: &BufferRange) -> Command {
    Command::Fill { holder: Holder::Buffer, range: range.clone(), pattern: vec![0] }
}

fn draw(range: &BufferRange) -> Command {
    Command::Draw(vec![DrawAccess::new(DrawUse::Vertices, range.clone())])
}

fn barrier(parts: &[&Dependency]) -> Command {
    Command::Barrier(Barrier::Vulkan(parts.iter().copied().cloned().collect()))
}

/// For a job, where a fill and a draw are judged against each other.
fn job_tracker() -> Tracker {
    let mut tracker = Tracker::new(Api::Vulkan);
    tracker.foresee(&[]);
    tracker
}

fn faults(tracker: &mut Tracker, commands: impl IntoIterator<Item = Command>) -> usize {
    let steps = commands.into_iter().map(|command| Step { command, origin: Origin::default() });
    steps.map(|step| tracker.step(&step, &Footprint::default()).len()).sum()
}

const WRITE: (Stages, Accesses) = (Stages::TRANSFER, Accesses::TRANSFER_WRITE);
const READ: (Stages, Accesses) = (Stages::VERTEX_INPUT, Accesses::VERTEX_ATTRIBUTE_READ);
const LINK: (Stages, Accesses) = (Stages::COMPUTE_SHADER, Accesses::empty());

/// Whether these barriers order a draw after a fill of the same buffer.
fn orders(memory: &BufferRange, barriers: &[&[&Dependency]]) -> bool {
    let between = barriers.iter().map(|parts| barrier(parts));
    let commands = [fill(memory)].into_iter().chain(between).chain([draw(memory)]);
    faults(&mut job_tracker(), commands) == 0
}

#[test]
fn a_chain_needs_its_barriers_apart_and_in_order() {
    let memory = buffer(64);
    for ranged in [[false, false], [true, false], [false, true], [true, true]] {
        let [first, second] = ranged.map(|ranged| ranged.then(|| memory.clone()));
        let first = &Dependency { range: first, ..Dependency::new(WRITE, LINK) };
        let second = &Dependency { range: second, ..Dependency::new(LINK, READ) };
        assert!(orders(&memory, &[&[first], &[second]]), "{ranged:?}");
        assert!(!orders(&memory, &[&[second], &[first]]), "{ranged:?}");
        assert!(!orders(&memory, &[&[first, second]]), "{ranged:?}");
    }
}

#[test]
fn ranges_add_up_to_the_byte() {
    let memory = buffer(10_000);
    let over =
        |start, len| Dependency { range: memory.slice(start, len), ..Dependency::new(WRITE, READ) };
    assert!(orders(&memory, &[&[&over(5001, 4999)], &[&over(0, 5001)]]));
    assert!(!orders(&memory, &[&[&over(5002, 4998)], &[&over(0, 5001)]]));
}

#[test]
fn the_ends_of_the_pipeline_wait_but_cover_no_access() {
    let memory = buffer(64);
    let everything = Accesses::MEMORY_READ | Accesses::MEMORY_WRITE;
    let ends =
        Dependency::new((Stages::BOTTOM_OF_PIPE, everything), (Stages::TOP_OF_PIPE, everything));
    let backwards =
        Dependency::new((Stages::TOP_OF_PIPE, everything), (Stages::BOTTOM_OF_PIPE, everything));
    let all =
        Dependency::new((Stages::ALL_COMMANDS, everything), (Stages::ALL_COMMANDS, everything));
    assert!(orders(&memory, &[&[&all]]) && !orders(&memory, &[&[&ends]]));
    for (part, expected) in [(ends, 0), (backwards, 1)] {
        let commands = [draw(&memory), barrier(&[&part]), fill(&memory)];
        assert_eq!(faults(&mut job_tracker(), commands), expected);
    }
}

#[test]
fn a_long_lived_queue_remembers_no_more_than_its_live_memory() {
    let (memory, mut tracker) = (buffer(8192), Tracker::new(Api::Vulkan));
    for frame in 0..5000 {
        let (slice, scratch) = (memory.slice(frame % 32 * 256, 256).unwrap(), buffer(64));
        let fence = format!("fence {}", frame % 2);
        let commands = [
            fill(&slice),
            fill(&scratch),
            barrier(&[&Dependency { range: Some(slice.clone()), ..Dependency::new(WRITE, READ) }]),
            draw(&slice),
            Command::SignalFence(fence),
            Command::WaitFence(format!("fence {}", (frame + 1) % 2)),
        ];
        assert_eq!(faults(&mut tracker, commands), 0);
    }
    assert!(tracker.history.entry_count() < 100 && tracker.host.pending.len() == 1);
}

fn signal(stages: Stages, is_semaphore: bool) -> Command {
    Command::Signal(Signal { name: "s".into(), stages, is_semaphore })
}

fn waiting(part: Dependency) -> Command {
    barrier(&[&Dependency { after: Some("s".into()), ..part }])
}

fn vulkan_faults(commands: &[&Command]) -> usize {
    faults(&mut job_tracker(), commands.iter().copied().cloned())
}

#[test]
fn an_event_orders_only_its_stages_of_the_commands_before_it() {
    let memory = buffer(64);
    let (fill, draw) = (&fill(&memory), &draw(&memory));
    let (set, wait) = (&signal(Stages::TRANSFER, false), &waiting(Dependency::new(WRITE, READ)));
    assert_eq!(vulkan_faults(&[fill, set, wait, draw]), 0);
    assert_eq!(vulkan_faults(&[set, fill, wait, draw]), 1);
    assert_eq!(vulkan_faults(&[fill, set, draw, wait]), 1);
    assert_eq!(vulkan_faults(&[fill, &signal(Stages::COMPUTE_SHADER, false), wait, draw]), 1);
    let no_access = &waiting(Dependency::new((WRITE.0, Accesses::empty()), READ));
    assert_eq!(vulkan_faults(&[fill, set, no_access, draw]), 1);
}

#[test]
fn a_semaphore_covers_every_access_but_only_its_stages() {
    let memory = buffer(64);
    let (fill, draw, none) = (&fill(&memory), &draw(&memory), Accesses::empty());
    let wait = |stages| waiting(Dependency::new((Stages::empty(), none), (stages, none)));
    let all = &signal(Stages::ALL_COMMANDS, true);
    for stages in [Stages::TOP_OF_PIPE, Stages::DRAW_INDIRECT, Stages::VERTEX_INPUT] {
        assert_eq!(vulkan_faults(&[fill, all, &wait(stages), draw]), 0, "{stages:?}");
    }
    let (late, early) = (&wait(Stages::COMPUTE_SHADER), &wait(Stages::TOP_OF_PIPE));
    assert_eq!(vulkan_faults(&[fill, all, late, draw]), 1);
    let link = &barrier(&[&Dependency::new(LINK, (READ.0, none))]);
    assert_eq!(vulkan_faults(&[fill, all, late, link, draw]), 0);
    assert_eq!(vulkan_faults(&[all, fill, early, draw]), 1);
    assert_eq!(vulkan_faults(&[fill, &signal(Stages::COMPUTE_SHADER, true), early, draw]), 1);
}

#[test]
fn the_host_learns_from_a_signal_only_what_it_follows() {
    let memory = buffer(64);
    let (fill, draw, sees) = (&fill(&memory), &draw(&memory), &Command::WaitFence("s".into()));
    let (top, bottom) = (Stages::TOP_OF_PIPE, Stages::BOTTOM_OF_PIPE);
    assert_eq!(vulkan_faults(&[draw, &signal(top, false), sees, fill]), 1);
    assert_eq!(vulkan_faults(&[draw, &signal(bottom, false), sees, fill]), 0);
    // Only a semaphore makes the write available.
    assert_eq!(vulkan_faults(&[fill, &signal(bottom, false), sees, draw]), 1);
    assert_eq!(vulkan_faults(&[fill, &signal(WRITE.0, true), sees, draw]), 0);
    let flush = &barrier(&[&Dependency::new(WRITE, (bottom, Accesses::empty()))]);
    assert_eq!(vulkan_faults(&[fill, flush, &signal(bottom, false), sees, draw]), 0);
}

#[test]
fn a_transition_is_a_write_between_its_barrier_s_two_sides() {
    let memory = buffer(64);
    let (fill, draw, none) = (&fill(&memory), &draw(&memory), Accesses::empty());
    let transition = |from, to| {
        let (range, transition) = (Some(memory.clone()), Some(Transition::Preserve));
        barrier(&[&Dependency { range, transition, ..Dependency::new(from, to) }])
    };
    let (top, bottom) = ((Stages::TOP_OF_PIPE, none), (Stages::BOTTOM_OF_PIPE, none));
    assert_eq!(vulkan_faults(&[&transition(top, WRITE), fill, &transition(WRITE, READ), draw]), 0);
    assert_eq!(vulkan_faults(&[&transition(top, bottom), fill]), 1);
    assert_eq!(vulkan_faults(&[draw, &transition(top, WRITE)]), 1);
    assert_eq!(vulkan_faults(&[fill, &transition((WRITE.0, none), READ)]), 1);
    assert_eq!(vulkan_faults(&[fill, &transition(WRITE, (READ.0, none)), draw]), 1);
    let link = &barrier(&[&Dependency::new(LINK, WRITE)]);
    assert_eq!(vulkan_faults(&[&transition(top, LINK), link, fill]), 0);
}

#[test]
fn a_depth_attachment_is_used_from_the_early_tests_on() {
    let memory = buffer(64);
    let depth = &Command::Draw(vec![DrawAccess::new(DrawUse::DepthStencil, memory.clone())]);
    for (stage, expected) in [(Stages::EARLY_FRAGMENT_TESTS, 0), (Stages::LATE_FRAGMENT_TESTS, 1)] {
        let wait = barrier(&[&Dependency::new(WRITE, (stage, Accesses::empty()))]);
        assert_eq!(vulkan_faults(&[&fill(&memory), &wait, depth]), expected);
    }
}

#[test]
fn the_help_after_presentation_names_the_acquisition() {
    let (memory, none) = (buffer(64), Accesses::empty());
    let (range, transition) = (Some(memory.clone()), Some(Transition::Preserve));
    let ends = Dependency::new((Stages::TOP_OF_PIPE, none), (Stages::BOTTOM_OF_PIPE, none));
    let transition = barrier(&[&Dependency { range, transition, ..ends }]);
    let present = Command::Draw(vec![DrawAccess::new(DrawUse::Present, memory.clone())]);
    let [screen, main] =
        ["screen", "main"].map(|name| Command::Queue(DeviceQueue { name: name.into(), family: 0 }));
    for commands in
        [vec![transition.clone(), transition], vec![screen, present, main, fill(&memory)]]
    {
        let mut tracker = job_tracker();
        let steps = commands.into_iter().map(|command| Step { command, origin: Origin::default() });
        let found = Vec::from_iter(steps.flat_map(|it| tracker.step(&it, &Footprint::default())));
        assert!(found[0].help.as_ref().unwrap().contains("`vkAcquireNextImageKHR`"));
    }
}

#[test]
fn a_transition_follows_all_the_events_of_its_wait() {
    let memory = buffer(64);
    let set = |name: &str| {
        Command::Signal(Signal { name: name.into(), stages: WRITE.0, is_semaphore: false })
    };
    let part = |name: &str, transition| {
        let (range, after) = (Some(memory.clone()), Some(name.to_owned()));
        Dependency { range, after, transition, ..Dependency::new(WRITE, READ) }
    };
    let (early, late) = (&part("early", Some(Transition::Preserve)), &part("late", None));
    for (wait, expected) in [(barrier(&[early, late]), 0), (barrier(&[early]), 1)] {
        assert_eq!(vulkan_faults(&[&set("early"), &fill(&memory), &set("late"), &wait]), expected);
    }
}

/// Happens-before as plain sets of steps, for barriers and semaphores that cover every stage.
#[derive(Default)]
struct Reference {
    /// By queue: its own steps, and those that precede whatever it is given next.
    given: [u64; 3],
    ordered: [u64; 3],
    signals: [Option<u64>; 2],
    reads: u64,
    writes: u64,
}

impl Reference {
    /// A random command for the queue, and whether it is a hazard.
    fn step(
        &mut self,
        random: &mut fastrand::Rng,
        (queue, bit): (usize, u64),
        memory: &BufferRange,
    ) -> (Command, bool) {
        let (all, slot) = (self.given[queue] | self.ordered[queue], random.usize(..2));
        let (name, stages, none) = (slot.to_string(), Stages::ALL_COMMANDS, Accesses::empty());
        self.given[queue] |= bit;
        // Most accesses that would be hazards are left out, so that runs get long.
        let (unordered, dares) = (!self.ordered[queue], random.u8(..8) == 0);
        let hazards = [self.reads | self.writes, self.writes].map(|set| set & unordered != 0);
        let command = match (random.u8(..16), self.signals[slot]) {
            (0, _) if dares || !hazards[0] => {
                self.writes |= bit;
                return (fill(memory), hazards[0]);
            }
            (1, _) if dares || !hazards[1] => {
                self.reads |= bit;
                return (draw(memory), hazards[1]);
            }
            (2, _) => {
                self.ordered.iter_mut().for_each(|set| *set |= all);
                Command::Finish
            }
            (3, Some(signalled)) => {
                self.ordered.iter_mut().for_each(|set| *set |= signalled);
                Command::WaitFence(name)
            }
            (4..=9, Some(signalled)) => {
                self.ordered[queue] |= signalled;
                let part = Dependency::new((Stages::empty(), none), (stages, none));
                barrier(&[&Dependency { after: Some(name), ..part }])
            }
            (10, _) => {
                self.ordered[queue] |= all;
                Command::Barrier(Barrier::Full)
            }
            _ => {
                self.signals[slot] = Some(all);
                Command::Signal(Signal { name, stages, is_semaphore: true })
            }
        };
        (command, false)
    }
}

#[test]
fn random_work_on_three_queues_has_the_hazards_of_plain_happens_before() {
    let (memory, mut faulty) = (buffer(64), 0);
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut tracker, mut reference) = (job_tracker(), Reference::default());
        for number in 0..u64::BITS {
            let queue = random.usize(..3);
            let (command, expected) = reference.step(&mut random, (queue, 1 << number), &memory);
            let name = queue.to_string().into();
            faults(&mut tracker, [Command::Queue(DeviceQueue { name, family: 0 })]);
            let found =
                tracker.step(&Step { command, origin: Origin::default() }, &Footprint::default());
            let is_error = found.iter().any(|it| it.severity == Severity::Error);
            assert_eq!(is_error, expected, "seed {seed}, step {number}");
            // One fault can hide the next.
            if is_error {
                faulty += 1;
                break;
            }
        }
    }
    assert!((200..1800).contains(&faulty), "{faulty}");
}
