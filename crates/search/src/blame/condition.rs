//! Names the condition that an assumption puts on one input.

use warpscope_job::Series;

use super::Judge;
use super::charge::Charge;
use crate::runner::TrialId;
use crate::values::with;
use crate::variable::{Assignment, VariableId, iota, number};

/// Conditions that go without saying.
pub const OBVIOUS: [&str; 2] = ["is at least 0", "is at least 1"];

impl<'s, 'a> Judge<'_, 's, 'a> {
    /// Such as `is at least 16`, where trials on both sides of it bear that out.
    pub(super) fn condition(
        &mut self,
        charge: &Charge<'s, 'a>,
        works: TrialId,
        id: VariableId,
    ) -> Option<String> {
        let (variable, values) =
            (&self.runner.subject.variables[id], self.runner.trials[works].values.clone());
        let failing = self.runner.trials[charge.witness].values[id].clone();
        match (&values[id], &failing) {
            _ if variable.is_many && variable.scalar.is_float() => return None,
            _ if variable.role.synchronises => {
                return (number(&values[id]) == Some(0.0)).then(|| "starts at zero".to_owned());
            }
            (Series::Iota { step: 1, modulus: None, .. }, _) if charge.collides => {
                let mut repeating = [iota(0, 1, None), iota(1, 0, Some(3))].into_iter();
                let always = !matches!(failing, Series::Iota { step: 1.., modulus: None, .. })
                    && repeating.all(|it| self.fails(charge, with(&values, id, it)) == Some(true));
                return always.then(|| "holds no value twice".to_owned());
            }
            _ if variable.is_many => return None,
            _ => {}
        }
        let (good, bad) = (number(&values[id])?, number(&failing)?);
        if good.fract() != 0.0 || bad.fract() != 0.0 {
            return None;
        }
        let landmarks = self.runner.subject.landmarks(&values);
        if variable.role.is_quorum {
            let counts = [landmarks.layer, landmarks.invocations / landmarks.workgroup];
            return counts
                .contains(&(good as u64))
                .then(|| "is the number of workgroups".to_owned());
        }
        let mut fails =
            |value: f64| self.fails(charge, with(&values, id, variable.constant(value)));
        // Whether each of these values fails or works, as it says.
        let mut agree = |expected: [(f64, bool); 4]| {
            expected.into_iter().all(|(value, is_bad)| value < 0.0 || fails(value) == Some(is_bad))
        };
        let is_power = |value: f64| value > 0.0 && value.log2().fract() == 0.0;
        if is_power(good)
            && !is_power(bad)
            && agree([(6.0, true), (4.0, false), (8.0, false), (12.0, true)])
        {
            return Some("is a power of two".to_owned());
        }
        if (good - bad) % 2.0 != 0.0
            && agree([
                (good + 1.0, true),
                (good + 2.0, false),
                (good + 3.0, true),
                (good + 4.0, false),
            ])
        {
            return Some(if good % 2.0 == 0.0 { "is even" } else { "is odd" }.to_owned());
        }
        let (mut good, mut bad) = (good, bad);
        while (good - bad).abs() > 1.0 {
            let middle = ((good + bad) / 2.0).floor();
            *(if fails(middle)? { &mut bad } else { &mut good }) = middle;
        }
        let (side, beyond) = match good > bad {
            true => ("least", [good + 1.0, good + 3.0, good * 2.0]),
            false => ("most", [good - 1.0, good - 3.0, (good / 2.0).ceil()]),
        };
        let holds = beyond.into_iter().all(|value| value < 1.0 || fails(value) == Some(false));
        let covers = good > 4.0 && landmarks.extent.contains(&(good as u64));
        holds.then(|| match side {
            "most" if good == 0.0 && !variable.scalar.is_signed() => "is 0".to_owned(),
            "least" if covers && variable.is_parameter() => {
                format!("is at least {good}, to match the dispatch")
            }
            _ => format!("is at {side} {good}"),
        })
    }

    /// `None` if these values could not be checked.
    fn fails(&mut self, charge: &Charge<'s, 'a>, values: Assignment) -> Option<bool> {
        let trial = self.tried(values, &charge.finding, self.runner.allowance)?;
        Some(!self.is_free(charge, trial))
    }
}
