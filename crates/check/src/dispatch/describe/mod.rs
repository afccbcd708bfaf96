//! Puts a dispatch's faults into words.

mod atomic_order;
mod barrier;
mod bounds;
mod element;
mod guarantee;
mod race;
mod race_help;
mod undefined;

use warpscope_findings::Site;
use warpscope_kernel::{Access, AccessKind, Atomic, Kernel, SiteId, Target};
use warpscope_queue::DispatchRun;
use warpscope_shader::{Api, Dialect, Location};

use super::faults::Invocation;
use super::race::model::rules::Rules;

pub struct Describer<'a> {
    pub run: &'a DispatchRun<'a>,
    pub kernel: &'a Kernel,
    pub api: Api,
    pub rules: &'a Rules,
}

impl Describer<'_> {
    fn dialect(&self) -> Dialect {
        self.run.dispatch.shader.dialect
    }

    fn is_wgsl(&self) -> bool {
        self.dialect().follows_wgsl()
    }

    fn access(&self, site: SiteId) -> &Access {
        self.kernel.function.site(site).access().expect("only accesses race or overrun")
    }

    fn locate(&self, site: SiteId) -> Location {
        self.run.dispatch.shader.locate(self.kernel.function.site(site).word)
    }

    fn site(&self, site: SiteId, label: String, primary: bool) -> Site {
        Site { location: self.locate(site), label, primary }
    }

    /// The variable's name, or failing that what kind of thing it is.
    fn variable(&self, site: SiteId) -> String {
        match self.access(site).target {
            Target::Variable(id) => format!("`{}`", self.kernel.function.variable(id).name),
            Target::Pointer | Target::Address => "memory behind a pointer".into(),
        }
    }

    /// The access as the source spells it, if that is a short name of the element.
    fn subject(&self, site: SiteId) -> String {
        let location = self.locate(site);
        let text = location.span.as_ref().and_then(|span| span.text());
        // An atomic's span is the whole call, whose first argument is the element.
        let text = text.map(|text| match text.strip_prefix("atomic").and(text.split_once('(')) {
            Some((_, arguments)) => {
                arguments.split(',').next().unwrap_or(text).trim_matches(['&', ' ', ')'])
            }
            None => text,
        });
        let is_element = |text: &&str| {
            let before_index = text.split('[').next().unwrap_or_default();
            text.len() <= 48
                && text.matches('[').count() == text.matches(']').count()
                && !text.contains(['\n', '=', ';'])
                && before_index.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
                && text.ends_with(|c: char| c == ']' || c == '_' || c.is_alphanumeric())
        };
        let spelt = text.filter(is_element).filter(|_| self.access(site).memory().is_some());
        spelt.map_or_else(|| self.variable(site), |text| format!("`{text}`"))
    }

    /// Such as `invocation 31 (subgroup 0)`.
    fn in_workgroup(&self, local_index: u32) -> String {
        let subgroup = local_index / self.kernel.geometry.subgroup_size;
        format!("invocation {} (subgroup {subgroup})", self.local_id(local_index))
    }

    /// Such as `invocation 31 of workgroup (2, 0, 0)`.
    fn in_dispatch(&self, (group, local_index): Invocation) -> String {
        format!("invocation {} of {}", self.local_id(local_index), self.run.name_group(group))
    }

    fn local_id(&self, index: u32) -> String {
        match self.kernel.geometry.workgroup_size {
            [_, 1, 1] => index.to_string(),
            [x, _, 1] => format!("({}, {})", index % x, index / x),
            [x, y, _] => format!("({}, {}, {})", index % x, index / x % y, index / x / y),
        }
    }

    /// What an access does, as in `writes` and `written`.
    fn verb(&self, site: SiteId) -> (&'static str, &'static str) {
        match self.access(site).kind {
            AccessKind::Load => ("reads", "read"),
            AccessKind::Store => ("writes", "written"),
            AccessKind::Atomic(Atomic::Load) => ("atomically reads", "read atomically"),
            AccessKind::Atomic(Atomic::Store) => ("atomically writes", "written atomically"),
            AccessKind::Atomic(_) => ("atomically updates", "updated atomically"),
        }
    }
}

/// Such as `1 element` or `3 elements`.
fn counted(count: impl Into<u64>, one: &str, many: &str) -> String {
    let count = count.into();
    format!("{count} {}", if count == 1 { one } else { many })
}
