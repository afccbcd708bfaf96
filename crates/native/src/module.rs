//! Compiled segments, and the only way to run them.
//!
//! Safety argument: code is made only for an instruction set that the processor has. It touches
//! the register file at its graph's slots and rows, whose reach is checked at each call, and its frame and
//! constants at offsets that `Tables` handed out. It holds every index to a limit that
//! [`Module::bind`] worked out from the memory's real size, and goes at most a vector further,
//! into the allocation's [`SLACK`]. Its moves behave as relaxed atomics do. It adds to the parked
//! paths only blocks that are not among them, for which there is room, and jumps only to those.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use memmap2::{Mmap, MmapMut};
use warpscope_lanes::{Mask, Registers, Simd, set_bits};
use warpscope_memory::{Allocation, BufferRange, SLACK};

use crate::graph::{Graph, Limit, Node};
use crate::x86::{Emitter, Entry, Label, Line, Routes, State, Tables, Width};
use crate::{Block, Exit, Paths, ProgramCounter};

const _: () = assert!(size_of::<Line>() <= SLACK);

#[derive(Clone, Copy, Debug)]
pub struct SegmentId(pub(crate) usize);

/// What the segments ask of the memory that they are given.
#[derive(Default)]
struct Demands {
    register_words: usize,
    shared_bytes: u32,
    buffers: Vec<Limit>,
}

pub struct Compiler {
    width: Width,
    emitter: Emitter,
    starts: Vec<Label>,
    demands: Demands,
}

impl Compiler {
    /// `None` if there is no compiler for this instruction set, or the processor lacks it.
    pub fn new(simd: Simd) -> Option<Self> {
        let width = match simd {
            _ if !Simd::available().contains(&simd) => return None,
            Simd::Avx2 => Width::Avx2,
            Simd::Avx512 => Width::Avx512,
            Simd::Portable | Simd::Neon => return None,
        };
        let emitter = Emitter::new(width);
        Some(Self { width, emitter, starts: Vec::new(), demands: Demands::default() })
    }

    pub fn graph(&self) -> Graph {
        Graph::new(self.width)
    }

    /// `quick` is the same segment with guesses. Panics if `general` has any.
    pub fn compile(&mut self, mut quick: Option<Graph>, mut general: Graph) -> SegmentId {
        assert!(!general.has_guessed());
        self.starts.push(self.emitter.segment(quick.as_mut(), &mut general));
        let demands = &mut self.demands;
        for mut graph in quick.into_iter().chain([general]) {
            for node in &graph.nodes {
                if let Node::Input(slot) | Node::Output(slot, _) = node {
                    demands.register_words = demands.register_words.max(slot.reach());
                }
            }
            demands.register_words = demands.register_words.max(graph.register_words);
            demands.shared_bytes = demands.shared_bytes.max(graph.shared_bytes);
            demands.buffers.append(&mut graph.needs);
        }
        SegmentId(self.starts.len() - 1)
    }

    /// `None` if the system forbids making code.
    pub fn finish(self, blocks: &[Block]) -> Option<Module> {
        let Self { width, mut emitter, starts, mut demands } = self;
        for block in blocks {
            if let Exit::Branch(condition, _) = block.exit {
                demands.register_words = demands.register_words.max(condition.reach());
            }
        }
        let routes = emitter.blocks(blocks, &starts);
        let starts = starts.iter().map(|&start| emitter.offset(start)).collect();
        let (bytes, tables) = emitter.finish();
        let mut code = MmapMut::map_anon(bytes.len()).ok()?;
        code.copy_from_slice(&bytes);
        Some(Module { code: code.make_exec().ok()?, width, starts, routes, tables, demands })
    }
}

pub struct Module {
    code: Mmap,
    width: Width,
    /// By segment.
    starts: Vec<usize>,
    routes: Routes,
    tables: Tables,
    demands: Demands,
}

impl Module {
    /// `None` unless every access is possible in the buffer that is given for it.
    pub fn bind<'a>(
        &'a self,
        buffers: impl Fn(u32) -> Option<&'a BufferRange>,
    ) -> Option<BoundModule<'a>> {
        let buffer = |number| {
            buffers(number).filter(|range| {
                let end = u64::from(range.offset) + u64::from(range.len);
                range.offset % 4 == 0 && end <= range.allocation.len() as u64
            })
        };
        let limit_of = |limit: Limit| limit.within(buffer(limit.buffer)?.len);
        self.demands.buffers.iter().try_for_each(|&limit| limit_of(limit).map(drop))?;
        let line = |entry: &Entry| match *entry {
            Entry::Limit(limit) => Some(Line([limit_of(limit)?; _])),
            Entry::Pointer(None) => Some(Line::default()),
            Entry::Pointer(Some(number)) => buffer(number).map(|range| {
                let mut line = Line::default();
                point(&mut line, range.allocation.as_ptr().wrapping_add(range.offset as usize));
                line
            }),
        };
        let mut frame: Vec<_> =
            self.tables.entries.items.iter().rev().map(line).collect::<Option<_>>()?;
        frame.resize(frame.len() + self.tables.temporaries, Line::default());
        Some(BoundModule { module: self, frame, buffers: PhantomData })
    }
}

#[inline(always)]
fn point(line: &mut Line, at: *mut u8) {
    let address = at.expose_provenance() as u64;
    (line.0[0], line.0[1]) = (address as u32, (address >> 32) as u32);
}

/// A module with its buffers, for one thread.
pub struct BoundModule<'a> {
    module: &'a Module,
    frame: Vec<Line>,
    buffers: PhantomData<&'a Allocation>,
}

/// What going from block to block reads and changes.
pub struct Progress<'a> {
    pub place: &'a mut ProgramCounter,
    pub lanes: &'a mut Mask,
    pub parked: &'a mut Paths,
    /// By block.
    pub reached: &'a mut [bool],
    pub steps: &'a mut u64,
    /// Past this many steps it stops at an exit that may go back.
    pub allowed: u64,
}

#[repr(C)]
struct Returned {
    stop: u64,
    vectors: u64,
}

#[cfg(target_arch = "x86_64")]
type Function =
    unsafe extern "sysv64" fn(*mut u32, *mut Line, *const u8, *mut Mask, *const Line) -> Returned;
#[cfg(not(target_arch = "x86_64"))]
type Function =
    unsafe extern "C" fn(*mut u32, *mut Line, *const u8, *mut Mask, *const Line) -> Returned;

impl BoundModule<'_> {
    /// Returns the lanes that it left undone, if any. Their inputs, and all uniform inputs, are
    /// then as they were. Panics if there are no lanes, or the registers or `shared` are too small.
    #[inline(always)]
    pub fn run(
        &mut self,
        segment: SegmentId,
        registers: &mut Registers,
        shared: &Allocation,
        lanes: &Mask,
    ) -> Option<Mask> {
        assert!(!lanes.is_empty());
        let (start, mask) = (self.module.starts[segment.0], std::ptr::from_ref(lanes).cast_mut());
        // SAFETY: a segment only reads its mask.
        let left = unsafe { self.call(start, registers, shared, mask) }.vectors as u32;
        (left != 0).then(|| *lanes & self.lanes_of(left))
    }

    #[inline(always)]
    pub fn has_code(&self, place: ProgramCounter) -> bool {
        self.module.routes.entry(place).is_some()
    }

    /// Goes on from a place for as far as the code does. If that is into a segment, it returns the
    /// lanes that are left undone there. It panics as `run` does.
    #[inline(always)]
    pub fn advance(
        &mut self,
        progress: Progress<'_>,
        registers: &mut Registers,
        shared: &Allocation,
    ) -> Option<Mask> {
        let (routes, Progress { place, lanes, parked, reached, steps, allowed }) =
            (&self.module.routes, progress);
        let start = routes.entry(*place)?;
        assert!(!lanes.is_empty() && reached.len() == routes.entries.len());
        let stack = parked.stack_with_room(reached.len());
        let bottom = stack.as_mut_ptr();
        let mut state = State {
            lanes: *lanes,
            leaving: Mask::NONE,
            top: bottom.wrapping_add(stack.len() - 1),
            reached: reached.as_mut_ptr(),
            steps: *steps,
            allowed,
        };
        // SAFETY: the state starts with its mask, and the code sets every path up to the top.
        let returned = unsafe {
            let returned = self.call(start, registers, shared, (&raw mut state).cast());
            stack.set_len(state.top.offset_from_unsigned(bottom) + 1);
            returned
        };
        (*place, *lanes, *steps) = (routes.stops[returned.stop as usize], state.lanes, state.steps);
        (returned.vectors != 0).then(|| *lanes & self.lanes_of(returned.vectors as u32))
    }

    /// # Safety
    /// A subroutine starts at this offset, and `mask` is what it expects, with some lane active.
    #[inline(always)]
    unsafe fn call(
        &mut self,
        start: usize,
        registers: &mut Registers,
        shared: &Allocation,
        mask: *mut Mask,
    ) -> Returned {
        let Module { code, tables, demands, .. } = self.module;
        let (file, entries) = (registers.all_mut(), tables.entries.items.len());
        assert!(
            demands.register_words <= file.len() && demands.shared_bytes as usize <= shared.len()
        );
        point(&mut self.frame[entries - 1], shared.as_ptr());
        // SAFETY: this is the module's safety argument.
        unsafe {
            std::mem::transmute::<*const u8, Function>(code.as_ptr())(
                file.as_mut_ptr(),
                self.frame.as_mut_ptr().add(entries),
                code.as_ptr().add(start),
                mask,
                tables.constants.items.as_ptr(),
            )
        }
    }

    #[cold]
    fn lanes_of(&self, vectors: u32) -> Mask {
        let width = self.module.width.lanes();
        let lanes =
            set_bits(vectors).map(|vector| Mask::range(vector * width..(vector + 1) * width));
        lanes.fold(Mask::NONE, |all, lanes| all | lanes)
    }
}
