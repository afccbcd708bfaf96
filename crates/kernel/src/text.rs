//! The printable forms of a function and of a kernel.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use crate::*;

/// Values are numbered in the order of their definitions, so that the text shows only the code and
/// not how it came about.
impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let numbers: FxHashMap<_, _> =
            self.blocks.iter().flat_map(Block::definitions).zip(0u32..).collect();
        self.write(f, |value| numbers.get(&value).map_or("%?".to_owned(), |n| format!("%{n}")))
    }
}

/// A value is shown with its register: `v` if it varies between lanes, and `u` if it is uniform.
impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.geometry)?;
        self.function.write(f, |value| {
            let Some(Register { uniform, number }) = self.registers[value.index()] else {
                return "_".to_owned();
            };
            let ty = ["b", "", "d"][self.function.values.type_of(value) as usize];
            format!("%{}:{}{ty}{number}", value.0, if uniform { 'u' } else { 'v' })
        })
    }
}

impl Function {
    /// `name` spells a computed value.
    fn write(&self, f: &mut Formatter<'_>, name: impl Fn(Value) -> String) -> fmt::Result {
        let one = |&value: &Value| match self.values.source(value) {
            Source::Constant(bits) => format!("{bits:#x}"),
            Source::Undefined => "undefined".to_owned(),
            Source::Computed => name(value),
        };
        let list = |values: &[Value]| values.iter().map(one).collect::<Vec<_>>().join(", ");
        let edge = |edge: &Edge| format!("block{}({})", edge.target.0, list(&edge.args));
        for (index, block) in self.blocks.iter().enumerate() {
            writeln!(f, "block{index}({}):", list(&block.params))?;
            for i in &block.instructions {
                let equals = if i.results.is_empty() { "" } else { " = " };
                let (results, args) = (list(&i.results), list(&i.args));
                let line = format!("    {results}{equals}{} {args}", self.mnemonic(i.kind));
                writeln!(f, "{}", line.trim_end())?;
            }
            match &block.terminator {
                Terminator::Return => writeln!(f, "    return")?,
                Terminator::Jump(to) => writeln!(f, "    jump {}", edge(to))?,
                Terminator::Branch { condition, edges: [yes, no] } => {
                    writeln!(f, "    branch {} {} {}", one(condition), edge(yes), edge(no))?;
                }
            }
        }
        Ok(())
    }

    fn mnemonic(&self, kind: Kind) -> String {
        let path =
            |site| self.site(site).access().and_then(Access::memory).map_or("texel", |it| &it.path);
        match kind {
            Kind::Op(op) => format!("{op:?}"),
            Kind::Builtin(builtin) => format!("{builtin:?}"),
            Kind::Forget(variable) => format!("Forget `{}`", self.variable(variable).name),
            Kind::Recall(site) => format!("Recall `{}`", path(site)),
            Kind::Site(site) => match &self.site(site).action {
                Action::Access(access) => {
                    format!("{:?} {:?} `{}`", access.kind, access.class, path(site))
                }
                other => format!("{other:?}"),
            },
            other => format!("{other:?}"),
        }
    }
}
