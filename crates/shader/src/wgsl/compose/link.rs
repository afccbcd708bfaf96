//! Joins the declarations that an entry point needs, from all modules, into one.
//!
//! An import is followed only when its name is used, as in WESL and naga_oil. A declaration keeps
//! its name, which findings show, unless that would clash.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::module::SourceModule;
use super::{Composer, Conditions, error_at, references, supplied};
use crate::error::Result;
use crate::lexer::Token;
use crate::limits;
use crate::text::FileId;

/// The module in which Bevy and WESL's linkers put the host's values.
const HOST_MODULE: &str = "constants";

/// A declaration at the scope of one module, by its name there.
struct ModuleItem {
    module: Rc<SourceModule>,
    name: String,
    /// It is used, by an alias or a path, where a local variable has its name. So it is renamed.
    is_shadowed: bool,
}

enum Referent {
    /// An index into the linker's items.
    Item(usize),
    /// The name of a value from the host.
    Supplied(String),
}

struct ModuleLinker<'a, 'b> {
    composer: &'a mut Composer<'b>,
    conditions: &'a mut Conditions,
    modules: FxHashMap<FileId, Rc<SourceModule>>,
    /// In order of discovery, so the root's come first.
    items: Vec<ModuleItem>,
    indices: FxHashMap<(FileId, String), usize>,
    directives: Vec<Token>,
    tokens: Vec<Token>,
    /// The tokens that name an item: each one's index, and the item's.
    mentions: Vec<(usize, usize)>,
    /// Names that are used and that their module does not declare, such as those of built-ins.
    free_names: FxHashSet<String>,
}

pub(super) fn link(
    composer: &mut Composer,
    root: SourceModule,
    entry: Option<&str>,
    conditions: &mut Conditions,
) -> Result<Vec<Token>> {
    let root = Rc::new(root);
    let mut linker = ModuleLinker {
        composer,
        conditions,
        modules: FxHashMap::from_iter([(root.file, Rc::clone(&root))]),
        items: Vec::new(),
        indices: FxHashMap::default(),
        directives: Vec::new(),
        tokens: Vec::new(),
        mentions: Vec::new(),
        free_names: FxHashSet::default(),
    };
    for declaration in &root.declarations {
        let Some(name) = declaration.name.map(|at| root.tokens[at].text()) else { continue };
        // Callers may bind or set these even where the entry point does not use them.
        let is_interface = matches!(root.tokens[declaration.keyword].text(), "var" | "override");
        if is_interface || entry.is_none_or(|entry| entry == name) {
            linker.item(&root, name);
        }
    }
    let mut used = FxHashSet::from_iter([root.file]);
    linker.copy_nameless(&root)?;
    let mut next = 0;
    while let Some(ModuleItem { module, name, .. }) = linker.items.get(next) {
        let (module, name) = (Rc::clone(module), name.clone());
        if used.insert(module.file) {
            linker.copy_nameless(&module)?;
        }
        module.by_name[&name].iter().try_for_each(|&index| linker.copy(&module, index))?;
        next += 1;
    }
    Ok(linker.finish())
}

impl ModuleLinker<'_, '_> {
    fn item(&mut self, module: &Rc<SourceModule>, name: &str) -> usize {
        *self.indices.entry((module.file, name.to_owned())).or_insert_with(|| {
            let (module, name) = (Rc::clone(module), name.to_owned());
            self.items.push(ModuleItem { module, name, is_shadowed: false });
            self.items.len() - 1
        })
    }

    /// A module that is used at all brings its directives and assertions.
    fn copy_nameless(&mut self, module: &Rc<SourceModule>) -> Result<()> {
        for (index, declaration) in module.declarations.iter().enumerate() {
            if matches!(
                module.tokens[declaration.keyword].text(),
                "enable" | "requires" | "diagnostic"
            ) {
                self.directives.extend_from_slice(&module.tokens[declaration.tokens.clone()]);
            } else if declaration.name.is_none() {
                self.copy(module, index)?;
            }
        }
        Ok(())
    }

    fn copy(&mut self, module: &Rc<SourceModule>, declaration: usize) -> Result<()> {
        let tokens = &module.tokens[module.declarations[declaration].tokens.clone()];
        let mut copied = 0;
        references::for_each(tokens, |range, locals| {
            let written = &tokens[range.clone()];
            let origin = written[0].origin.through(written[written.len() - 1].origin);
            let mut mention = written[0].moved_to(origin);
            let path = written.iter().step_by(2).map(|token| token.text().to_owned()).collect();
            let Some(target) = self.resolve(module, path, &mention)? else {
                self.free_names.insert(mention.text().to_owned());
                return Ok(());
            };
            self.tokens.extend_from_slice(&tokens[copied..range.start]);
            copied = range.end;
            match target {
                Referent::Supplied(name) => mention = supplied::placeholder(&name, origin),
                Referent::Item(index) => {
                    let item = &mut self.items[index];
                    item.is_shadowed |= locals.contains(&item.name);
                    self.mentions.push((self.tokens.len(), index));
                }
            }
            self.tokens.push(mention);
            Result::Ok(())
        })?;
        self.tokens.extend_from_slice(&tokens[copied..]);
        match self.tokens.get(limits::TOKENS) {
            Some(token) => Err(error_at(&self.composer.files, token, limits::too_many_tokens())),
            None => Ok(()),
        }
    }

    /// What a name or path means in a module. `None` leaves a plain name to naga.
    fn resolve(
        &mut self,
        module: &Rc<SourceModule>,
        mut path: Vec<String>,
        mention: &Token,
    ) -> Result<Option<Referent>> {
        let (mut module, mut place) = (Rc::clone(module), mention.clone());
        // Each round follows one import: a module may pass on what it has imported itself.
        for round in 0..limits::NESTING {
            if path.len() == 1 && module.by_name.contains_key(&path[0]) {
                return Ok(Some(Referent::Item(self.item(&module, &path[0]))));
            }
            if let Some(import) = module.imports.get(&path[0]) {
                place = if path.len() == 1 { import.token.clone() } else { place };
                path.splice(..1, import.path.iter().cloned());
            }
            let name = path.pop().unwrap_or_default();
            if path.is_empty() && round == 0 {
                return Ok(None);
            }
            let files = &self.composer.files;
            if path.is_empty() {
                let message = format!("`{name}` is not declared in {}", files.path(module.file));
                return Err(error_at(files, &place, message));
            }
            let from = self.composer.path(module.file);
            module = match self.composer.project.module(&from, &path) {
                Some(file) => self.module(&file, &place)?,
                None if path == [HOST_MODULE] => return Ok(Some(Referent::Supplied(name))),
                None => {
                    let path = path.join("::");
                    let message = format!(
                        "cannot find the module `{path}` in this project; name its package's folder with -I"
                    );
                    return Err(error_at(files, &place, message));
                }
            };
            path = vec![name];
        }
        Err(error_at(&self.composer.files, mention, "the imports of this name form a cycle"))
    }

    fn module(&mut self, path: &std::path::Path, place: &Token) -> Result<Rc<SourceModule>> {
        let file = self.composer.open(path);
        let file = file.map_err(|error| error_at(&self.composer.files, place, error.message))?;
        if let Some(module) = self.modules.get(&file) {
            return Ok(Rc::clone(module));
        }
        let module = Rc::new(self.composer.module(file, self.conditions)?);
        Ok(Rc::clone(self.modules.entry(file).or_insert(module)))
    }

    fn finish(mut self) -> Vec<Token> {
        let mut taken = self.free_names;
        let written: FxHashSet<&str> = self.tokens.iter().map(Token::text).collect();
        let mut unique_name = |item: &ModuleItem| {
            if !item.is_shadowed && taken.insert(item.name.clone()) {
                return item.name.clone();
            }
            let mut numbered = (2..).map(|number| format!("{}_{number}", item.name));
            let is_new = |name: &String| !written.contains(&**name) && taken.insert(name.clone());
            numbered.find(is_new).unwrap_or_default()
        };
        let names: Vec<String> = self.items.iter().map(&mut unique_name).collect();
        for (at, item) in self.mentions {
            self.tokens[at] = Token::new(&names[item], self.tokens[at].origin);
        }
        self.directives.append(&mut self.tokens);
        self.directives
    }
}
