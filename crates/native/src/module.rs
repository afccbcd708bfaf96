//! Compiled regions, and the only way to run them.
//!
//! Safety argument: code is made only for an instruction set that the processor has. It touches the
//! register file at the kernel's slots and rows, for lanes that the file is checked to have, and its
//! frame at offsets that it reserved. Before it touches other memory it holds the index to a count
//! that [`Module::bind`] worked out from that memory's real size, and it reads at most two vectors
//! further, into the allocation's [`SLACK`]. Constant offsets are held to a length that `bind`
//! checks too. Its moves behave as relaxed atomics do.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use memmap2::{Mmap, MmapMut};
use warpscope_kernel::VariableId;
use warpscope_lanes::{CHUNK, Mask, Registers, Simd, Slot};
use warpscope_memory::{Allocation, BufferRange, SLACK};

use crate::analysis::Analysis;
use crate::frame::{self, Reservations};
use crate::graph::WIDEST;
use crate::lower::lower;
use crate::parameters::{Parameter, Parameters};
use crate::x86::Backend;
use crate::{Conditions, Inputs, Place, Subject};

const _: () = assert!(2 * 4 * WIDEST <= SLACK);

pub struct Region {
    pub start: Place,
    pub end: Place,
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
    /// The shared variables that it touches.
    pub shared: Vec<VariableId>,
    pub has_local_arrays: bool,
    has_returns: bool,
    condition: Option<Slot>,
    /// The lanes of a strip, unless the strips must run in order.
    strip: Option<usize>,
    saves_shared: bool,
    staged: Vec<(Slot, i32)>,
    entry: usize,
}

pub struct Module {
    code: Mmap,
    regions: Vec<Region>,
    parameters: Vec<Parameter>,
    tables: Vec<Option<BufferRange>>,
    /// What the code asks of the frame, the register file and shared memory.
    frame_bytes: usize,
    file_bytes: usize,
    lanes: usize,
    shared_bytes: usize,
    blocks: usize,
}

impl Module {
    /// `None` if there is no back end for this instruction set, or the system forbids making code.
    /// `inputs` only inform guesses.
    pub fn compile(
        subject: Subject<'_>,
        conditions: &Conditions,
        inputs: Inputs<'_, '_>,
        simd: Simd,
    ) -> Option<Self> {
        let mut backend = match simd {
            _ if !Simd::available().contains(&simd) => return None,
            Simd::Avx2 | Simd::Avx512 => Backend::new(simd == Simd::Avx512),
            Simd::Portable | Simd::Neon => return None,
        };
        let analysis = Analysis::new(subject, conditions, inputs, backend.lanes());
        let (mut parameters, blocks) = (Parameters::default(), analysis.function.blocks.len());
        let (mut regions, mut frame_bytes) = (Vec::new(), Reservations::new(blocks).end);
        for extent in analysis.regions() {
            let mut frame = Reservations::new(blocks);
            let (graph, interface) = lower(&analysis, &extent, &mut parameters, &mut frame);
            let entry = backend.function(&graph, &mut frame);
            frame_bytes = frame_bytes.max(frame.end);
            let crate::lower::Interface {
                inputs,
                outputs,
                staged,
                shared,
                has_local_arrays,
                has_returns,
                condition,
            } = interface;
            let (start, end) = (extent.start, extent.end);
            regions.push(Region {
                start,
                end,
                inputs,
                outputs,
                shared,
                has_local_arrays,
                has_returns,
                condition,
                strip: (!extent.is_ordered).then_some(extent.lanes),
                saves_shared: extent.saves_shared,
                staged,
                entry,
            });
        }
        let bytes = backend.finish();
        let mut code = MmapMut::map_anon(bytes.len()).ok()?;
        code.copy_from_slice(&bytes);
        Some(Self {
            code: code.make_exec().ok()?,
            regions,
            parameters: parameters.all,
            tables: subject.tables.to_vec(),
            frame_bytes: frame_bytes as usize,
            file_bytes: subject.layout.bytes(),
            lanes: subject.layout.lanes(),
            shared_bytes: analysis.function.shared_bytes as usize,
            blocks,
        })
    }

    /// In order.
    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    /// `inputs` must meet the conditions that it was compiled for.
    pub fn bind<'a>(&'a self, inputs: Inputs<'a, '_>) -> Option<BoundModule<'a>> {
        let origin = self.parameters.len().div_ceil(8);
        let lines = vec![Line::default(); origin + self.frame_bytes.div_ceil(size_of::<Line>())];
        let mut bound = BoundModule {
            module: self,
            lines,
            origin,
            saved: Default::default(),
            bindings: PhantomData,
        };
        for (number, parameter) in self.parameters.iter().enumerate() {
            *bound.field(frame::parameter(number)) = parameter.value(inputs, &self.tables)?;
        }
        Some(bound)
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Line([u64; 8]);

/// A module with its bindings and its frame, for one thread.
pub struct BoundModule<'a> {
    module: &'a Module,
    lines: Vec<Line>,
    /// The line from which the frame's offsets count.
    origin: usize,
    /// Shared memory and its shadow, as they were before the region that runs.
    saved: [Vec<u8>; 2],
    bindings: PhantomData<&'a Allocation>,
}

/// What a region runs on.
pub struct Batch<'b> {
    pub registers: &'b mut Registers,
    /// Those that end are taken out.
    pub lanes: &'b mut Mask,
    pub shared: &'b Allocation,
    /// Its bytes are all ones where shared memory is defined. `None` while all of that is.
    pub shared_shadow: Option<&'b Allocation>,
}

pub enum Outcome {
    Finished,
    /// These lanes have not run. Their inputs, and all uniform inputs, are as they were.
    GaveUp(Mask),
    /// It was not allowed to go on at the back edge from this block.
    Stopped(usize),
}

#[cfg(target_arch = "x86_64")]
type Function = unsafe extern "sysv64" fn(*mut Line, *mut u32) -> u32;
#[cfg(not(target_arch = "x86_64"))]
type Function = unsafe extern "C" fn(*mut Line, *mut u32) -> u32;

impl<'a> BoundModule<'a> {
    #[inline]
    pub fn region(&self, number: usize) -> &'a Region {
        &self.module.regions[number]
    }

    #[inline(always)]
    fn field(&mut self, offset: i32) -> &mut u64 {
        let word = (8 * self.origin).wrapping_add_signed(offset as isize / 8);
        &mut self.lines[word / 8].0[word % 8]
    }

    /// Returns how it ended, and the most steps that a strip took. When one has taken those that are
    /// `allowed`, `renew` is told that number, and gives the new allowance if there is one.
    /// Panics if the batch is not one of the kernel's.
    #[inline(always)]
    pub fn run(
        &mut self,
        number: usize,
        Batch { registers, lanes, shared, shared_shadow }: Batch<'_>,
        mut allowed: u64,
        mut renew: impl FnMut(u64) -> Option<u64>,
    ) -> (Outcome, u64) {
        let (module, region) = (self.module, self.region(number));
        // One strip runs in any case, to count the steps and mark the block as reached.
        let busy = region.condition.map(|holds| (registers.mask(holds) & *lanes).chunks());
        let chunks =
            busy.map_or(lanes.chunks(), |busy| busy | 1 << lanes.chunks().trailing_zeros());
        let [first, end] = [chunks.trailing_zeros(), u32::BITS - chunks.leading_zeros()]
            .map(|it| it as usize * CHUNK);
        let file = registers.all_mut();
        assert!(first < end && end <= module.lanes && module.file_bytes <= size_of_val(file));
        let pointer = |it: &Allocation| {
            assert!(module.shared_bytes <= it.len());
            it.as_ptr().expose_provenance() as u64
        };
        let pairs: [u64; 4] = bytemuck::cast(lanes.0);
        let header = &mut self.lines[self.origin..][..2];
        header[0].0[..4].copy_from_slice(&pairs);
        let mut set = |offset: i32, value: u64| {
            header[offset as usize / 64].0[offset as usize / 8 % 8] = value
        };
        set(frame::FIRST, first as u64);
        set(frame::END, end as u64);
        set(frame::STEPS, 0);
        set(frame::ALLOWED, allowed);
        set(frame::SHARED, pointer(shared));
        set(frame::SHARED_SHADOW, shared_shadow.map_or(0, pointer));
        let saved =
            || [Some(shared), shared_shadow].into_iter().flatten().filter(|_| region.saves_shared);
        for (memory, copy) in saved().zip(&mut self.saved) {
            copy.clear();
            // SAFETY: only this thread runs the workgroup, and its code has not started.
            copy.extend_from_slice(&unsafe { memory.as_slice() }[..module.shared_bytes]);
        }
        let (mut entry, mut left) = (region.entry, Mask::NONE);
        let outcome = loop {
            // SAFETY: this is the module's safety argument. The code at offset 0 resumes a yield.
            let code = unsafe {
                let function =
                    std::mem::transmute::<*const u8, Function>(module.code.as_ptr().add(entry));
                function(self.lines.as_mut_ptr().add(self.origin), file.as_mut_ptr())
            };
            match (code, code.checked_sub(frame::YIELDED)) {
                (frame::FINISHED, _) if left.is_empty() => break Outcome::Finished,
                (frame::FINISHED, _) => break Outcome::GaveUp(left & *lanes),
                (lane, None) => {
                    let next = region.strip.map_or(end, |strip| lane as usize + strip);
                    left |= Mask::range(lane as usize..next);
                    if next >= end {
                        break Outcome::GaveUp(left & *lanes);
                    }
                    (*self.field(frame::FIRST), entry) = (next as u64, region.entry);
                }
                (_, Some(block)) => match renew(*self.field(frame::STEPS)) {
                    Some(more) => (allowed, entry) = (more, 0),
                    None => break Outcome::Stopped(block as usize),
                },
            }
            *self.field(frame::ALLOWED) = allowed;
        };
        if region.has_returns {
            lanes.0 = bytemuck::cast(
                *self.lines[self.origin].0.first_chunk::<4>().expect("a line has 8"),
            );
        }
        match outcome {
            Outcome::Finished => self.write_uniform_outputs(number, registers),
            _ => saved().zip(&self.saved).for_each(|(memory, copy)| memory.write(0, copy)),
        }
        (outcome, *self.field(frame::STEPS))
    }

    /// As the last strip that came to the region's end left them.
    #[inline(always)]
    pub fn write_uniform_outputs(&mut self, number: usize, registers: &mut Registers) {
        for &(slot, offset) in &self.region(number).staged {
            registers.fill(slot, *self.field(offset));
        }
    }

    /// The blocks with sites that machine code has entered.
    pub fn reached(&self) -> impl Iterator<Item = usize> {
        let lines = &self.lines[self.origin + frame::REACHED as usize / size_of::<Line>()..];
        let flags = lines.iter().flat_map(|line| line.0).flat_map(u64::to_le_bytes);
        flags.take(self.module.blocks).enumerate().filter(|it| it.1 != 0).map(|it| it.0)
    }
}
