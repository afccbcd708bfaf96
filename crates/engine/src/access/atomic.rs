//! Atomics, one lane after another.

use warpscope_kernel::{Atomic, Op, Target};

use super::Element;
use super::locate::{LaneAddresses, Region};
use crate::code::AccessPlan;
use crate::execute::Executor;
use crate::{AccessEvent, Mask, Order};

impl Executor<'_, '_> {
    #[inline(never)]
    pub(super) fn atomic(
        &mut self,
        plan: &AccessPlan,
        atomic: Atomic,
        element: Element<'_>,
        region: &Region<'_>,
        addresses: &LaneAddresses,
    ) {
        let registers = &self.batch.registers;
        self.thread.tell(|o| o.before_atomic(&addresses.event(plan, element, region, registers)));
        let reordered = self.reordered_lanes(&addresses.active.lanes);
        let mut run = Run {
            executor: self,
            plan,
            element,
            region,
            addresses,
            reordered: reordered.as_deref(),
        };
        let wrote = match atomic {
            Atomic::Load => run.lanes(|_, _, _| None),
            Atomic::Store | Atomic::Exchange => run.lanes(|_, new, _| Some(new)),
            Atomic::CompareExchange => {
                run.lanes(|old, new, expected| (old == expected).then_some(new))
            }
            Atomic::Update(Op::Add) if run.add_all() => addresses.active.lanes,
            // The common operation has an arm of its own, so that it is inlined.
            Atomic::Update(Op::Add) => {
                run.lanes(|old, n, _| Some((old as u32).wrapping_add(n as u32).into()))
            }
            Atomic::Update(op) => {
                let evaluate = op.evaluator();
                run.lanes(|old, operand, _| Some(evaluate(old, operand, 0)))
            }
        };
        let (identity, registers) = (&self.batch.identity, &self.batch.registers);
        self.thread.tell(|observer| {
            let event = addresses.event(plan, element, region, registers);
            let Some(reordered) = &reordered else {
                return observer.access(identity, &AccessEvent { wrote: &wrote, ..event });
            };
            for &lane in reordered {
                let lanes = &Mask::from_iter([lane]);
                observer
                    .access(identity, &AccessEvent { lanes, wrote: &(wrote & *lanes), ..event });
            }
        });
    }

    /// The lanes in the order that the schedule gives them, unless that is from the lowest.
    fn reordered_lanes(&mut self, lanes: &Mask) -> Option<Vec<usize>> {
        let watch = self.thread.watch.as_mut().filter(|watch| watch.order != Order::Forward)?;
        let mut lanes: Vec<_> = lanes.lanes().collect();
        match watch.order {
            Order::Shuffled(_) => watch.random.shuffle(&mut lanes),
            _ => lanes.reverse(),
        }
        Some(lanes)
    }
}

struct Run<'r, 'e, 'a> {
    executor: &'r mut Executor<'e, 'a>,
    plan: &'r AccessPlan,
    element: Element<'r>,
    region: &'r Region<'r>,
    addresses: &'r LaneAddresses<'r>,
    reordered: Option<&'r [usize]>,
}

impl Run<'_, '_, '_> {
    /// Whether another thread may be using the memory.
    fn is_contended(&self) -> bool {
        let thread = &self.executor.thread;
        self.region.shared.is_none() && thread.launch.threads > 1 && thread.watch.is_none()
    }

    /// Adds in bulk, if that gives what taking the lanes in order would. Returns whether it did.
    fn add_all(&mut self) -> bool {
        let (Self { plan, addresses, .. }, contended) = (&*self, self.is_contended());
        let (plan, addresses) = (*plan, *addresses);
        let (thread, registers) = (&mut *self.executor.thread, &mut self.executor.batch.registers);
        let (&[piece], &[addend]) = (self.element.pieces, plan.data()) else { return false };
        let (window, result) = (self.region.window(addresses, &piece), plan.value(0));
        if thread.watch.is_some() || window.aligned_bytes() != Some(4) {
            return false;
        }
        let add = |index, n: u32| {
            window.cell(index).update(contended, |old| Some(old.wrapping_add(n.into())))
        };
        let addends =
            addresses.active.lanes.lanes().map(|lane| (lane, registers.word(addend, lane)));
        match (addresses.index, result) {
            (None, _) => {
                let sum = match addend.is_uniform() {
                    true => registers.word(addend, 0).wrapping_mul(addresses.active.lanes.count()),
                    false => addends.fold(0, |sum, (_, n)| n.wrapping_add(sum)),
                };
                let mut old = add(0, sum) as u32;
                if let Some(result) = result {
                    for lane in addresses.active.lanes.lanes() {
                        registers.words_mut(result)[lane] = old;
                        old = old.wrapping_add(registers.word(addend, lane));
                    }
                }
            }
            (Some(_), Some(_)) => return false,
            (Some(&index), None)
                if contended
                    && let Some(sums) = thread
                        .sums
                        .iter_mut()
                        .find(|it| plan.target == Target::Variable(it.variable)) =>
            {
                let (start, indices) = (addresses.base + piece.offset, registers.words(index));
                addends.for_each(|(lane, n)| sums.add(start + indices[lane] * addresses.scale, n));
            }
            (Some(&index), None) if contended => {
                for (lane, n) in addends.filter(|&(_, n)| n != 0) {
                    add(registers.word(index, lane), n);
                }
            }
            (Some(&index), None) => {
                let (addends, indices) = (registers.words(addend), registers.words(index));
                thread.code.transfers.add(addends, &window, indices, addresses.active);
            }
        }
        true
    }

    /// `change` is given the old value and the operands. Returns the lanes that wrote.
    #[inline(always)]
    fn lanes(&mut self, change: impl Fn(u64, u64, u64) -> Option<u64>) -> Mask {
        let (Self { plan, addresses, .. }, contended) = (&*self, self.is_contended());
        let (plan, addresses) = (*plan, *addresses);
        let (registers, thread) = (&mut self.executor.batch.registers, &mut *self.executor.thread);
        let is_polled = !thread.kernel.facts.unpolled_writes[plan.site.index()];
        let Some(piece) = self.element.pieces.first() else { return Mask::NONE };
        let (window, result) = (self.region.window(addresses, piece), plan.value(0));
        let [first, second] = [0, 1].map(|position| plan.data().get(position).copied());

        let mut wrote = addresses.active.lanes;
        // Returns the address, and the values there before and after.
        let mut run = |lane: usize| {
            let [a, b] =
                [first, second].map(|slot| slot.map_or(0, |slot| registers.get(slot, lane)));
            let (address, cell) =
                (addresses.address(registers, lane), window.cell(addresses.index(registers, lane)));
            let old = cell.update(contended, |old| change(old, a, b));
            let new = change(old, a, b);
            if new.is_none() {
                wrote.remove(lane);
            }
            if let Some(result) = result {
                registers.set(result, lane, old);
            }
            (address, old, new.unwrap_or(old))
        };
        let Some(watch) = &mut thread.watch else {
            addresses.active.lanes.lanes().for_each(|lane| _ = run(lane));
            return wrote;
        };
        let watched = |lane| {
            let (address, old, new) = run(lane);
            if is_polled {
                watch.note_write(self.region.location(address + piece.offset), old, new);
            }
        };
        match self.reordered {
            Some(lanes) => lanes.iter().copied().for_each(watched),
            None => addresses.active.lanes.lanes().for_each(watched),
        }
        wrote
    }
}
