//! Sites with no source, shown in the pseudocode that their findings carry.

use std::collections::BTreeMap;

use annotate_snippets::{AnnotationKind, Element, Snippet};
use warpscope_findings::{Site, listed};
use warpscope_shader::Excerpt;

use crate::text::note;

/// A snippet for each shader, the primary site's first, and then notes that explain them.
pub(crate) fn elements<'a>(sites: &[&'a Site]) -> Vec<Element<'a>> {
    let mut coded: Vec<_> =
        sites.iter().filter_map(|site| Some((*site, site.code.as_ref()?))).collect();
    coded.sort_by_key(|(site, _)| (!site.primary, &site.location.shader));
    let (mut snippets, mut notes) = (Vec::new(), Vec::new());
    while let Some(&(first, _)) = coded.first() {
        let shader = &first.location.shader;
        let own: Vec<_> = coded.extract_if(.., |it| it.0.location.shader == *shader).collect();
        snippets.push(snippet(shader, &own));
        let mut places: Vec<_> = own.iter().map(|(site, _)| place(site)).collect();
        places.dedup();
        let about =
            format!("`{shader}` has no source; this is its SPIR-V around {}", listed(places));
        for text in own.iter().flat_map(|(_, code)| code.legend.clone()).chain([about]) {
            notes.extend(Some(text).filter(|text| !notes.contains(text)));
        }
    }
    snippets.into_iter().chain(notes.into_iter().map(note)).collect()
}

fn place(site: &Site) -> String {
    match site.location.span {
        Some(_) => site.location.to_string(),
        None => site.location.instruction.clone(),
    }
}

/// The lines between the excerpts are left empty, and folded away.
fn snippet<'a>(shader: &str, sites: &[(&'a Site, &'a Excerpt)]) -> Element<'a> {
    let lines: BTreeMap<_, _> = sites.iter().flat_map(|it| it.1.lines.iter().cloned()).collect();
    let first = lines.keys().next().copied().unwrap_or(1);
    let (mut source, mut spans, mut next) = (String::new(), BTreeMap::new(), first);
    for (number, text) in lines {
        source += &"\n".repeat((number - next) as usize);
        spans.insert(number, source.len()..source.len() + text.len());
        source += &text;
        next = number;
    }
    let labels = sites.iter().filter_map(|(site, code)| {
        let start = spans.get(&code.line)?.start;
        let kind = if site.primary { AnnotationKind::Primary } else { AnnotationKind::Context };
        Some(kind.span(start + code.bytes.start..start + code.bytes.end).label(&site.label))
    });
    let shown = spans.values().map(|span| AnnotationKind::Visible.span(span.clone()));
    let snippet = Snippet::source(source).path(format!("{shader} (pseudocode)"));
    snippet.line_start(first as usize).annotations(labels.chain(shown)).into()
}
