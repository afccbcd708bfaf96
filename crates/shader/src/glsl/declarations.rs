//! What the tokens say about global declarations, which SPIR-V no longer does.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::lexer::{Token, list_items, pair_brackets};
use crate::{Reflection, ResourceKind};

/// The tokens of each `name` or `name = value` in every `layout(...)`.
pub(super) fn layout_qualifiers(tokens: &[Token]) -> Vec<Range<usize>> {
    let partners = pair_brackets(tokens);
    let lists = (1..tokens.len()).filter(|&at| tokens[at].is("(") && tokens[at - 1].is("layout"));
    lists.flat_map(|opening| list_items(tokens, &partners, opening)).collect()
}

/// One global declaration, without what its brackets hold.
#[derive(Default)]
struct GlobalDeclaration<'a> {
    words: Vec<&'a Token>,
    layout: Vec<&'a str>,
    is_block: bool,
}

impl GlobalDeclaration<'_> {
    fn has(&self, word: &str) -> bool {
        self.words.iter().any(|token| token.is(word))
    }

    fn is_resource(&self) -> bool {
        self.has("uniform") || self.has("buffer")
    }

    fn is_opaque(&self) -> bool {
        let is_opaque_type = |name: &str| {
            let kinds = ["sampler", "image", "texture"];
            let rest = kinds.iter().find_map(|kind| name.split_once(kind));
            rest.is_some_and(|(prefix, _)| ["", "i", "u", "i64", "u64", "f16"].contains(&prefix))
                || ["accelerationStructureEXT", "accelerationStructureNV", "tensorARM"]
                    .contains(&name)
        };
        // The last word is the variable's own name.
        self.words.iter().rev().skip(1).any(|token| is_opaque_type(token.text()))
    }
}

pub(super) struct Declarations<'a>(Vec<GlobalDeclaration<'a>>);

impl<'a> Declarations<'a> {
    pub fn new(tokens: &'a [Token]) -> Self {
        let partners = pair_brackets(tokens);
        let (mut all, mut current) = (Vec::new(), GlobalDeclaration::default());
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let previous = tokens.get(at.wrapping_sub(1)).map_or("", Token::text);
            match token.text() {
                ";" => all.push(std::mem::take(&mut current)),
                "(" if previous == "layout" => {
                    let items = list_items(tokens, &partners, at);
                    current.layout.extend(items.iter().map(|item| tokens[item.start].text()));
                }
                "{" if previous == ")" => current = GlobalDeclaration::default(),
                "{" => current.is_block |= previous != "=" && !current.has("struct"),
                _ if token.is_identifier() => current.words.push(token),
                _ => {}
            }
            at = partners[at].max(at) + 1;
        }
        Self(all)
    }

    /// Uniforms outside any block, and atomic counters, which only OpenGL has.
    pub fn has_loose_uniforms(&self) -> bool {
        self.0.iter().any(|declaration| {
            let is_default = declaration.words.last().is_some_and(|word| word.is("uniform"));
            declaration.has("uniform")
                && !is_default
                && !declaration.is_block
                && !declaration.is_opaque()
        })
    }

    pub fn lacks_bindings(&self) -> bool {
        self.0.iter().any(|declaration| {
            declaration.is_resource() && !declaration.layout.contains(&"binding")
        })
    }

    /// A global `out`, which only the graphics stages have.
    pub fn first_output(&self) -> Option<&'a Token> {
        self.0
            .iter()
            .flat_map(|declaration| &declaration.words)
            .find(|word| word.is("out"))
            .copied()
    }

    /// glslang numbers the resources that the source does not. Those numbers mean nothing.
    pub fn forget_invented_numbers(&self, reflection: &mut Reflection) {
        let declared_with = |qualifier: &str| -> FxHashSet<&str> {
            let declarations =
                self.0.iter().filter(|declaration| declaration.layout.contains(&qualifier));
            declarations
                .flat_map(|declaration| &declaration.words)
                .map(|word| word.text())
                .collect()
        };
        let (bound, located) = (declared_with("binding"), declared_with("location"));
        for resource in &mut reflection.resources {
            let block = resource.aliases.first().filter(|_| resource.kind.layout().is_some());
            if ![Some(&resource.name), block]
                .into_iter()
                .flatten()
                .any(|name| bound.contains(&**name))
            {
                resource.binding = None;
            }
            if let ResourceKind::LooseUniform { location, .. } = &mut resource.kind {
                *location = location.filter(|_| located.contains(&*resource.name));
            }
        }
    }
}
