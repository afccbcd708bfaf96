//! Gives each value a register, or else a place in the frame, for its whole life.
//!
//! Values that are used most densely choose first. One that stays in the frame costs little, since
//! an instruction can read an operand from memory. No value moves, so jumps need no mending.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::*;

/// How much more often a loop's code is taken to run than the code around it, and cold code less.
const LOOP_WEIGHT: f32 = 8.0;
const COLD_WEIGHT: f32 = 1.0 / 256.0;

#[derive(Clone, Copy)]
pub(crate) struct RegisterCounts {
    pub vectors: usize,
    pub scalars: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// Each class numbers its registers, and its places in the frame, from 0.
    Register(u8),
    Spilled(u32),
}

pub(crate) struct Allocation {
    /// By value, for results and variables.
    pub locations: Vec<Location>,
    /// By class.
    pub spills: [u32; 2],
}

/// A node reads at twice its position and writes just after, so its result can take the register
/// of an operand that it reads last.
#[derive(Clone, Copy)]
struct Life {
    start: usize,
    end: usize,
    uses: f32,
    /// The innermost loop at its start.
    born_in: Option<usize>,
}

struct Loop {
    start: usize,
    end: usize,
    parent: Option<usize>,
}

impl Graph {
    pub fn allocate(&self, counts: RegisterCounts) -> Allocation {
        let lives = self.lives();
        let mut locations = vec![Location::Spilled(0); lives.len()];
        let classes = [(Class::Vector, counts.vectors), (Class::Scalar, counts.scalars)];
        let spills = classes.map(|(class, count)| {
            let own = (0..).map(Value).zip(&lives).filter(|&(value, _)| self.class(value) == class);
            let mut own: Vec<_> = own.filter_map(|(value, life)| Some((value, (*life)?))).collect();
            let density = |life: &Life| life.uses / (life.end - life.start + 1) as f32;
            own.sort_by_key(|(_, life)| Reverse(density(life).to_bits()));
            let mut busy = vec![Occupancy(vec![0; self.nodes.len() / 32 + 1]); count];
            own.retain(|(value, life)| {
                let free = busy.iter().position(|register| register.is_free(life));
                if let Some(register) = free {
                    busy[register].take(life);
                    locations[value.index()] = Location::Register(register as u8);
                }
                free.is_none()
            });
            spill(own, &mut locations)
        });
        Allocation { locations, spills }
    }

    /// By value.
    fn lives(&self) -> Vec<Option<Life>> {
        let loops = self.loops();
        let mut lives: Vec<Option<Life>> = vec![None; self.values.len()];
        let (mut open, mut entered, mut weight) = (Vec::new(), 0.., 1.0);
        for (position, node) in self.nodes.iter().enumerate() {
            match node.kind {
                Kind::Enter(Section::Loop) => {
                    open.extend(entered.next());
                    weight *= LOOP_WEIGHT;
                }
                Kind::Leave(Section::Loop) => {
                    open.pop();
                    weight /= LOOP_WEIGHT;
                }
                Kind::Enter(Section::Cold) => weight *= COLD_WEIGHT,
                Kind::Leave(Section::Cold) => weight /= COLD_WEIGHT,
                _ => {}
            }
            let reads = node.args.into_iter().map(|arg| (arg, 2 * position));
            for (value, at) in reads.chain([(node.result, 2 * position + 1)]) {
                if !matches!(self.source(value), Source::Node | Source::Variable) {
                    continue;
                }
                let born = Life { start: at, end: at, uses: 0.0, born_in: open.last().copied() };
                let life = lives[value.index()].get_or_insert(born);
                // What a loop is given must last through all its passes.
                let later = open.iter().map(|&it| &loops[it]).find(|it| it.start > life.start);
                life.end = life.end.max(later.map_or(at, |it| it.end));
                life.uses += weight;
            }
        }
        // So must what a loop leaves for later, since its last pass may not come that far.
        for life in lives.iter_mut().flatten() {
            while let Some(left) = life.born_in.map(|it| &loops[it]).filter(|it| it.end < life.end)
            {
                (life.start, life.born_in) = (left.start, left.parent);
            }
        }
        lives
    }

    /// In the order in which they start.
    fn loops(&self) -> Vec<Loop> {
        let (mut loops, mut current) = (Vec::<Loop>::new(), None);
        for (position, node) in self.nodes.iter().enumerate() {
            match (node.kind, current) {
                (Kind::Enter(Section::Loop), parent) => {
                    current = Some(loops.len());
                    loops.push(Loop { start: 2 * position, end: 0, parent });
                }
                (Kind::Leave(Section::Loop), Some(inner)) => {
                    loops[inner].end = 2 * position;
                    current = loops[inner].parent;
                }
                _ => {}
            }
        }
        loops
    }
}

/// One bit for each moment at which a register is taken.
#[derive(Clone)]
struct Occupancy(Vec<u64>);

impl Occupancy {
    fn words(life: &Life) -> impl Iterator<Item = (usize, u64)> {
        let (first, last) = (life.start / 64, life.end / 64);
        let (head, tail) = (!0 << (life.start % 64), !0 >> (63 - life.end % 64));
        (first..=last).map(move |word| {
            (word, if word == first { head } else { !0 } & if word == last { tail } else { !0 })
        })
    }

    fn is_free(&self, life: &Life) -> bool {
        Self::words(life).all(|(word, bits)| self.0[word] & bits == 0)
    }

    fn take(&mut self, life: &Life) {
        Self::words(life).for_each(|(word, bits)| self.0[word] |= bits);
    }
}

/// Returns how many places the values take.
fn spill(mut values: Vec<(Value, Life)>, locations: &mut [Location]) -> u32 {
    values.sort_by_key(|(_, life)| life.start);
    let mut places = BinaryHeap::new();
    for (value, life) in values {
        let place = match places.peek() {
            Some(&Reverse((end, place))) if end < life.start => places.pop().map(|_| place),
            _ => None,
        };
        let place = place.unwrap_or(places.len() as u32);
        places.push(Reverse((life.end, place)));
        locations[value.index()] = Location::Spilled(place);
    }
    places.len() as u32
}
