//! What the findings of one dispatch share: its places, and the names of its variables.

use warpscope_findings::{AccessMode, Site};
use warpscope_kernel::{Access, AccessKind, Atomic, Kernel, SiteId, Target};
use warpscope_queue::DispatchRun;
use warpscope_shader::{Api, Dialect, Location};

use crate::dispatch::race::model::rules::Rules;

pub struct Describer<'a> {
    pub run: &'a DispatchRun<'a>,
    pub kernel: &'a Kernel,
    pub api: Api,
    pub rules: &'a Rules,
}

impl Describer<'_> {
    pub(super) fn dialect(&self) -> Dialect {
        self.run.dispatch.shader.dialect
    }

    pub(super) fn is_wgsl(&self) -> bool {
        self.dialect().follows_wgsl()
    }

    pub(super) fn access(&self, site: SiteId) -> &Access {
        self.kernel.function.site(site).access().expect("only accesses race or overrun")
    }

    pub(super) fn locate(&self, site: SiteId) -> Location {
        self.run.dispatch.shader.locate(self.kernel.function.site(site).word)
    }

    pub(super) fn site(&self, site: SiteId, label: String, primary: bool) -> Site {
        super::site_in(
            &self.run.dispatch.shader,
            self.kernel.function.site(site).word,
            label,
            primary,
        )
    }

    /// The variable's name, or failing that what kind of thing it is.
    pub(super) fn variable(&self, site: SiteId) -> String {
        match self.access(site).target {
            Target::Variable(id) => {
                let name = &self.kernel.function.variable(id).name;
                format!("`{}`", self.copied_array(site, name).as_ref().unwrap_or(name))
            }
            Target::Pointer | Target::Address => "memory behind a pointer".into(),
        }
    }

    /// The path of an access to memory, from the name that the source gives its variable.
    pub(super) fn path(&self, site: SiteId) -> String {
        let path = self.access(site).memory().map_or("", |shape| &shape.path);
        let (root, rest) = path.split_at(path.find(['[', '.']).unwrap_or(path.len()));
        self.copied_array(site, root).map_or_else(|| path.to_owned(), |name| name + rest)
    }

    /// The source's name for an array, if `variable` is the copy that a compiler made to index it.
    /// Of `K[1][i]`, only `K[1]` is copied.
    fn copied_array(&self, site: SiteId, variable: &str) -> Option<String> {
        if variable != "indexable" && !variable.starts_with('%') {
            return None;
        }
        let text = self.spelling(site)?;
        let is_literal = |at: usize| {
            text[at + 1..].trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(']')
        };
        let end = text.match_indices('[').map(|(at, _)| at).find(|&at| !is_literal(at))?;
        Some(text[..end].to_owned())
    }

    /// The access as the source spells it, if that is a short name of the element.
    pub(super) fn subject(&self, site: SiteId) -> String {
        let spelt = self.spelling(site).filter(|text| text.len() <= 48);
        spelt.map_or_else(|| self.variable(site), |text| format!("`{text}`"))
    }

    fn spelling(&self, site: SiteId) -> Option<String> {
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
            text.matches('[').count() == text.matches(']').count()
                && !text.contains(['\n', '=', ';'])
                && before_index.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
                && text.ends_with(|c: char| c == ']' || c == '_' || c.is_alphanumeric())
        };
        text.filter(is_element).filter(|_| self.access(site).memory().is_some()).map(str::to_owned)
    }

    pub(super) fn mode(&self, site: SiteId) -> AccessMode {
        match self.access(site).kind {
            AccessKind::Load => AccessMode::Read,
            AccessKind::Store => AccessMode::Write,
            AccessKind::Atomic(Atomic::Load) => AccessMode::AtomicRead,
            AccessKind::Atomic(Atomic::Store) => AccessMode::AtomicWrite,
            AccessKind::Atomic(_) => AccessMode::AtomicUpdate,
        }
    }
}
