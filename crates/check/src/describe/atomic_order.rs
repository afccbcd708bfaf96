//! Findings of kind `order-dependent`, for atomics that do not commute.

use warpscope_findings::{Difference, Finding, Kind, Severity, Site};
use warpscope_kernel::{AccessKind, Atomic, Op, SiteId};

use super::{Describer, finding, in_dispatch};
use crate::dispatch::atomic_order::Reversal;

impl Describer<'_> {
    /// One finding for each pair of instructions. `sample` is how many workgroups ran, unless all.
    pub fn atomic_orders(
        &self,
        mut reversals: Vec<(Reversal, &Difference)>,
        sample: Option<usize>,
    ) -> Vec<Finding> {
        let words = |one: &Reversal| one.sites.map(|site| self.kernel.function.site(site).word);
        reversals.sort_by_key(|(one, _)| (words(one), !one.crosses_workgroups()));
        reversals.dedup_by_key(|(one, _)| words(one));
        let part =
            sample.map_or(String::new(), |count| format!(", after {count} of the workgroups"));
        let describe = |(reversal, difference): (Reversal, &Difference)| {
            let Difference { element, values: [first, second], .. } = difference;
            let note =
                format!("`{element}` is {first} in one legal order and {second} in another{part}");
            Finding { difference: Some(difference.clone()), ..self.atomic_order(&reversal, &note) }
        };
        reversals.into_iter().map(describe).collect()
    }

    fn resets(&self, site: SiteId) -> bool {
        use Atomic::{Exchange, Store, Update};
        matches!(
            self.access(site).kind,
            AccessKind::Atomic(Store | Exchange | Update(Op::And | Op::UMin))
        )
    }

    fn atomic_order(&self, reversal: &Reversal, note: &str) -> Finding {
        let [first, second] = reversal.sites;
        let is_reset = self.resets(first);
        let is_overwritten = matches!(
            self.access(second).kind,
            AccessKind::Atomic(Atomic::Store | Atomic::Exchange)
        );
        let (done, does) = if is_reset { ("reset", "resets") } else { ("read", "reads") };
        let (others_do, other_does) =
            if is_overwritten { ("write", "writes") } else { ("update", "updates") };
        let site = |side: usize, verb| {
            let (site, (group, local_index)) = (reversal.sites[side], reversal.invocations[side]);
            let by = self.run.invocation(group, local_index);
            let access = self.access_at(site, reversal.allocation, reversal.address);
            let label = format!("{} {verb} {}", in_dispatch(self.run, by), access.element.name);
            Site { invocation: Some(by), access: Some(access), ..self.site(site, label, side == 0) }
        };
        let barrier = self.barrier_for(self.rule(first).domain);
        let one_update = "if the store follows from the load, make the two one atomic update";
        let help = match (reversal.crosses_workgroups(), is_reset, is_overwritten) {
            (true, true, _) => "no barrier can order two workgroups, so reset it before this \
                 dispatch, with a fill command or another dispatch"
                .into(),
            (true, false, false) => "no barrier can order two workgroups, so read it in a second \
                 dispatch, or use the value that the update itself returns"
                .into(),
            (true, false, true) => one_update.into(),
            (false, ..) => {
                let help =
                    format!("put {barrier} between them, where the whole workgroup reaches it");
                if is_overwritten { format!("{help}; or, {one_update}") } else { help }
            }
        };
        let message =
            format!("{} is {done} while other invocations {others_do} it", self.subject(first));
        Finding {
            sites: vec![site(0, does), site(1, other_does)],
            notes: vec![
                "atomics do not race, but nothing decides which of these comes first".into(),
                note.into(),
            ],
            help: Some(help),
            ..finding(Kind::OrderDependent, Severity::Warning, message)
        }
    }
}
