//! What each symbol stands for, and the arithmetic that needs the symbols' bounds.

use rustc_hash::FxHashMap;

use super::linear::{Bounds, Linear, Symbol, WORDS, bounds_of, factor_of};

#[derive(Clone, PartialEq, Eq)]
pub enum Meaning {
    LocalIndex,
    /// One axis of the workgroup's ID.
    Workgroup,
    /// How often a loop has gone round since the invocation entered it.
    Lap,
    /// A quotient or a remainder by a constant. The form that ties them to the dividend is zero.
    Digit {
        tie: Linear,
        is_local: bool,
    },
    /// A value of which only the bounds are known.
    Unknown,
}

#[derive(Clone, Default)]
pub struct Symbols {
    all: Vec<(Meaning, Bounds)>,
    /// By dividend and divisor: the quotient and the remainder.
    divisions: FxHashMap<(Linear, i128), [Symbol; 2]>,
    /// Forms that are taken to keep within tighter bounds than their symbols give.
    assumed: Vec<(Linear, Bounds)>,
}

fn place(symbol: Symbol) -> usize {
    match symbol {
        Symbol::Numbered(number) => number as usize,
        Symbol::LapWithStride(_) => unreachable!("only an access's pattern has such a symbol"),
    }
}

impl Symbols {
    pub fn add(&mut self, meaning: Meaning, bounds: Bounds) -> Symbol {
        self.all.push((meaning, bounds));
        Symbol::Numbered(self.all.len() as u32 - 1)
    }

    /// A new symbol, or a constant if the bounds leave no choice.
    pub fn form(&mut self, meaning: Meaning, bounds: Bounds) -> Linear {
        match bounds.least == bounds.most {
            true => bounds.least.into(),
            false => self.add(meaning, bounds).into(),
        }
    }

    pub fn meaning(&self, symbol: Symbol) -> &Meaning {
        &self.all[place(symbol)].0
    }

    pub fn range(&self, symbol: Symbol) -> Bounds {
        self.all[place(symbol)].1
    }

    pub fn narrow(&mut self, symbol: Symbol, bounds: Bounds) {
        self.all[place(symbol)].1 = self.range(symbol).within(bounds);
    }

    pub fn bounds(&self, form: &Linear) -> Bounds {
        let mut sum = bounds_of(&form.terms, |symbol| self.range(symbol));
        for (known, bounds) in &self.assumed {
            for sign in [1, -1] {
                if known.terms.iter().map(|it| (it.0, sign * it.1)).eq(form.terms.iter().copied()) {
                    sum = sum.within(bounds.moved(-known.constant).times(sign));
                }
            }
        }
        sum.moved(form.constant)
    }

    /// A copy for only the invocations in which these forms keep within these bounds.
    pub fn assuming(&self, assumed: Vec<(Linear, Bounds)>) -> Self {
        Self { assumed, ..self.clone() }
    }

    /// A form's value for each local index, if nothing else decides it.
    pub fn by_invocation(&self, form: &Linear, invocations: usize) -> Option<Vec<i128>> {
        let mut sums = vec![form.constant; invocations];
        for &(symbol, factor) in &form.terms {
            let mut values: Vec<_> = (0..invocations as i128).collect();
            if *self.meaning(symbol) != Meaning::LocalIndex {
                let ((dividend, divisor), digits) =
                    self.divisions.iter().find(|it| it.1.contains(&symbol))?;
                let digit = if symbol == digits[0] { i128::div_euclid } else { i128::rem_euclid };
                values = self.by_invocation(dividend, invocations)?;
                values.iter_mut().for_each(|value| *value = digit(*value, *divisor));
            }
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
        }
        Some(sums)
    }

    /// Whether it depends on the local index alone.
    pub fn is_local(&self, form: &Linear) -> bool {
        form.symbols().all(|symbol| {
            matches!(
                self.meaning(symbol),
                Meaning::LocalIndex | Meaning::Digit { is_local: true, .. }
            )
        })
    }

    /// A word's form is right only up to a multiple of 2³². This is the form that equals the word,
    /// given that the word lies in `bounds`. `None` if it may wrap, so that no one form does.
    pub fn exact(&self, form: &Linear, bounds: Bounds) -> Option<Linear> {
        let wraps = self.bounds(form).minus(bounds).divided(WORDS);
        (wraps.least >= wraps.most).then(|| form.clone().moved(-wraps.least * WORDS))
    }

    /// The bounds of a word whose least value would be `least`.
    pub fn word_bounds(&self, form: &Linear, least: i128) -> Bounds {
        let all = Bounds::of_word(least);
        self.exact(form, all).map_or(all, |exact| self.bounds(&exact))
    }

    /// The quotient, rounded down, and the remainder. `divisor` is positive.
    pub fn divide(&mut self, form: &Linear, divisor: i128) -> [Linear; 2] {
        let (mut whole, terms): (Vec<_>, _) = form.terms.iter().partition(|it| it.1 % divisor == 0);
        whole.iter_mut().for_each(|term: &mut (Symbol, i128)| term.1 /= divisor);
        let whole = Linear { terms: whole, constant: form.constant.div_euclid(divisor) };
        let rest = Linear { terms, constant: form.constant.rem_euclid(divisor) };
        let Bounds { least, most } = self.bounds(&rest);
        let quotients = Bounds::new(least.div_euclid(divisor), most.div_euclid(divisor));
        if quotients.least == quotients.most {
            return [whole.moved(quotients.least), rest.moved(-quotients.least * divisor)];
        }
        let key = (rest, divisor);
        let known = self.divisions.get(&key).copied();
        let [quotient, remainder] = known.unwrap_or_else(|| self.add_digits(key, quotients));
        [whole.plus(1, &quotient.into()), remainder.into()]
    }

    fn add_digits(
        &mut self,
        (dividend, divisor): (Linear, i128),
        quotients: Bounds,
    ) -> [Symbol; 2] {
        let digits = [0, 1].map(|more| Symbol::Numbered(self.all.len() as u32 + more));
        let tie = dividend.clone().plus(-divisor, &digits[0].into()).plus(-1, &digits[1].into());
        let meaning = Meaning::Digit { tie, is_local: self.is_local(&dividend) };
        self.add(meaning.clone(), quotients);
        self.add(meaning, Bounds::new(0, divisor - 1));
        self.divisions.insert((dividend, divisor), digits);
        digits
    }

    /// Turns `x - n * (x / n)` into the remainder, whose bounds are much tighter, and a quotient
    /// and a remainder that are put together again into their dividend.
    pub fn simplified(&self, form: Linear) -> Linear {
        let shorter = |&(symbol, factor): &(Symbol, i128)| {
            let Meaning::Digit { tie, .. } = self.meaning(symbol) else { return None };
            let in_tie = factor_of(&tie.terms, symbol);
            let other = (factor % in_tie == 0).then(|| form.clone().plus(-factor / in_tie, tie))?;
            (other.terms.len() < form.terms.len()).then_some(other)
        };
        let found = form.terms.iter().filter(|_| form.terms.len() > 1).find_map(shorter);
        found.unwrap_or(form)
    }
}
