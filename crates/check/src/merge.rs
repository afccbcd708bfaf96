//! Reports a fault once, however many dispatches repeat it.

use rustc_hash::FxHashMap;
use warpscope_findings::{Finding, Kind, Site};

/// What makes two findings the same fault.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity {
    kind: Kind,
    /// Each site's shader and instruction, or its place in the source.
    sites: Vec<(String, String)>,
    /// For a finding between commands, the steps and the fix. For an operation, which can leave its
    /// domain in several ways, the fix.
    details: Vec<String>,
}

/// The sites at fault. After an overrun or a bad value, another site is only where the value went.
pub fn causes(finding: &Finding) -> &[Site] {
    match finding.kind {
        Kind::OutOfBounds | Kind::Uninitialized | Kind::UndefinedResult | Kind::Nan => {
            &finding.sites[..finding.sites.len().min(1)]
        }
        _ => &finding.sites,
    }
}

impl Identity {
    pub fn of(finding: &Finding) -> Self {
        Self::at(finding, &finding.sites)
    }

    /// The same for findings that differ only in where a bad value went.
    pub fn of_cause(finding: &Finding) -> Self {
        Self::at(finding, causes(finding))
    }

    fn at(finding: &Finding, sites: &[Site]) -> Self {
        let sites = sites.iter().map(|site| &site.location);
        let mut sites: Vec<_> = sites.map(|at| (at.shader.clone(), at.to_string())).collect();
        sites.sort();
        let mut details = Vec::new();
        let has_only_steps = finding.kind == Kind::Uninitialized && sites.is_empty();
        if has_only_steps
            || matches!(
                finding.kind,
                Kind::MissingBarrier
                    | Kind::HostRace
                    | Kind::ImageLayout
                    | Kind::Limit
                    | Kind::Timeout
            )
        {
            details.extend(finding.steps.iter().map(|at| format!("{} {:?}", at.step, at.place)));
            details.extend(finding.help.clone());
        } else if finding.kind == Kind::UndefinedResult {
            details.extend(finding.help.clone());
        }
        Self { kind: finding.kind, sites, details }
    }
}

/// Findings in the order in which they first came up.
#[derive(Clone, Default)]
pub struct Findings {
    list: Vec<Finding>,
    positions: FxHashMap<Identity, usize>,
}

impl Findings {
    /// A repeat adds to the count. It replaces the witness only if it is more severe.
    pub fn add(&mut self, finding: Finding) {
        let position = *self.positions.entry(Identity::of(&finding)).or_insert(self.list.len());
        let Some(known) = self.list.get_mut(position) else { return self.list.push(finding) };
        let count = known.count.saturating_add(finding.count);
        if finding.severity > known.severity {
            *known = finding;
        }
        known.count = count;
    }

    /// For a finding of another run of the same work, which must not count twice. It is added if it
    /// is new or more severe.
    pub fn add_unless_known(&mut self, finding: Finding) {
        let known = self.positions.get(&Identity::of(&finding)).map(|&at| &mut self.list[at]);
        match known {
            Some(known) if finding.severity > known.severity => *known = finding,
            Some(_) => {}
            None => self.add(finding),
        }
    }

    pub fn list(&self) -> &[Finding] {
        &self.list
    }
}

impl Extend<Finding> for Findings {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        findings.into_iter().for_each(|finding| self.add(finding));
    }
}
