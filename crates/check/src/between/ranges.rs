//! A value for each byte of an allocation, kept as runs.

use std::collections::BTreeMap;
use std::ops::Range;

/// Each value holds from its offset up to the next. Bytes before the first have the default.
#[derive(Default)]
pub struct RangeMap<T>(BTreeMap<u32, T>);

impl<T: Clone + Default + PartialEq> RangeMap<T> {
    pub fn update(&mut self, range: Range<u32>, mut change: impl FnMut(&mut T)) {
        for edge in [range.start, range.end] {
            if !self.0.contains_key(&edge) {
                let before = self.0.range(..edge).next_back().map(|(_, value)| value.clone());
                self.0.insert(edge, before.unwrap_or_default());
            }
        }
        let (mut previous, mut repeats) = (None, Vec::new());
        for (&start, value) in self.0.range_mut(range) {
            change(value);
            if previous.replace(&*value) == Some(value) {
                repeats.push(start);
            }
        }
        for start in repeats {
            self.0.remove(&start);
        }
    }

    /// The values that these bytes have been given.
    pub fn values(&self, range: Range<u32>) -> impl Iterator<Item = &T> {
        let first = self.0.range(..=range.start).next_back().map_or(range.start, |(at, _)| *at);
        self.0.range(first..range.end).map(|(_, value)| value)
    }

    /// It is false where a byte has never been given a value.
    pub fn all(&self, range: Range<u32>, holds: impl Fn(&T) -> bool) -> bool {
        self.0.range(..=range.start).next().is_some() && self.values(range).all(holds)
    }
}
