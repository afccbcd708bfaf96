//! Linear forms over the integers, and the ranges of their values.

/// How many values a word has.
pub const WORDS: i128 = 1 << 32;
/// The least value of a word, read as unsigned and as signed.
pub const UNSIGNED: i128 = 0;
pub const SIGNED: i128 = -(1 << 31);

/// The integers from `least` to `most`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bounds {
    pub least: i128,
    pub most: i128,
}

impl Bounds {
    /// Wider than any form's, and still far from overflowing.
    pub const ALL: Self = Self::new(-(1 << 110), 1 << 110);
    pub const ZERO: Self = Self::new(0, 0);

    pub const fn new(least: i128, most: i128) -> Self {
        Self { least, most }
    }

    /// The values of a word whose least is [`UNSIGNED`] or [`SIGNED`].
    pub const fn of_word(least: i128) -> Self {
        Self::new(least, least + WORDS - 1)
    }

    pub fn is_empty(self) -> bool {
        self.least > self.most
    }

    pub fn contains(self, value: i128) -> bool {
        self.least <= value && value <= self.most
    }

    pub fn within(self, other: Self) -> Self {
        Self::new(self.least.max(other.least), self.most.min(other.most))
    }

    pub fn joined(self, other: Self) -> Self {
        Self::new(self.least.min(other.least), self.most.max(other.most))
    }

    pub fn moved(self, by: i128) -> Self {
        Self::new(self.least + by, self.most + by)
    }

    pub fn plus(self, other: Self) -> Self {
        Self::new(self.least + other.least, self.most + other.most)
    }

    pub fn minus(self, other: Self) -> Self {
        Self::new(self.least - other.most, self.most - other.least)
    }

    pub fn times(self, factor: i128) -> Self {
        let (a, b) = (self.least * factor, self.most * factor);
        if factor < 0 { Self::new(b, a) } else { Self::new(a, b) }
    }

    /// The integers whose product with `factor` lies in these bounds.
    pub fn divided(self, factor: i128) -> Self {
        let Self { least, most } = self.times(factor.signum());
        Self::new(-(-least).div_euclid(factor.abs()), most.div_euclid(factor.abs()))
    }
}

/// An integer that a form depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    /// By its place in the [table](super::symbols::Symbols).
    Numbered(u32),
    /// Within one access: the lap of whichever loop moves it by so many bytes.
    LapWithStride(u32),
}

/// Symbols with their factors, in the order of the symbols. No factor is zero.
pub type Terms = Vec<(Symbol, i128)>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    pub terms: Terms,
    pub constant: i128,
}

impl From<i128> for Linear {
    fn from(constant: i128) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl From<Symbol> for Linear {
    fn from(symbol: Symbol) -> Self {
        Self { terms: vec![(symbol, 1)], constant: 0 }
    }
}

impl Linear {
    /// The word that it stands for, if it is a constant.
    pub fn word(&self) -> Option<u32> {
        self.terms.is_empty().then_some(self.constant as u32)
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.terms.iter().map(|&(symbol, _)| symbol)
    }

    /// Adds `factor` times `other`.
    pub fn plus(mut self, factor: i128, other: &Self) -> Self {
        for &(symbol, more) in &other.terms {
            match self.terms.binary_search_by_key(&symbol, |term| term.0) {
                Ok(place) => self.terms[place].1 += factor * more,
                Err(place) => self.terms.insert(place, (symbol, factor * more)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self.moved(factor * other.constant)
    }

    pub fn times(&self, factor: i128) -> Self {
        Self::default().plus(factor, self)
    }

    pub fn moved(self, by: i128) -> Self {
        Self { constant: self.constant + by, ..self }
    }

    /// The form with the smallest numbers that stands for the same word.
    pub fn wrapped(mut self) -> Self {
        self.terms.iter_mut().for_each(|term| term.1 = (term.1 as i32).into());
        self.terms.retain(|term| term.1 != 0);
        Self { constant: (self.constant as i32).into(), ..self }
    }
}

pub fn factor_of(terms: &[(Symbol, i128)], symbol: Symbol) -> i128 {
    terms.iter().find(|term| term.0 == symbol).map_or(0, |term| term.1)
}

pub fn bounds_of<T: Copy>(terms: &[(T, i128)], of: impl Fn(T) -> Bounds) -> Bounds {
    terms.iter().fold(Bounds::ZERO, |sum, &(one, factor)| sum.plus(of(one).times(factor)))
}

/// The greatest common divisor of the factors, or 0 if there are none.
pub fn common_factor<T>(terms: &[(T, i128)]) -> i128 {
    terms.iter().fold(0, |mut a, term| {
        let mut b = term.1.abs();
        while b != 0 && a != 1 {
            (a, b) = (b, a % b);
        }
        a
    })
}
