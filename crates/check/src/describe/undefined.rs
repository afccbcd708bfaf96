//! Findings of kind `uninitialized`.

use warpscope_engine::ValueUse;
use warpscope_findings::{Finding, Kind, Severity, Site};
use warpscope_kernel::{Class, SiteId};

use super::{Describer, counted, finding, in_dispatch, site_in};
use crate::dispatch::faults::{Counted, Faults, Source};

type UndefinedUse = Counted<(u32, ValueUse)>;

pub(super) fn effect(how: ValueUse) -> &'static str {
    match how {
        ValueUse::Branch => "decides a branch",
        ValueUse::Address => "decides an address",
        ValueUse::Atomic => "goes into an atomic",
        ValueUse::Result => "is stored as a result",
    }
}

impl Describer<'_> {
    /// A value from an overrun is part of that overrun's finding.
    pub fn undefined_values(&self, faults: &Faults) -> Vec<Finding> {
        let findings = faults.undefined.0.iter().filter_map(|(source, used)| match *source {
            Source::Unset(site) => Some(self.unset(site, used)),
            Source::Unnamed(_) => Some(self.unnamed(used)),
            Source::Overrun(_) => None,
        });
        findings.collect()
    }

    pub(super) fn use_site(&self, used: &UndefinedUse, primary: bool) -> Site {
        let (word, how) = used.witness;
        let by = self.run.invocation(used.by.0, used.by.1);
        let label = format!("in {}, the value {}", in_dispatch(self.run, by), effect(how));
        Site { invocation: Some(by), ..site_in(&self.run.dispatch.shader, word, label, primary) }
    }

    fn unset(&self, site: SiteId, used: &UndefinedUse) -> Finding {
        let effect = effect(used.witness.1);
        let Some(access) = self.kernel.function.site(site).access() else {
            let message = format!("a value taken from an inactive invocation {effect}");
            let source =
                self.site(site, "this names an invocation that is not active".into(), true);
            let help = match self.locate(site).instruction.starts_with("OpCooperativeMatrix") {
                true => {
                    "an operation on cooperative matrices needs a whole subgroup, with every invocation active"
                }
                false => "take values only from invocations that exist and run this operation too",
            };
            return self.uninitialized(Severity::Error, message, Some(source), used, help);
        };
        let subject = self.subject(site);
        // glslang passes an `out` argument through a variable of this name, and loads it at the call.
        if access.class == Class::Private && subject == "`param`" && self.is_at_call(site) {
            let message =
                format!("a function leaves an `out` argument unset, and the value {effect}");
            let source = self.site(site, "this call has not written it".into(), true);
            let help = "write the parameter on every path through the function, or make it `inout`";
            return self.uninitialized(Severity::Error, message, Some(source), used, help);
        }
        let help = match access.class {
            Class::Shared => {
                "write it first, with a barrier after: shared memory starts with whatever was there"
            }
            Class::Private => "give it a value on every path that leads here",
            _ => "fill it before this dispatch, or read only what has been written",
        };
        let message = format!("{subject} is read before it is written, and the value {effect}");
        let source = self.site(site, "nothing has written this yet".into(), true);
        self.uninitialized(Severity::Error, message, Some(source), used, help)
    }

    fn is_at_call(&self, site: SiteId) -> bool {
        let span = self.locate(site).span;
        let text = span.as_ref().and_then(|span| span.text());
        text.is_some_and(|text| text.contains('(') && !text.contains("param"))
    }

    fn unnamed(&self, used: &UndefinedUse) -> Finding {
        let how = used.witness.1;
        // Optimisers leave `OpUndef` in the parts of a result that the source never set.
        let severity = if how == ValueUse::Result { Severity::Warning } else { Severity::Error };
        let message = format!("an undefined value {}", effect(how));
        let help = "give it a value on every path, also in functions that end without `return`";
        self.uninitialized(severity, message, None, used, help)
    }

    fn uninitialized(
        &self,
        severity: Severity,
        message: String,
        source: Option<Site>,
        used: &UndefinedUse,
        help: &str,
    ) -> Finding {
        let used_here = self.use_site(used, source.is_none());
        Finding {
            count: used.count,
            sites: source.into_iter().chain([used_here]).collect(),
            notes: vec![format!(
                "{} in this dispatch",
                counted(used.count, "such use", "such uses")
            )],
            help: Some(help.into()),
            ..finding(Kind::Uninitialized, severity, message)
        }
    }
}
