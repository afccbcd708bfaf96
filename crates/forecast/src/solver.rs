//! Decides whether a few linear inequalities have a solution in integers, by narrowing the bounds
//! of the variables and splitting them. Addresses are mostly numbers in a mixed radix, for which
//! that takes a few steps.

use super::linear::{Bounds, bounds_of, common_factor};

/// Narrowing can creep on for long, where a split ends the matter at once.
const MOST_ROUNDS: usize = 6;

#[derive(Default)]
pub struct System {
    /// Sums of variables, each with the bounds that it must keep.
    rows: Vec<(Vec<(usize, i128)>, Bounds)>,
    /// By variable.
    domains: Vec<Bounds>,
}

impl System {
    pub fn add_variable(&mut self, bounds: Bounds) -> usize {
        self.domains.push(bounds);
        self.domains.len() - 1
    }

    pub fn require(&mut self, mut terms: Vec<(usize, i128)>, bounds: Bounds) {
        let common = common_factor(&terms).max(1);
        terms.iter_mut().for_each(|term| term.1 /= common);
        self.rows.push((terms, bounds.divided(common)));
    }

    /// Whether some solution may have one of the `wanted` variables other than zero. It is false
    /// only if that is proven within the steps that are left.
    pub fn may_solve(&self, wanted: &[usize], steps_left: &mut u32) -> bool {
        let mut pending = vec![self.domains.clone()];
        while let Some(mut domains) = pending.pop() {
            let Some(left) = steps_left.checked_sub(1) else { return true };
            *steps_left = left;
            if !self.narrow(&mut domains) || wanted.iter().all(|&it| domains[it] == Bounds::ZERO) {
                continue;
            }
            let open = domains.iter().enumerate().filter(|(_, it)| it.least < it.most);
            let Some((variable, &domain)) = open.min_by_key(|(_, it)| it.most - it.least) else {
                return true;
            };
            let middle = if domain.contains(0) { 0 } else { domain.least.midpoint(domain.most) };
            let below = Bounds { most: middle - 1, ..domain };
            let above = Bounds { least: middle + 1, ..domain };
            for part in [below, above, Bounds::new(middle, middle)] {
                domains[variable] = part;
                pending.extend((!part.is_empty()).then(|| domains.clone()));
            }
        }
        false
    }

    /// Drops values that no solution has. False if there is none.
    fn narrow(&self, domains: &mut [Bounds]) -> bool {
        for _ in 0..MOST_ROUNDS {
            let mut has_changed = false;
            for (terms, allowed) in &self.rows {
                let sum = bounds_of(terms, |variable| domains[variable]);
                if sum.within(*allowed).is_empty() {
                    return false;
                }
                for &(variable, factor) in terms {
                    let own = domains[variable].times(factor);
                    let others = Bounds::new(sum.least - own.least, sum.most - own.most);
                    let room = own.within(allowed.minus(others));
                    if room != own {
                        (domains[variable], has_changed) = (room.divided(factor), true);
                        if domains[variable].is_empty() {
                            return false;
                        }
                    }
                }
            }
            if !has_changed {
                break;
            }
        }
        true
    }
}
