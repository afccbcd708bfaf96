//! The initial contents of buffers and images, and the data of steps.

use std::path::Path;
use std::sync::Arc;

use warpscope_memory::{Addressable, Allocation, BufferRange};

use super::{Builder, Resource};
use crate::Number;
use crate::data::{Array, Meaning, Pattern};
use crate::error::{Context, Result, refuse, unknown};
use crate::inputs::PATTERNS;
use crate::syntax::{self, Buffer, Declared, Fill, Value};

const PAGE_BYTES: usize = 4096;

/// Past this, mapping every page would take seconds, and a shader may use few of them.
const MOST_MAPPED_AHEAD: u64 = 1 << 30;

pub(super) enum Contents<'a> {
    /// The user said nothing.
    Unset,
    Fill(&'a Fill),
    Bytes(Vec<u8>),
}

/// Refuses a table that says the same thing in two ways.
pub(super) fn at_most_one(keys: &[(&str, bool)]) -> Result<()> {
    let mut given = keys.iter().filter(|(_, given)| *given).map(|(key, _)| key);
    match (given.next(), given.next()) {
        (Some(one), Some(other)) => refuse!("give `{one}` or `{other}`, not both"),
        _ => Ok(()),
    }
}

pub(super) fn is_undefined(fill: &Fill) -> bool {
    matches!(fill, Fill::Named(name) if name == "undefined")
}

impl Builder<'_> {
    pub(super) fn load(&mut self, path: &Path, meaning: &Meaning) -> Result<Vec<u8>> {
        self.convert(Array::read(path)?, path, meaning)
    }

    /// The contents that a resource's keys give. `file` has been read already.
    pub(super) fn given_contents<'a>(
        &mut self,
        fill: Option<&'a Fill>,
        file: Option<(Array, &Path)>,
        values: Option<&Value>,
        data: Option<&[u8]>,
        meaning: &Meaning,
    ) -> Result<Contents<'a>> {
        Ok(match (fill, file, values, data) {
            (Some(fill), ..) => Contents::Fill(fill),
            (_, Some((array, path)), ..) => Contents::Bytes(self.convert(array, path, meaning)?),
            (_, _, Some(values), _) => {
                Contents::Bytes(meaning.bytes_of_values(&self.numbers(values)?)?)
            }
            (.., Some(data)) => Contents::Bytes(data.to_vec()),
            _ => Contents::Unset,
        })
    }

    fn convert(&mut self, array: Array, path: &Path, meaning: &Meaning) -> Result<Vec<u8>> {
        self.shapes.extend(array.shape.first_chunk::<2>());
        let (bytes, remark) = meaning.bytes_of(array).within(path.display())?;
        if let Some(remark) = remark {
            self.add_remark(format!("{} {remark}", path.display()));
        }
        Ok(bytes)
    }

    /// `bytes` start as zeros. Each name has its own random numbers.
    pub(super) fn fill(
        &self,
        fill: &Fill,
        meaning: &Meaning,
        name: &str,
        bytes: &mut [u8],
    ) -> Result<()> {
        let pattern = match fill {
            Fill::Number(Number::Integer(0)) => return Ok(()),
            Fill::Number(number) => Pattern::Repeat(std::slice::from_ref(number)),
            Fill::Numbers(numbers) => Pattern::Repeat(numbers),
            Fill::Named(pattern) => match pattern.as_str() {
                "zero" | "undefined" => return Ok(()),
                "iota" => Pattern::Iota,
                "random" => Pattern::Random { seed: self.seed_for(name) },
                other => return Err(unknown("pattern", other, PATTERNS)),
            },
        };
        meaning.generate(pattern, bytes)
    }

    /// A flag's resource goes by its binding, so that versions of one shader get the same data.
    fn seed_for(&self, name: &str) -> u64 {
        let is_from_flag = syntax::find(&self.recipe.document.buffers, name)
            .is_some_and(|buffer| buffer.place.line.is_none());
        let resource = self.survey.uses(name).first().map(|used| used.resource);
        let binding = resource
            .filter(|r| is_from_flag && r.count == Some(1))
            .and_then(|resource| Some(format!("{}.{}", resource.set, resource.binding?)));
        let key = binding.unwrap_or_else(|| name.to_owned());
        key.bytes().fold(self.recipe.inputs.data_seed, |seed, byte| {
            fastrand::Rng::with_seed(seed ^ u64::from(byte)).u64(..)
        })
    }

    pub(super) fn allocate(
        &self,
        name: &str,
        len: u64,
        contents: &Contents<'_>,
        meaning: &Meaning,
    ) -> Result<BufferRange> {
        let mut allocation = Allocation::zeroed(name, len)?;
        self.room.take(len)?;
        let bytes = allocation.bytes_mut();
        // The system maps zeroed pages on first use, which must not count as the run's time.
        if self.room.taken() <= MOST_MAPPED_AHEAD {
            bytes.iter_mut().step_by(PAGE_BYTES).for_each(|byte| *std::hint::black_box(byte) = 0);
        }
        match contents {
            Contents::Unset => {}
            Contents::Fill(fill) => self.fill(fill, meaning, name, bytes)?,
            Contents::Bytes(data) => bytes[..data.len()].copy_from_slice(data),
        }
        if matches!(contents, Contents::Fill(fill) if is_undefined(fill)) {
            allocation = allocation.undefined();
        }
        Ok(BufferRange::whole(Arc::new(allocation)))
    }

    /// All the numbers in a value, in order. The address of a buffer that is not made yet is 0.
    pub(super) fn numbers(&self, value: &Value) -> Result<Vec<Number>> {
        match value {
            Value::Number(number) => Ok(vec![*number]),
            Value::Text(text) => match text.strip_prefix('&') {
                Some(pointer) => Ok(vec![Number::Integer(self.address(pointer)?.into())]),
                None => Ok(vec![text.parse()?]),
            },
            Value::List(items) => {
                let lists = items.iter().map(|item| self.numbers(item));
                Ok(lists.collect::<Result<Vec<_>>>()?.concat())
            }
            Value::Table(_) => refuse!("expected numbers here, not a table"),
        }
    }

    /// Of `name` or `name+offset`.
    pub(super) fn address(&self, pointer: &str) -> Result<u64> {
        let (name, offset) = pointer.split_once('+').unwrap_or((pointer, "0"));
        let offset: u32 =
            offset.trim().parse().map_err(|_| format!("`{offset}` is not an offset"))?;
        let (name, buffers) = (self.unswapped(name.trim()), &self.recipe.document.buffers);
        let buffer = syntax::find(buffers, name);
        let buffer = buffer.ok_or_else(|| unknown("buffer", name, syntax::names(buffers)))?;
        if buffer.keys.address.is_none() && buffers.iter().any(|it| it.keys.address.is_some()) {
            refuse!("`{name}` needs an `address`, since other buffers state theirs");
        }
        Ok(self.addressed(buffer)?.map_or(0, |it| it.address.wrapping_add(offset.into())))
    }

    /// A buffer with its device address, once it has been made.
    pub(super) fn addressed(&self, buffer: &Declared<Buffer>) -> Result<Option<Addressable>> {
        let Some(Resource::Buffer { range, .. }) = self.resources.get(buffer.name.as_str()) else {
            return Ok(None);
        };
        let Some(text) = &buffer.keys.address else { return Ok(Some(range.clone().into())) };
        match text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
            Some(address) => Ok(Some(Addressable { address, range: range.clone() })),
            None => refuse!("`{text}` is not an address such as \"0x7f0012340000\""),
        }
    }
}
