//! Loads and stores that are not atomic.

use warpscope_kernel::{Class, Type};
use warpscope_lanes::{Active, Indices, Registers, Slot, Transfers, Window};

use super::Element;
use super::locate::{LaneAddresses, Region};
use crate::code::{AccessPlan, Piece};
use crate::execute::Executor;
use crate::thread::SchedulerHooks;
use crate::{AccessEvent, PendingStore};

/// The first four pieces, if they are adjacent words, and the window in which they move together.
#[inline(always)]
fn leading_quad<'a>(
    pieces: &[Piece],
    region: &Region<'a>,
    addresses: &LaneAddresses,
) -> Option<([Option<Slot>; 4], Window<'a>)> {
    let quad: &[Piece; 4] = pieces.first_chunk()?;
    let offset = quad[0].offset;
    if !(0..).zip(quad).all(|(i, piece)| (piece.offset, piece.bytes) == (offset + 4 * i, 4)) {
        return None;
    }
    let window = region.window(addresses, &Piece { offset, bytes: 16, slot: None });
    window.holds_quads().then(|| (quad.map(|piece| piece.slot), window))
}

impl Executor<'_, '_> {
    #[inline(always)]
    pub(super) fn load(
        &mut self,
        plan: &AccessPlan,
        element: Element<'_>,
        region: &Region<'_>,
        addresses: &LaneAddresses,
    ) {
        let registers = &mut self.batch.registers;
        let mut pieces = element.pieces;
        while let Some((piece, rest)) = pieces.split_first() {
            if let (Some(&index), true) = (addresses.index, addresses.alone)
                && let Some((quad, window)) = leading_quad(pieces, region, addresses)
            {
                let code = self.thread.code;
                let results = quad.map(|slot| slot.unwrap_or(code.scratch.unread));
                code.transfers.load_quads(registers, results, &window, index, addresses.active);
                pieces = &pieces[4..];
                continue;
            }
            pieces = rest;
            let Some(&result) = piece.slot.as_ref() else { continue };
            let window = region.window(addresses, piece);
            match addresses.index {
                None if addresses.alone => registers.fill(result, window.cell(0).get()),
                Some(&index) if result.ty() == Type::Word => {
                    let (values, lanes) = registers.split(result, index);
                    let indices = Indices { lanes, summary: &addresses.summary };
                    self.thread.code.transfers.load(values, &window, indices, addresses.active);
                }
                _ => addresses.active.lanes.lanes().for_each(|lane| {
                    registers.set(
                        result,
                        lane,
                        window.cell(addresses.index(registers, lane)).get(),
                    );
                }),
            }
        }
        if plan.class != Class::Private {
            let identity = &self.batch.identity;
            self.thread
                .tell(|o| o.access(identity, &addresses.event(plan, element, region, registers)));
        }
    }

    #[inline(always)]
    pub(super) fn store(
        &mut self,
        plan: &AccessPlan,
        element: Element<'_>,
        region: &Region<'_>,
        addresses: &LaneAddresses,
    ) {
        let registers = &self.batch.registers;
        let store =
            Store { element, region, addresses, registers, transfers: &self.thread.code.transfers };
        if let Some(watch) = &mut self.thread.watch
            && !self.thread.kernel.facts.waiting_loops.is_empty()
            && !self.thread.kernel.facts.unpolled_writes[plan.site.index()]
        {
            store.note_in(watch);
        }
        self.thread.tell(|observer| {
            let event = addresses.event(plan, element, region, registers);
            observer.access(&self.batch.identity, &AccessEvent { store: Some(&store), ..event });
        });
        store.write(addresses.active);
    }
}

struct Store<'a> {
    element: Element<'a>,
    region: &'a Region<'a>,
    addresses: &'a LaneAddresses<'a>,
    registers: &'a Registers,
    transfers: &'a Transfers,
}

impl Store<'_> {
    fn values(&self) -> impl Iterator<Item = (&Piece, Slot)> {
        self.element.pieces.iter().filter_map(|piece| Some((piece, piece.slot?)))
    }

    /// What memory holds where a lane is about to store a piece.
    fn old(&self, piece: &Piece, lane: usize) -> u64 {
        self.region
            .window(self.addresses, piece)
            .cell(self.addresses.index(self.registers, lane))
            .get()
    }

    #[inline(never)]
    fn note_in(&self, watch: &mut SchedulerHooks) {
        let address = |lane| self.addresses.address(self.registers, lane);
        let mut lanes = self.addresses.active.lanes.lanes().peekable();
        while let Some(lane) = lanes.next() {
            // Of neighbours that store to one address, the last wins.
            if lanes.peek().is_some_and(|&next| address(next) == address(lane)) {
                continue;
            }
            for (piece, value) in self.values() {
                let location = self.region.location(address(lane) + piece.offset);
                watch.note_write(location, self.old(piece, lane), self.registers.get(value, lane));
            }
        }
    }

    #[inline(always)]
    fn write(&self, active: &Active) {
        let Self { addresses, registers, .. } = *self;
        let mut pieces = self.element.pieces;
        while let Some((piece, rest)) = pieces.split_first() {
            if let Some(&index) = addresses.index
                && let Some(([Some(x), Some(y), Some(z), Some(w)], window)) =
                    leading_quad(pieces, self.region, addresses)
            {
                let parts = [x, y, z, w].map(|part| registers.words(part));
                self.transfers.store_quads(parts, &window, registers.words(index), active);
                pieces = &pieces[4..];
                continue;
            }
            pieces = rest;
            let Some(value) = piece.slot else { continue };
            let window = self.region.window(addresses, piece);
            match addresses.index {
                Some(&index) if value.ty() == Type::Word => {
                    let indices =
                        Indices { lanes: registers.words(index), summary: &addresses.summary };
                    self.transfers.store(registers.words(value), &window, indices, active);
                }
                _ => active.lanes.lanes().for_each(|lane| {
                    window.cell(addresses.index(registers, lane)).set(registers.get(value, lane));
                }),
            }
        }
    }
}

impl PendingStore for Store<'_> {
    fn matches_memory(&self, lane: usize) -> bool {
        self.values().all(|(piece, value)| self.old(piece, lane) == self.registers.get(value, lane))
    }

    fn lanes_agree(&self, a: usize, b: usize) -> bool {
        self.values().all(|(_, value)| self.registers.get(value, a) == self.registers.get(value, b))
    }
}
