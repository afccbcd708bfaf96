//! Operations across the lanes of a subgroup.

mod combine;

use combine::Combining;
use warpscope_kernel::{Scan, SiteId, SubgroupOp, Type};
use warpscope_lanes::{CHUNK, CHUNKS, Registers, Slot, Transfers, set_bits};

use crate::code::Operands;
use crate::execute::Executor;
use crate::taint::Taint;
use crate::{Mask, Undefined};

/// The active lanes of one subgroup, or of one cluster.
#[derive(Clone, Copy)]
struct Members {
    first: usize,
    /// Bit 0 is lane `first`.
    bits: u128,
}

impl Members {
    fn lanes(self) -> impl Iterator<Item = usize> {
        let Self { first, mut bits } = self;
        std::iter::from_fn(move || {
            let bit = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(first + bit)
        })
    }

    fn leader(self) -> usize {
        self.first + self.bits.trailing_zeros() as usize
    }
}

#[inline(always)]
fn groups_of(size: usize, lanes: Mask, batch_lanes: usize) -> impl Iterator<Item = Members> {
    let members = move |first| Members { first, bits: lanes.subgroup(first, size) };
    (0..batch_lanes).step_by(size).map(members).filter(|members| members.bits != 0)
}

impl Executor<'_, '_> {
    pub fn subgroup(&mut self, op: SubgroupOp, site: SiteId, operands: &Operands, lanes: &Mask) {
        self.thread.code.simd.within(
            #[inline(always)]
            || self.across_lanes(op, site, operands, lanes),
        );
    }

    #[inline(always)]
    fn across_lanes(&mut self, op: SubgroupOp, site: SiteId, operands: &Operands, lanes: &Mask) {
        let geometry = &self.thread.kernel.geometry;
        let size = match op {
            SubgroupOp::Combine { cluster, .. } if cluster.is_power_of_two() => {
                cluster.min(geometry.subgroup_size)
            }
            _ => geometry.subgroup_size,
        } as usize;
        let groups = || groups_of(size, *lanes, geometry.lanes_per_batch as usize);
        let (registers, args) = (&mut self.batch.registers, &operands.args);
        let given = args.first().map_or(Taint::NONE, |&a| self.batch.taints.of(a).within(*lanes));
        let mut taint = Taint::NONE;
        for (origin, undefined) in given.origins() {
            let reached = groups().flat_map(|members| spread(op, members, undefined));
            taint = taint.or(&Taint::whole(reached.collect(), origin));
        }
        for (position, result) in operands.results.iter().enumerate() {
            let Some(result) = *result else { continue };
            match op {
                SubgroupOp::Elect => registers.set_mask(result, leaders(lanes, size)),
                SubgroupOp::Ballot if size == CHUNK => {
                    let votes = registers.mask(args[0]) & *lanes;
                    let chunks = registers.words_mut(result).as_chunks_mut::<CHUNK>().0;
                    for (chunk, votes) in chunks.iter_mut().zip(votes.0) {
                        *chunk = [if position == 0 { votes } else { 0 }; CHUNK];
                    }
                }
                SubgroupOp::Ballot => {
                    let votes = registers.mask(args[0]) & *lanes;
                    for members in groups() {
                        let word = (votes.subgroup(members.first, size) >> (32 * position)) as u32;
                        broadcast(registers, result, members, size, word.into());
                    }
                }
                SubgroupOp::First => groups().for_each(|members| {
                    let value = registers.get(args[0], members.leader());
                    broadcast(registers, result, members, size, value);
                }),
                SubgroupOp::Shuffle
                    if !self.batch.taints.is_active()
                        && shuffle_words(
                            &self.thread.code.transfers,
                            registers,
                            [result, args[0], args[1]],
                            lanes,
                            size,
                        ) => {}
                SubgroupOp::Shuffle => {
                    let mut absent = Mask::NONE;
                    for lane in lanes.lanes() {
                        let wanted = registers.word(args[1], lane) as usize;
                        let mut from = (lane & !(size - 1)).wrapping_add(wanted);
                        if wanted >= size || !lanes.contains(from) {
                            absent.insert(lane);
                            from = lane;
                        } else {
                            taint.copy_lane(lane, &given, from);
                        }
                        registers.set(result, lane, registers.get(args[0], from));
                    }
                    let absent = Taint::whole(absent, Undefined::Unset(site));
                    taint = taint.or(&self.batch.taints.of_any(&args[1..], lanes)).or(&absent);
                }
                SubgroupOp::Combine { op, scan, .. } => {
                    let combining =
                        Combining { result, value: args[0], identity: args[1], scan, size };
                    combining.run(registers, groups(), op);
                }
            }
        }
        for (position, result) in operands.results.iter().enumerate() {
            let Some(result) = *result else { continue };
            self.batch.taints.clear(result);
            if taint.is_empty() {
                continue;
            }
            let first = |lane: usize| lane & !(size - 1);
            let own = match op {
                // Each vote is one bit of the result.
                SubgroupOp::Ballot => taint.clone().with_bits(Type::Word, |lane| {
                    (given.lanes().subgroup(first(lane), size) >> (32 * position)) as u64
                }),
                SubgroupOp::First => taint.clone().with_bits(result.ty(), |lane| {
                    let bits = lanes.subgroup(first(lane), size);
                    given.bits(Members { first: first(lane), bits }.leader())
                }),
                SubgroupOp::Combine { op, .. } if let Some(float) = op.float_result() => {
                    taint.where_not_finite(float, &self.batch.registers, result)
                }
                _ => taint.clone(),
            };
            self.taint(result, own);
        }
    }
}

/// The first active lane of each subgroup.
fn leaders(lanes: &Mask, size: usize) -> Mask {
    if size != CHUNK {
        return groups_of(size, *lanes, CHUNKS * CHUNK).map(Members::leader).collect();
    }
    Mask(lanes.0.map(|word| word & word.wrapping_neg()))
}

/// The fast path, for varying words. It fails if a lane asks for one that is not active.
#[inline(always)]
fn shuffle_words(
    transfers: &Transfers,
    registers: &mut Registers,
    slots: [Slot; 3],
    lanes: &Mask,
    size: usize,
) -> bool {
    let [result, value, position] = slots;
    if result.ty() != Type::Word || value.is_uniform() {
        return false;
    }
    // Mostly each chunk is whole, and all lanes ask for positions that exist.
    let is_plain = size <= CHUNK
        && lanes.0.iter().all(|&bits| bits == 0 || bits == !0)
        && registers.words(position).iter().fold(0, |any, wanted| any | wanted) < size as u32;
    for chunk in set_bits(if is_plain { 0 } else { lanes.chunks() }) {
        let (first, bits) = (chunk * CHUNK, lanes.0[chunk]);
        let wanted = &registers.words(position)[if position.is_uniform() { 0 } else { first }..];
        let wanted: [u32; CHUNK] = *wanted.first_chunk().expect("it is a chunk");
        let source =
            |lane: usize| (first + lane) & !(size - 1) | wanted[lane] as usize & (size - 1);
        let subgroup_chunks = &lanes.0[(first & !(size - 1)) / CHUNK..][..size.div_ceil(CHUNK)];
        let is_whole = subgroup_chunks.iter().all(|&bits| bits == !0)
            && wanted.iter().fold(0, |any, lane| any | lane) < size as u32;
        let is_absent = |lane: usize| wanted[lane] >= size as u32 || !lanes.contains(source(lane));
        if !is_whole && set_bits(bits).any(is_absent) {
            return false;
        }
        if size > CHUNK {
            let (results, values) = registers.split(result, value);
            for (lane, result) in results[first..][..CHUNK].iter_mut().enumerate() {
                *result = values.get(source(lane)).copied().unwrap_or(0);
            }
        }
    }
    if size <= CHUNK {
        transfers.shuffle(registers, slots, size, &(*lanes).into());
    }
    true
}

/// The members whose result depends on an undefined argument. A shuffle finds its own.
fn spread(op: SubgroupOp, members: Members, undefined: Mask) -> impl Iterator<Item = usize> {
    let first = members.lanes().find(|&lane| undefined.contains(lane));
    let from = first.and_then(|first| match op {
        SubgroupOp::Elect | SubgroupOp::Shuffle => None,
        SubgroupOp::First => (first == members.leader()).then_some(0),
        SubgroupOp::Combine { scan: Scan::Inclusive, .. } => Some(first),
        SubgroupOp::Combine { scan: Scan::Exclusive, .. } => Some(first + 1),
        SubgroupOp::Combine { .. } | SubgroupOp::Ballot => Some(0),
    });
    members.lanes().filter(move |&lane| from.is_some_and(|from| lane >= from))
}

#[inline(always)]
fn broadcast(registers: &mut Registers, result: Slot, members: Members, size: usize, bits: u64) {
    if result.ty() == Type::Word && size == CHUNK {
        // A length that is known needs no loop.
        registers.words_mut(result)[members.first..][..CHUNK].fill(bits as u32);
    } else if result.ty() == Type::Word {
        registers.words_mut(result)[members.first..][..size].fill(bits as u32);
    } else {
        members.lanes().for_each(|lane| registers.set(result, lane, bits));
    }
}
