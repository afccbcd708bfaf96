//! Copying accesses: their addresses, loads that repeat or merge, and private arrays.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashSet;
use warpscope_kernel::flow::Loop;
use warpscope_kernel::{Access, AccessKind, Class, Function, Instruction, MemoryShape, Shape};
use warpscope_kernel::{Sampling, Storage, Target, VariableId};

use super::super::program::{File, Id, Ids, Unit};
use super::{Expander, Key};

/// No device has registers for a larger array.
const MOST_ARRAY_WORDS: u32 = 512;
/// The widest load.
const LOAD_BYTES: u32 = 16;

/// A scalar of a private array, by its offset.
pub(super) type Slot = (VariableId, u32);

/// The value of each scalar that has been stored, for the private arrays that are in registers.
pub(super) type Slots = Rc<BTreeMap<Slot, Id>>;

/// Counts of the writes so far. A load repeats an earlier one only within an epoch of its memory.
#[derive(Default)]
pub(super) struct Epochs {
    shared: u32,
    other: u32,
}

impl Epochs {
    fn of(&mut self, class: Class) -> &mut u32 {
        if class == Class::Shared { &mut self.shared } else { &mut self.other }
    }

    pub fn pass_barrier(&mut self) {
        self.shared += 1;
        self.other += 1;
    }
}

pub(super) fn private_words(function: &Function, variable: VariableId) -> u32 {
    match function.variable(variable).storage {
        Storage::Private { bytes } => bytes / 4,
        _ => 0,
    }
}

pub(super) fn too_large(function: &Function) -> FxHashSet<VariableId> {
    let all = (0..function.variables.len() as u32).map(VariableId);
    all.filter(|&variable| private_words(function, variable) > MOST_ARRAY_WORDS).collect()
}

/// The slots on which some of these states disagree.
pub(super) fn differing<'a>(mut states: impl Iterator<Item = &'a Slots>) -> BTreeSet<Slot> {
    let mut found = BTreeSet::new();
    let Some(first) = states.next() else { return found };
    for other in states.filter(|other| !Rc::ptr_eq(first, other)) {
        found.extend(first.keys().chain(other.keys()).filter(|it| first.get(it) != other.get(it)));
    }
    found
}

fn variable_of(access: &Access) -> Option<VariableId> {
    if let Target::Variable(variable) = access.target { Some(variable) } else { None }
}

impl Expander<'_> {
    pub(super) fn slot_in(&mut self, slots: &Slots, slot: Slot) -> Id {
        slots.get(&slot).copied().unwrap_or_else(|| self.constant(0))
    }

    pub(super) fn set_slot(&mut self, slot: Slot, id: Id) {
        Rc::make_mut(&mut self.slots).insert(slot, id);
    }

    pub(super) fn forget(&mut self, variable: VariableId) {
        Rc::make_mut(&mut self.slots).retain(|slot, _| slot.0 != variable);
    }

    fn array_in_registers(&self, access: &Access) -> Option<VariableId> {
        let is_array = |it: &VariableId| private_words(self.function, *it) > 0;
        variable_of(access).filter(|it| is_array(it) && !self.in_memory.contains(it))
    }

    fn slots_of(&self, array: VariableId) -> impl Iterator<Item = Slot> + use<> {
        (0..private_words(self.function, array)).map(move |word| (array, 4 * word))
    }

    /// Starts a new epoch for all that a loop may write, and gives the slots that it may.
    pub(super) fn note_writes(&mut self, around: Loop) -> Vec<Slot> {
        let blocks = &self.function.blocks[around.header..=around.latch];
        let mut arrays = BTreeSet::new();
        for (_, site) in
            blocks.iter().flat_map(|it| &it.instructions).filter_map(|it| self.function.site_of(it))
        {
            if let Some(access) = site.access().filter(|access| access.kind.may_write()) {
                match self.array_in_registers(access) {
                    Some(array) => drop(arrays.insert(array)),
                    None => *self.epochs.of(access.class) += 1,
                }
            } else if site.barrier().is_some() {
                self.epochs.pass_barrier();
            }
        }
        arrays.into_iter().flat_map(|array| self.slots_of(array)).collect()
    }

    pub(super) fn access(&mut self, access: &Access, instruction: &Instruction, args: Ids) -> Ids {
        let (place, data) = args.split_at(access.first_data());
        let (place, offset) = match &access.shape {
            Shape::Memory(shape) => self.address(access, shape, place),
            _ => (place.into(), 0),
        };
        if let Some((array, shape)) = self.array_in_registers(access).zip(access.memory()) {
            let slots = shape.parts.iter().map(|part| (array, offset.wrapping_add(part.offset)));
            return self.access_array(instruction, slots.collect(), place.first().copied(), data);
        }
        if access.kind != AccessKind::Load {
            *self.epochs.of(access.class) += 1;
            let results = self.new_results(instruction, File::Vector);
            let args: Ids = place.iter().chain(data).copied().collect();
            let copies = self.operand_copies(access, &place, data);
            self.push(Unit::Write(access.class), args, results.clone(), copies);
            return results;
        }
        match access.memory() {
            Some(shape) => self.load_parts(access, instruction, shape, place, offset),
            None => self.load_texel(access, instruction, place),
        }
    }

    /// The part of an address that is not constant, if there is one, and the constant offset.
    fn address(&mut self, access: &Access, shape: &MemoryShape, place: &[Id]) -> (Ids, u32) {
        let (mut terms, mut offset) = (Ids::new(), shape.offset);
        terms.extend(Some(place[0]).filter(|&id| self.program.value(id).bits.is_none()));
        for (index, &id) in shape.indices.iter().zip(&place[1..]) {
            let (base, constant) = self.split(id);
            offset = offset.wrapping_add(constant.wrapping_mul(index.stride));
            if self.program.value(base).bits.is_none() {
                terms.extend([base, self.constant(index.stride.into())]);
            }
        }
        let file = terms.iter().map(|&term| self.program.value(term).file).max();
        let Some(file) = file else { return (terms, offset) };
        let is_wide = variable_of(access).is_none()
            || access.class == Class::Buffer && self.habits.wide_addresses;
        // A narrow address is an offset, which serves for any variable.
        let key = Key::Address(variable_of(access).filter(|_| is_wide));
        let address = self.recall(key, &terms).unwrap_or_else(|| {
            let id = self.program.add_value(file.max(File::Scalar), if is_wide { 4 } else { 2 });
            self.push(Unit::Pure, terms.clone(), [id][..].into(), 0);
            self.remember(key, terms, [id][..].into());
            [id][..].into()
        });
        (address, offset)
    }

    /// An index that is not constant chooses among all of the array's registers.
    fn access_array(
        &mut self,
        load: &Instruction,
        slots: Vec<Slot>,
        index: Option<Id>,
        data: &[Id],
    ) -> Ids {
        let before = self.slots.clone();
        let (Some(index), Some(&(array, _))) = (index, slots.first()) else {
            slots.iter().zip(data).for_each(|(&slot, &id)| self.set_slot(slot, id));
            return slots.iter().map(|&slot| self.slot_in(&before, slot)).collect();
        };
        self.indexed.insert(array);
        let results = self.new_results(load, File::Vector);
        if private_words(self.function, array) > self.habits.indexed_words {
            return results;
        }
        let words: Vec<_> =
            self.slots_of(array).map(|slot| (slot, self.slot_in(&before, slot))).collect();
        if data.is_empty() {
            let args = words.iter().map(|&(_, id)| id).chain([index]).collect();
            self.push(Unit::Pure, args, results.clone(), 0);
        }
        for (&(slot, old), &new) in words.iter().zip(data.iter().cycle()) {
            let chosen = self.program.add_value(File::Vector, 2);
            self.push(Unit::Pure, [old, new, index][..].into(), [chosen][..].into(), 0);
            self.set_slot(slot, chosen);
        }
        results
    }

    /// The registers for operands that an access needs in a lane's own, but that are elsewhere.
    fn operand_copies(&self, access: &Access, place: &[Id], data: &[Id]) -> u8 {
        let coordinates = match &access.shape {
            Shape::Memory(_) => &[][..],
            Shape::Texel => &place[1..3],
            Shape::Sample(sampling) => &place[2..2 + sampling.dimension.axes()],
        };
        let elsewhere = |id: &&Id| self.program.value(**id).file != File::Vector;
        coordinates.iter().chain(data.iter().take(4)).filter(elsewhere).count() as u8
    }

    /// The words that name a texel or a sample. Constant levels and offsets are in the instruction.
    fn coordinates(&self, access: &Access, place: &[Id]) -> u8 {
        let count = |ids: &[Id], is_left_out: fn(Option<u64>) -> bool| {
            ids.iter().filter(|&&id| !is_left_out(self.program.value(id).bits)).count()
        };
        let words = match &access.shape {
            Shape::Sample(Sampling { dimension, arrayed, .. }) => {
                let after_position = &place[6..];
                dimension.axes() + usize::from(*arrayed) + count(after_position, |it| it.is_some())
            }
            _ => 1 + count(&place[2..], |bits| bits == Some(0)),
        };
        words as u8
    }

    fn is_fixed(&self, access: &Access) -> bool {
        variable_of(access).is_some_and(|variable| match self.function.variable(variable).storage {
            Storage::Resource(id) => self.shader.reflection.resources[id.0 as usize].read_only,
            Storage::Table(_) => true,
            _ => false,
        })
    }

    fn epoch(&mut self, access: &Access) -> u32 {
        let is_fixed = self.is_fixed(access);
        let epoch = self.epochs.of(access.class);
        *epoch += u32::from(access.coherence.is_some() && access.class != Class::Shared);
        if is_fixed { 0 } else { *epoch + 1 }
    }

    fn load_texel(&mut self, access: &Access, instruction: &Instruction, place: Ids) -> Ids {
        let component = if let Shape::Sample(it) = &access.shape { it.gather } else { None };
        let key =
            Key::Load(variable_of(access), component.map_or(4, u32::from), self.epoch(access));
        self.recall(key, &place).unwrap_or_else(|| {
            let results = self.new_results(instruction, File::Vector);
            let unit = Unit::Load { class: access.class, is_fixed: self.is_fixed(access) };
            if self.habits.packs_coordinates {
                let packed =
                    self.program.add_value(File::Vector, 2 * self.coordinates(access, &place));
                self.push(Unit::Pure, place.clone(), [packed][..].into(), 0);
                self.push(unit, [packed][..].into(), results.clone(), 0);
            } else {
                self.push(
                    unit,
                    place.clone(),
                    results.clone(),
                    self.operand_copies(access, &place, &[]),
                );
            }
            self.remember(key, place, results.clone());
            results
        })
    }

    fn load_parts(
        &mut self,
        access: &Access,
        instruction: &Instruction,
        shape: &MemoryShape,
        place: Ids,
        offset: u32,
    ) -> Ids {
        let (variable, epoch, is_fixed) =
            (variable_of(access), self.epoch(access), self.is_fixed(access));
        let varies = place.iter().any(|&id| self.program.value(id).file == File::Vector);
        let is_constant = is_fixed && matches!(access.class, Class::Uniform | Class::Private);
        let file = match access.class {
            _ if varies => File::Vector,
            _ if is_constant && place.is_empty() => self.habits.uniforms,
            Class::Private if !is_constant => File::Vector,
            Class::Shared => File::Vector,
            _ => self.habits.uniform_values,
        };
        let is_quick = is_fixed && file != File::Vector;
        let unit = if is_quick { Unit::Pure } else { Unit::Load { class: access.class, is_fixed } };
        let mut results = Ids::new();
        for (part, _) in shape.parts.iter().zip(&instruction.results) {
            let at = offset.wrapping_add(part.offset);
            if let Some(word) =
                self.table_word(variable, at).filter(|_| place.is_empty() && part.bytes == 4)
            {
                results.push(self.constant(word.into()));
                continue;
            }
            let key = Key::Load(variable, at, epoch);
            let id = self.recall(key, &place).map(|ids| ids[0]).unwrap_or_else(|| {
                let id = self.program.add_value(file, part.bytes.div_ceil(2) as u8);
                self.join_load(unit, Key::Load(variable, at / LOAD_BYTES, epoch), &place, id);
                self.remember(key, place.clone(), [id][..].into());
                id
            });
            results.push(id);
        }
        results
    }

    fn table_word(&self, variable: Option<VariableId>, offset: u32) -> Option<u32> {
        let Storage::Table(words) = &self.function.variable(variable?).storage else { return None };
        words.get(offset as usize / 4).copied()
    }

    /// Makes a value one more result of the load of its neighbours, or starts such a load.
    fn join_load(&mut self, unit: Unit, neighbours: Key, place: &Ids, id: Id) {
        let last = self.last_block();
        let next = (last, self.program.blocks[last].nodes.len());
        let load = self.wide_loads.entry((neighbours, place.clone())).or_insert(next);
        if load.0 != last || *load == next {
            *load = next;
            self.push(unit, place.clone(), [id][..].into(), 0);
        } else {
            self.program.blocks[last].nodes[load.1].results.push(id);
        }
    }
}
