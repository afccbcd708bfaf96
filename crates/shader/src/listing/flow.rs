//! Functions, branches and loops. Blocks stay in the module's order, and a jump that does not fit
//! the nesting is a `goto`.

use ::spirv::Op;

use super::Writer;
use super::code::Code;
use crate::spirv::{Id, Instruction};

/// How far out a jump looks for the construct that it leaves.
const MOST_NESTING: usize = 64;

/// Something whose closing brace is still to come.
pub(super) enum Construct {
    Function,
    If { otherwise: Id, merge: Id },
    Loop { header: Id, continuing: Id, merge: Id },
    Switch { cases: Vec<(Id, String)>, merge: Id },
}

impl Construct {
    fn merge(&self) -> Option<Id> {
        match *self {
            Self::Function => None,
            Self::If { merge, .. } | Self::Loop { merge, .. } | Self::Switch { merge, .. } => {
                Some(merge)
            }
        }
    }
}

impl Writer<'_> {
    /// Returns whether the instruction, which is at this position, is control flow.
    pub(super) fn control_flow(&mut self, instruction: &Instruction, at: usize) -> bool {
        let all = &self.module.instructions;
        let label_after = || all[at..].iter().find(|it| it.op == Op::Label)?.operands.first();
        let merge = all[at.saturating_sub(1)];
        let merge = merge.operands.first().copied().filter(|_| merge.op == Op::SelectionMerge);
        let line = match (instruction.op, instruction.operands) {
            (Op::Function, &[_, id, ..]) => {
                let parameters =
                    all[at + 1..].iter().take_while(|it| it.op == Op::FunctionParameter);
                let names =
                    parameters.filter_map(|it| Some(self.name(*it.operands.get(1)?).into()));
                let entry = self.module.entry_points.iter().find(|entry| entry.function == id);
                let name = entry.filter(|_| self.module.name(id).is_none());
                let name = name.map_or_else(|| self.name(id), |entry| entry.name.clone());
                self.line(Code::call(format!("fn {name}"), names.collect()) + " {");
                self.open.push(Construct::Function);
                None
            }
            (Op::FunctionEnd, _) => {
                while self.open.pop().is_some() {
                    self.line("}".into());
                }
                None
            }
            (Op::Label, &[label]) => {
                self.start_block(label, &all[at + 1..]);
                None
            }
            (Op::Branch, &[target]) => self.jump(target, label_after().copied()).map(Code::from),
            (Op::BranchConditional, &[condition, yes, no, ..]) => {
                let condition = self.value(condition).marked(instruction.word);
                self.branch(condition, [yes, no], merge, label_after().copied())
            }
            (Op::Switch, &[selector, default, ref cases @ ..]) => {
                let selector = self.value(selector).marked(instruction.word);
                self.statement(Code::from("switch (") + selector + ") {");
                let cases =
                    cases.chunks_exact(2).map(|case| (case[1], format!("case {}:", case[0])));
                let cases = cases.chain([(default, "default:".to_owned())]).collect();
                self.open.push(Construct::Switch { cases, merge: merge.unwrap_or(0) });
                None
            }
            (Op::Return, _) => Some("return;".into()),
            (Op::ReturnValue, &[value]) => Some(Code::from("return ") + self.value(value) + ";"),
            (Op::Unreachable, _) => Some("unreachable;".into()),
            (Op::SelectionMerge | Op::LoopMerge, _) => None,
            _ => return false,
        };
        line.into_iter().for_each(|line| _ = self.statement(line.marked(instruction.word)));
        true
    }

    fn start_block(&mut self, label: Id, rest: &[Instruction]) {
        self.name_unused_reads();
        while self.open.pop_if(|open| open.merge() == Some(label)).is_some() {
            self.line("}".into());
        }
        if let Some(open) = self.open.pop() {
            let headings = match &open {
                Construct::If { otherwise, .. } if *otherwise == label => vec!["} else {"],
                Construct::Switch { cases, .. } => {
                    cases.iter().filter(|case| case.0 == label).map(|case| &*case.1).collect()
                }
                _ => Vec::new(),
            };
            headings.into_iter().for_each(|heading| _ = self.line(heading.into()));
            self.open.push(open);
        }
        if self.jumped_to.contains(&label) {
            let continues = matches!(self.open.last(), Some(Construct::Loop { continuing, .. }) if *continuing == label);
            self.line(if continues { "continuing:".into() } else { format!("%{label}:").into() });
        }
        let mut block = rest.iter().take_while(|it| it.op != Op::Label);
        if let Some(&[merge, continuing, ..]) =
            block.find(|it| it.op == Op::LoopMerge).map(|it| it.operands)
        {
            self.line("loop {".into());
            self.open.push(Construct::Loop { header: label, continuing, merge });
        }
    }

    /// `None` where control gets there anyway. `next` is the block that is written next.
    fn jump(&mut self, target: Id, next: Option<Id>) -> Option<String> {
        let jump =
            self.structured_jump(target, next).unwrap_or_else(|| Some(format!("goto %{target};")));
        self.jumped_to.extend(jump.as_ref().filter(|jump| *jump != "break;").map(|_| target));
        jump
    }

    /// As `jump`, unless that takes a `goto`.
    fn structured_jump(&self, target: Id, next: Option<Id>) -> Option<Option<String>> {
        let is_next = next == Some(target);
        for open in self.open.iter().rev().take(MOST_NESTING) {
            match *open {
                Construct::Loop { merge, .. } | Construct::Switch { merge, .. }
                    if merge == target =>
                {
                    return Some(Some("break;".to_owned()));
                }
                Construct::Loop { continuing, .. } if continuing == target && !is_next => {
                    return Some(Some("continue;".to_owned()));
                }
                Construct::Loop { header: end, .. } | Construct::If { merge: end, .. }
                    if end == target =>
                {
                    return Some(None);
                }
                _ => {}
            }
        }
        is_next.then_some(None)
    }

    fn branch(
        &mut self,
        condition: Code,
        [yes, no]: [Id; 2],
        merge: Option<Id>,
        next: Option<Id>,
    ) -> Option<Code> {
        let when = |holds: bool| match holds {
            true => Code::from("if (") + condition.clone() + ") ",
            false => Code::from("if (!") + condition.clone().enclosed() + ") ",
        };
        let (holds, otherwise) = if next == Some(yes) { (true, no) } else { (false, yes) };
        let opens_block = next.is_some_and(|next| [yes, no].contains(&next))
            && next != merge
            && self.structured_jump(otherwise, next).flatten().is_none();
        if let Some(merge) = merge.filter(|_| opens_block) {
            self.statement(when(holds) + "{");
            self.open.push(Construct::If { otherwise, merge });
            return None;
        }
        match (self.jump(yes, next), self.jump(no, next)) {
            (Some(first), Some(second)) => Some(when(true) + first + " else " + second),
            (Some(jump), None) => Some(when(true) + jump),
            (None, Some(jump)) => Some(when(false) + jump),
            (None, None) => Some(when(true) + "{}"),
        }
    }
}
