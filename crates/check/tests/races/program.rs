//! Seeded programs of accesses, barriers and atomics, and their GLSL.

use fastrand::Rng;

pub const SUBGROUP_SIZE: usize = 4;
/// The line of the first statement.
pub const FIRST_LINE: usize = 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Memory {
    Shared,
    Buffer,
    Image,
}

pub const MEMORIES: [Memory; 3] = [Memory::Shared, Memory::Buffer, Memory::Image];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Read,
    Write,
    Atomic,
}

/// Who runs a statement.
#[derive(Clone, Copy, Default)]
pub struct Guard {
    pub group: Option<usize>,
    /// The local indices, as a first one and a step.
    pub lanes: Option<(usize, usize)>,
}

impl Guard {
    pub fn holds(self, group: usize, lane: usize) -> bool {
        self.group.is_none_or(|only| only == group)
            && self.lanes.is_none_or(|(first, step)| lane % step == first)
    }

    fn glsl(self) -> String {
        let group = self.group.map_or("true".into(), |only| format!("w == {only}"));
        let lanes =
            self.lanes.map_or("true".into(), |(first, step)| format!("t % {step} == {first}"));
        format!("if ({group} && {lanes})")
    }
}

/// Within its slice, element `((t ^ flip) + shift) % size / share`.
#[derive(Clone, Copy)]
pub struct Element {
    flip: usize,
    shift: usize,
    share: usize,
    /// Outside shared memory, the workgroup whose slice it is in, if not its own.
    slice: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Statement {
    Access(Memory, Mode, Element),
    Barrier,
    SubgroupBarrier,
    MemoryBarrier(Memory),
    GroupMemoryBarrier,
    /// An atomic on a flag in shared memory or in a buffer, whose result is used.
    Signal(Memory),
}

pub struct Program {
    pub size: usize,
    pub statements: Vec<(Guard, Statement)>,
    pub groups: usize,
    /// Some memory barrier is made by only part of a workgroup.
    has_partial_fences: bool,
    /// A workgroup's slice of the image is a column rather than a row.
    is_transposed: bool,
}

impl Program {
    fn new(size: usize, groups: usize, seed: u64) -> Self {
        let (has_partial_fences, is_transposed) = (seed % 4 == 1, seed % 5 < 2);
        Self { size, statements: Vec::new(), groups, has_partial_fences, is_transposed }
    }

    /// Three workgroups that do anything.
    pub fn small(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let size = if seed.is_multiple_of(16) { 260 } else { [4, 8, 12, 40][random.usize(..4)] };
        let (mut program, hands_off) = (Self::new(size, 3, seed), seed.is_multiple_of(3));
        for _ in 0..random.usize(2..5) {
            for memory in MEMORIES {
                program.add_access(random, memory, hands_off);
            }
            program.add_ordering(random, hands_off);
        }
        program
    }

    /// Enough workgroups for every shortcut and for several threads. Most buffers and images are
    /// used as shortcuts expect, but for a rare access that must not be lost.
    pub fn large(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let mut program = Self::new([16, 32][random.usize(..2)], random.usize(256..300), seed);
        let is_orderly = MEMORIES.map(|memory| memory != Memory::Shared && random.usize(..4) != 0);
        for _ in 0..random.usize(2..4) {
            for memory in MEMORIES {
                match is_orderly[memory as usize] {
                    true => program.add_orderly_access(random, memory),
                    false => program.add_access(random, memory, false),
                }
            }
            program.add_ordering(random, false);
        }
        program
    }

    /// Mostly to the invocation's own element, or a read of a slice that no workgroup owns.
    fn add_orderly_access(&mut self, random: &mut Rng, memory: Memory) {
        let mut mode = [Mode::Read, Mode::Write, Mode::Atomic][random.usize(..3)];
        let mut guard = Guard::default();
        let mut element = Element { flip: 0, shift: 0, share: 1, slice: None };
        match random.usize(..8) {
            0 | 1 => (mode, element.slice) = (Mode::Read, Some(self.groups)),
            2 => {
                guard.group = Some(random.usize(..self.groups));
                guard.lanes = Some((random.usize(..self.size), self.size));
                element.slice = Some([random.usize(..self.groups), self.groups][random.usize(..2)]);
            }
            _ => {}
        }
        self.statements.push((guard, Statement::Access(memory, mode, element)));
    }

    fn add_access(&mut self, random: &mut Rng, memory: Memory, hands_off: bool) {
        let mode =
            [Mode::Read, Mode::Read, Mode::Write, Mode::Write, Mode::Atomic][random.usize(..5)];
        let mut guard = Guard::default();
        let mut element = Element { flip: 0, shift: 0, share: 1, slice: None };
        match random.usize(..6) {
            0 | 1 => element.flip = random.usize(..SUBGROUP_SIZE),
            2 => element.shift = random.usize(..self.size),
            3 if mode != Mode::Write => element.share = [2, 4, self.size][random.usize(..3)],
            4 => guard.lanes = Some((random.usize(..2), [2, self.size][random.usize(..2)])),
            _ => {}
        }
        if memory != Memory::Shared && random.usize(..if hands_off { 2 } else { 10 }) == 0 {
            guard.group = (mode == Mode::Write || random.bool()).then_some(self.groups - 1);
            element.slice =
                Some(if guard.group.is_some() { random.usize(..self.groups) } else { 0 });
        }
        if memory == Memory::Shared && random.usize(..3) == 0 {
            // Workgroups that differ keep the checker from judging them all by the first.
            guard.group = Some(random.usize(..self.groups));
        }
        self.statements.push((guard, Statement::Access(memory, mode, element)));
    }

    /// A protocol that would work, from which statements go missing.
    fn add_ordering(&mut self, random: &mut Rng, hands_off: bool) {
        use Statement::*;
        let fences = match random.usize(..3) {
            0 if !hands_off => vec![GroupMemoryBarrier],
            // A hand-off of the other memories can only pass through this one.
            0 if random.bool() => vec![MemoryBarrier(MEMORIES[random.usize(..3)])],
            _ => MEMORIES.map(MemoryBarrier).to_vec(),
        };
        let flag = if random.usize(..4) == 0 { Memory::Shared } else { Memory::Buffer };
        let protocol = match random.usize(..4) {
            0 => vec![SubgroupBarrier],
            1 if self.has_partial_fences => [&[SubgroupBarrier][..], &fences, &[Barrier]].concat(),
            1 if hands_off => [&fences[..], &[Signal(flag)], &fences].concat(),
            _ if hands_off => [&fences[..], &[Barrier, Signal(flag)], &fences, &[Barrier]].concat(),
            _ => [&fences[..], &[Barrier]].concat(),
        };
        for statement in protocol {
            let lanes = match statement {
                // The reference takes each statement for all lanes at once, as one batch does.
                Signal(_) if self.size <= 256 && random.bool() => Some((0, random.usize(1..4))),
                Signal(_) => Some((random.usize(..2), self.size)),
                Barrier | SubgroupBarrier => None,
                _ if !self.has_partial_fences || random.bool() => None,
                // With these, the first and the last lane make it and some between do not.
                _ if random.bool() => Some((0, self.size - 1)),
                _ => Some((0, SUBGROUP_SIZE)),
            };
            if random.usize(..8) != 0 {
                self.statements.push((Guard { group: None, lanes }, statement));
            }
        }
    }

    pub fn has_signals(&self) -> bool {
        self.statements.iter().any(|(_, statement)| matches!(statement, Statement::Signal(_)))
    }

    pub fn index(&self, memory: Memory, element: Element, group: usize, lane: usize) -> usize {
        let slice = if memory == Memory::Shared { group } else { element.slice.unwrap_or(group) };
        slice * self.size + ((lane ^ element.flip) + element.shift) % self.size / element.share
    }

    fn statement(&self, statement: Statement) -> String {
        let (memory, mode, Element { flip, shift, share, slice }) = match statement {
            Statement::Access(memory, mode, element) => (memory, mode, element),
            Statement::Barrier => return "barrier();".into(),
            Statement::SubgroupBarrier => return "subgroupBarrier();".into(),
            Statement::MemoryBarrier(memory) => return format!("memoryBarrier{memory:?}();"),
            Statement::GroupMemoryBarrier => return "groupMemoryBarrier();".into(),
            Statement::Signal(memory) => return format!("sum += atomicAdd(flag{memory:?}, 1);"),
        };
        let (size, slice) = (self.size, slice.map_or("w".into(), |slice| slice.to_string()));
        let within = format!("((t ^ {flip}) + {shift}) % {size} / {share}");
        let element = match memory {
            Memory::Shared => format!("inShared[{within}]"),
            Memory::Buffer => format!("inBuffer[{slice} * {size} + {within}]"),
            Memory::Image if self.is_transposed => format!("inImage, ivec2({slice}, {within})"),
            Memory::Image => format!("inImage, ivec2({within}, {slice})"),
        };
        match (mode, memory) {
            (Mode::Read, Memory::Image) => format!("sum += imageLoad({element}).x;"),
            (Mode::Write, Memory::Image) => format!("imageStore({element}, uvec4(t));"),
            (Mode::Atomic, Memory::Image) => format!("imageAtomicAdd({element}, 1);"),
            (Mode::Read, _) => format!("sum += {element};"),
            (Mode::Write, _) => format!("{element} = t;"),
            (Mode::Atomic, _) => format!("atomicAdd({element}, 1);"),
        }
    }

    pub fn glsl(&self) -> String {
        let size = self.size;
        let mut text = format!(
            "#version 450
            #extension GL_KHR_shader_subgroup_basic : require
            layout(local_size_x = {size}) in;
            layout(binding = 0) coherent buffer Data {{ uint flagBuffer, inBuffer[]; }};
            layout(binding = 1) buffer Sums {{ uint sums[]; }};
            layout(binding = 2, r32ui) coherent uniform uimage2D inImage;
            shared uint flagShared, inShared[{size}];
            void main() {{
            uint t = gl_LocalInvocationIndex, w = gl_WorkGroupID.x;
            uint sum = 0;\n"
        );
        for &(guard, statement) in &self.statements {
            text += &format!("{} {}\n", guard.glsl(), self.statement(statement));
        }
        text + "sums[gl_GlobalInvocationID.x] = sum;\n}\n"
    }
}
