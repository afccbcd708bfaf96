//! The accesses and barriers that never ran, and so were not checked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use warpscope_findings::NeverRan;
use warpscope_kernel::{AccessKind, Action, Class, Function, Kernel, Site, Target};
use warpscope_queue::DispatchRun;
use warpscope_shader::Location;

/// The file or shader, line, column and description. Inlined copies, entry points and
/// specialisations of one line share it. Without source the word offset stands for the line.
type PlaceKey = (String, u32, u32, String);

/// The SPIR-V instructions of the sites that ran, by the label and line of their step.
type ByStep = BTreeMap<(String, Option<u32>), BTreeSet<u32>>;

#[derive(Clone, Default)]
pub struct SiteCoverage {
    /// Kept only for a workload: a running program has no end of steps.
    pub by_step: Option<ByStep>,
    /// `None` once it has run.
    places: BTreeMap<PlaceKey, Option<Location>>,
    /// By the kernel's address, which the weak handle keeps from being reused: the sites that it
    /// has yet to reach. Repeats of a dispatch look only at those.
    pending: FxHashMap<usize, (Weak<Kernel>, Vec<usize>)>,
}

impl SiteCoverage {
    pub fn record(&mut self, run: &DispatchRun<'_>, reached: &[bool]) {
        let (shader, kernel) = (&run.dispatch.shader, run.program.kernel());
        let function = &kernel.function;
        if let Some(by_step) = &mut self.by_step {
            let step = (run.origin.label.clone(), run.origin.place.as_ref().map(|place| place.1));
            let ran = function.sites.iter().zip(reached).filter(|(_, ran)| **ran);
            by_step.entry(step).or_default().extend(ran.map(|(site, _)| site.word));
        }
        let address = Arc::as_ptr(kernel).addr();
        let is_new = !self.pending.contains_key(&address);
        if is_new {
            self.pending.retain(|_, (kernel, _)| kernel.strong_count() > 0);
        }
        let all = || (Arc::downgrade(kernel), (0..function.sites.len()).collect());
        self.pending.entry(address).or_insert_with(all).1.retain(|&index| {
            let (site, ran) = (&function.sites[index], reached.get(index) == Some(&true));
            if !ran && !is_new {
                return true;
            }
            let Some(what) = describe_site(function, site) else { return false };
            let location = shader.locate(site.word);
            let key = match &location.span {
                Some(span) => (span.file.path.clone(), span.line, span.column, what),
                None => (shader.name.clone(), site.word, 0, what),
            };
            self.places.entry(key).or_insert(Some(location)).take_if(|_| ran);
            !ran
        });
    }

    pub fn never_ran(&self) -> Vec<NeverRan> {
        let unreached = self.places.iter().filter_map(|((.., what), location)| {
            Some(NeverRan { location: location.clone()?, what: what.clone() })
        });
        unreached.collect()
    }
}

/// Such as ``store to `result` ``. `None` in private memory and in uniforms, where nothing can go
/// wrong between invocations.
pub fn describe_site(function: &Function, site: &Site) -> Option<String> {
    let access = match &site.action {
        Action::Barrier(barrier) if barrier.execution.is_some() => return Some("barrier".into()),
        Action::Barrier(_) => return Some("memory barrier".into()),
        Action::Access(access) if !matches!(access.class, Class::Private | Class::Uniform) => {
            access
        }
        _ => return None,
    };
    let (noun, preposition) = match access.kind {
        AccessKind::Load => ("load", "from"),
        AccessKind::Store => ("store", "to"),
        AccessKind::Atomic(_) => ("atomic", "on"),
    };
    Some(match access.target {
        Target::Variable(id) => format!("{noun} {preposition} `{}`", function.variable(id).name),
        Target::Pointer | Target::Address => format!("{noun} through a pointer"),
    })
}
