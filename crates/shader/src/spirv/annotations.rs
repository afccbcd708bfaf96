//! Names and decorations.

use ::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;

use super::{Id, Instruction, Module, Result};

/// An id, or a member of a struct type.
type Annotated = (Id, Option<u32>);

#[derive(Clone, Debug, Default)]
pub(super) struct Annotations<'a> {
    names: FxHashMap<Annotated, String>,
    decorations: FxHashMap<(Annotated, Decoration), &'a [u32]>,
    groups: FxHashMap<Annotated, Vec<Id>>,
}

/// A limit on the decoration groups of one id, which bounds the time of a lookup.
const MAX_GROUPS: usize = 64;

impl<'a> Annotations<'a> {
    /// Records the instruction if it is a name or a decoration.
    pub(super) fn read(&mut self, instruction: &Instruction<'a>) -> Result<()> {
        let whole = || instruction.operand(0).map(|id| (id, None));
        let member = || Ok((instruction.operand(0)?, Some(instruction.operand(1)?)));
        match instruction.op {
            Op::Name => self.name(whole()?, instruction.string(1).0),
            Op::MemberName => self.name(member()?, instruction.string(2).0),
            Op::Decorate | Op::DecorateId => self.decorate(whole()?, instruction, 1)?,
            Op::MemberDecorate => self.decorate(member()?, instruction, 2)?,
            Op::GroupDecorate => {
                for &target in instruction.rest(1) {
                    self.join((target, None), instruction)?;
                }
            }
            Op::GroupMemberDecorate => {
                for pair in instruction.rest(1).chunks_exact(2) {
                    self.join((pair[0], Some(pair[1])), instruction)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn name(&mut self, subject: Annotated, name: String) {
        if !name.is_empty() {
            self.names.insert(subject, name);
        }
    }

    fn decorate(&mut self, subject: Annotated, from: &Instruction<'a>, at: usize) -> Result<()> {
        if let Some(decoration) = Decoration::from_u32(from.operand(at)?) {
            self.decorations.insert((subject, decoration), from.rest(at + 1));
        }
        Ok(())
    }

    fn join(&mut self, subject: Annotated, instruction: &Instruction) -> Result<()> {
        let groups = self.groups.entry(subject).or_default();
        groups.push(instruction.operand(0)?);
        if groups.len() > MAX_GROUPS {
            return Err(instruction.malformed(format!("puts an id in over {MAX_GROUPS} groups")));
        }
        Ok(())
    }

    fn find(&self, subject: Annotated, decoration: Decoration) -> Option<&'a [u32]> {
        let groups = self.groups.get(&subject).into_iter().flatten().map(|&group| (group, None));
        let mut subjects = std::iter::once(subject).chain(groups);
        subjects.find_map(|subject| self.decorations.get(&(subject, decoration)).copied())
    }
}

impl Module<'_> {
    /// An id's name, unless it is absent or empty.
    pub fn name(&self, id: Id) -> Option<&str> {
        self.annotations.names.get(&(id, None)).map(String::as_str)
    }

    pub fn member_name(&self, ty: Id, member: u32) -> Option<&str> {
        self.annotations.names.get(&(ty, Some(member))).map(String::as_str)
    }

    pub fn has(&self, id: Id, decoration: Decoration) -> bool {
        self.annotations.find((id, None), decoration).is_some()
    }

    pub fn member_has(&self, ty: Id, member: u32, decoration: Decoration) -> bool {
        self.annotations.find((ty, Some(member)), decoration).is_some()
    }

    /// The first operand of a decoration.
    pub fn decoration(&self, id: Id, decoration: Decoration) -> Option<u32> {
        self.annotations.find((id, None), decoration)?.first().copied()
    }

    pub fn member_decoration(&self, ty: Id, member: u32, decoration: Decoration) -> Option<u32> {
        self.annotations.find((ty, Some(member)), decoration)?.first().copied()
    }
}
