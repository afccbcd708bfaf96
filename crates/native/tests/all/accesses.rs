use std::sync::Arc;

use warpscope_lanes::{Layout, Mask, Registers, Slot};
use warpscope_memory::{Allocation, BufferRange};
use warpscope_native::{Compiler, Graph, Guess, Home, Part, Progression, SegmentAccess, Term};
use warpscope_ops::{MAX_LANES, Op, Type};

use crate::{compilers, some_lanes};

const LANES: usize = MAX_LANES as usize;
/// The memory starts this far into its allocation, and ends this far before its end.
const MARGIN: u32 = 20;

/// A random access, with its registers and its memory.
struct Case {
    access: SegmentAccess,
    indices: Vec<Slot>,
    values: Vec<Slot>,
    registers: Registers,
    lanes: Mask,
    range: BufferRange,
    has_neighbours: bool,
    /// By index. Most are right for most vectors.
    guesses: Vec<Progression>,
    has_quick_form: bool,
}

/// Each lane's index, and a guess at it.
fn indices(count: u32, random: &mut fastrand::Rng) -> (Vec<u32>, Progression) {
    let guess =
        Progression { band: 4 << random.u32(..3), step: [0, 1, 1, 1, 2, 5][random.usize(..6)] };
    let (shape, mut first) = (random.u32(..8), 0);
    let index = |lane: u32| {
        if lane.is_multiple_of(guess.band) {
            first = random.u32(..count);
        }
        match shape {
            0 => lane.saturating_sub(3),
            1 => lane ^ 5,
            2 => random.u32(..),
            _ => first + lane % guess.band * guess.step,
        }
    };
    ((0..MAX_LANES).map(index).map(|index| index % count).collect(), guess)
}

impl Case {
    fn new(seed: u64, stores: bool) -> Self {
        let random = &mut fastrand::Rng::with_seed(seed);
        let bytes = if stores { 4 } else { [4, 4, 4, 2, 1][random.usize(..5)] };
        let scalars = [1, 1, 1, 2, 3, 4, 4, 7][random.usize(..8)];
        let gap = |at: u32| u32::from(at > 3 && seed.is_multiple_of(2));
        let parts = (0..scalars).map(|at| Part { offset: (at + gap(at)) * bytes, bytes }).collect();
        let mut stride = (scalars + gap(scalars - 1) + random.u32(..4) / 2) * bytes;
        let (offset, mut terms, mut counts) = (random.u32(..6) * bytes, Vec::new(), Vec::new());
        for position in 0..[0, 1, 1, 1, 2][random.usize(..5)] {
            let count = random.u32(3..if position == 0 { 700 } else { 20 });
            terms.push(Term { stride, bound: Some(count) });
            counts.push(count);
            stride *= count;
        }
        let len = offset + stride;
        let is_shared = random.bool();
        if let Some(outermost) = terms.last_mut().filter(|_| !is_shared) {
            outermost.bound = None;
        }
        let home = if is_shared { Home::Shared { start: MARGIN, len } } else { Home::Buffer(0) };

        let mut layout = Layout::new(LANES);
        let indices: Vec<_> =
            terms.iter().map(|_| layout.add(Type::Word, random.u32(..4) == 0)).collect();
        let values: Vec<_> = (0..scalars).map(|_| layout.add(Type::Word, false)).collect();
        let (mut registers, lanes) = (Registers::new(&layout), some_lanes(random));
        let mut guesses = Vec::new();
        for (&slot, &count) in indices.iter().zip(&counts) {
            let ((lanes_indices, guess), wild) = (self::indices(count, random), random.bool());
            guesses.push(guess);
            registers.fill(slot, random.u32(..count).into());
            for lane in (0..LANES).filter(|_| !slot.is_uniform()) {
                let index = lanes_indices[lane];
                let is_wild = wild && !lanes.contains(lane);
                registers.set(slot, lane, if is_wild { random.u32(..) } else { index }.into());
            }
            if random.u32(..5) == 0 {
                let (lane, past) = (random.usize(..LANES), [count, 1 << 30, !0][random.usize(..3)]);
                registers.fill_lanes(slot, &[lane].into_iter().collect(), past.into());
            }
        }
        for &slot in &values {
            registers.words_mut(slot).fill_with(|| random.u32(..));
        }
        let contents: Vec<_> = (0..len + 2 * MARGIN).map(|_| random.u8(..)).collect();
        let whole =
            BufferRange::whole(Arc::new(Allocation::from_bytes("memory", &contents).unwrap()));
        let range = whole.slice(MARGIN.into(), len.into()).unwrap();
        let access = SegmentAccess { home, offset, terms: terms.into(), parts };
        let (has_neighbours, has_quick_form) = (random.bool(), random.u32(..3) > 0);
        Self {
            access,
            indices,
            values,
            registers,
            lanes,
            range,
            has_neighbours,
            guesses,
            has_quick_form,
        }
    }

    /// Where a lane's element starts in the allocation, if it is in bounds.
    fn element(&self, lane: usize) -> Option<usize> {
        let mut address = u64::from(self.access.offset);
        for (term, &slot) in self.access.terms.iter().zip(&self.indices) {
            let index = self.registers.word(slot, lane);
            address += u64::from(index) * u64::from(term.stride);
            if term.bound.is_some_and(|bound| index >= bound) {
                return None;
            }
        }
        (address < self.range.len.into()).then(|| (address + u64::from(MARGIN)) as usize)
    }

    fn graph(&self, mut graph: Graph, stores: bool, guesses: bool) -> Graph {
        let index = |(&slot, &progression): (_, &Progression)| {
            let guessed = |graph: &mut Graph, value| {
                if guesses {
                    graph.guess(value, Guess { progression, is_proven: false });
                }
                value
            };
            let input = graph.input(slot);
            let input = guessed(&mut graph, input);
            if self.has_neighbours {
                return input;
            }
            // The same index, as a sum to take apart.
            let [factor, more, less] = [-6, 7, -7].map(|n: i32| graph.constant(n as u32));
            let product = graph.operation(Op::Mul, &[input, more]);
            let sum = graph.operation(Op::MulAdd, &[input, factor, product]);
            [more, less].into_iter().fold(guessed(&mut graph, sum), |sum, addend| {
                let sum = graph.operation(Op::Add, &[addend, sum]);
                guessed(&mut graph, sum)
            })
        };
        let indices: Vec<_> = self.indices.iter().zip(&self.guesses).map(index).collect();
        if stores {
            let values: Vec<_> = self.values.iter().map(|&slot| graph.input(slot)).collect();
            graph.store(&self.access, &indices, &values);
        } else {
            let loaded = graph.load(&self.access, &indices, self.has_neighbours);
            self.values.iter().zip(loaded).for_each(|(&slot, value)| graph.output(slot, value));
        }
        graph
    }

    /// Returns the lanes that were done, after checking that it stopped only where it had to.
    fn run(&mut self, mut compiler: Compiler, stores: bool) -> Mask {
        let [quick, general] =
            [true, false].map(|guesses| self.graph(compiler.graph(), stores, guesses));
        let segment = compiler.compile(Some(quick).filter(|_| self.has_quick_form), general);
        let module = compiler.finish(&[]).unwrap();
        let mut bound = module.bind(|_| Some(&self.range)).unwrap();
        let left = bound.run(segment, &mut self.registers, &self.range.allocation, &self.lanes);
        let first_outside = self.lanes.lanes().find(|&lane| self.element(lane).is_none());
        match (left, first_outside) {
            (None, None) => {}
            (Some(left), Some(lane))
                if left.contains(lane) && lane < left.first().unwrap() + 16 => {}
            other => panic!("{other:?} for {:?}", self.access),
        }
        self.lanes & !left.unwrap_or_default()
    }
}

fn cases(stores: bool) -> impl Iterator<Item = (Case, Compiler)> {
    (0..4000).flat_map(move |seed| compilers().map(move |c| (Case::new(seed, stores), c)))
}

#[test]
fn loads_give_each_lane_its_element_or_stop_before_it() {
    for (mut case, compiler) in cases(false) {
        let memory = case.range.allocation.to_vec();
        for lane in case.run(compiler, false).lanes() {
            for (part, &slot) in case.access.parts.iter().zip(&case.values) {
                let bytes = &memory[case.element(lane).unwrap() + part.offset as usize..];
                let found = case.registers.word(slot, lane).to_le_bytes();
                let mut expected = [0; 4];
                expected[..part.bytes as usize].copy_from_slice(&bytes[..part.bytes as usize]);
                assert_eq!(found, expected, "lane {lane} of {:?}", case.access);
            }
        }
    }
}

#[test]
fn stores_change_the_elements_of_the_lanes_that_were_done_and_nothing_else() {
    for (mut case, compiler) in cases(true) {
        let mut expected = case.range.allocation.to_vec();
        let (done, found) = (case.run(compiler, true), case.range.allocation.to_vec());
        let mut written = Vec::new();
        for lane in done.lanes() {
            for (part, &slot) in case.access.parts.iter().zip(&case.values) {
                let start = case.element(lane).unwrap() + part.offset as usize;
                written.push((start, case.registers.word(slot, lane).to_le_bytes()));
            }
        }
        // Of the lanes that store to one word, any may be last.
        written.sort_by_key(|(start, word)| found[*start..][..4] == *word);
        written.iter().for_each(|(start, word)| expected[*start..][..4].copy_from_slice(word));
        assert!(found == expected, "{:?}", case.access);
    }
}

#[test]
fn a_module_refuses_a_buffer_that_its_first_element_does_not_fit() {
    for mut compiler in compilers() {
        let (slot, mut graph) = (Layout::new(LANES).add(Type::Word, false), compiler.graph());
        let parts = [Part { offset: 0, bytes: 4 }][..].into();
        let access =
            SegmentAccess { home: Home::Buffer(0), offset: 8, terms: Default::default(), parts };
        let value = graph.load(&access, &[], false)[0];
        graph.output(slot, value);
        compiler.compile(None, graph);
        let module = compiler.finish(&[]).unwrap();
        let whole = BufferRange::whole(Arc::new(Allocation::zeroed("buffer", 16).unwrap()));
        let fits = |offset, len| {
            let range = whole.slice(offset, len).unwrap();
            module.bind(|_| Some(&range)).is_some()
        };
        assert_eq!([fits(4, 12), fits(4, 11), fits(2, 12)], [true, false, false]);
    }
}
