//! Findings of kind `image-layout`.

use warpscope_commands::{ImageLayout, Origin};
use warpscope_findings::{Finding, Kind, Severity, StepSite};
use warpscope_memory::BufferRange;

use super::commands::phrase;
use super::{finding, step_site};
use crate::between::{Discard, MemoryUse};

const KEEP_CONTENTS: &str = "give that transition the layout that the image is in as its old \
                             layout; one from `VK_IMAGE_LAYOUT_UNDEFINED` may lose the contents";

const STORE: &str = "give the attachment `VK_ATTACHMENT_STORE_OP_STORE`; after a pass with \
                     `VK_ATTACHMENT_STORE_OP_DONT_CARE` its contents are undefined";

/// What discarded the contents, how it did so, and the remedy.
fn cause(discard: &Discard) -> [&'static str; 3] {
    match discard.is_by_pass {
        true => ["a render pass", "ends a pass that does not store it", STORE],
        false => ["a transition", "changes its layout from `UNDEFINED`", KEEP_CONTENTS],
    }
}

/// Each layout comes with the step that expects it, or that left the image in it.
pub fn wrong_layout(
    image: &BufferRange,
    (expected, user): (ImageLayout, &Origin),
    (actual, since): (ImageLayout, &Origin),
) -> Finding {
    let name = image.name();
    let message = format!("`{name}` is expected in the layout `{expected}`, but is in `{actual}`");
    Finding {
        steps: vec![
            step_site(since, format!("leaves `{name}` in `{actual}`")),
            step_site(user, format!("expects it in `{expected}`")),
        ],
        help: Some(format!(
            "before {}, add a transition from `{actual}` to `{expected}`, or name `{actual}` there \
             if that layout allows the use",
            user.label
        )),
        ..finding(Kind::ImageLayout, Severity::Error, message)
    }
}

/// A command that is no dispatch reads a discarded result. A draw `may_avoid` those texels.
pub fn discarded(discard: &Discard, user: &Origin, read: &MemoryUse, may_avoid: bool) -> Finding {
    let (name, how) = (read.resource.name(), phrase(read.info.usage));
    let mut steps = steps_of(discard, name);
    steps.push(step_site(user, format!("reads it {how}")));
    let guess = "graphics shaders are not run, so it is a guess that the draw needs those texels";
    let [culprit, _, help] = cause(discard);
    let message = format!("`{name}` is read {how} after {culprit} discarded its contents");
    let severity = if may_avoid { Severity::Warning } else { Severity::Error };
    let is_guess = may_avoid || read.info.guessed_bytes.is_some();
    Finding {
        steps,
        notes: is_guess.then(|| guess.to_owned()).into_iter().collect(),
        help: Some(help.into()),
        ..finding(Kind::ImageLayout, severity, message)
    }
}

/// `unset` is the `uninitialized` finding for a shader's use of the value.
pub fn discarded_value(discard: &Discard, read: &MemoryUse, mut unset: Finding) -> Finding {
    let name = read.resource.name();
    let [culprit, _, help] = cause(discard);
    unset.sites[0].label = "this texel was discarded".into();
    Finding {
        kind: Kind::ImageLayout,
        message: format!("`{name}` is read after {culprit} discarded its contents"),
        steps: steps_of(discard, name),
        help: Some(help.into()),
        ..unset
    }
}

fn steps_of(discard: &Discard, name: &str) -> Vec<StepSite> {
    let write = discard.result.iter().map(|it| step_site(&it.origin, format!("writes `{name}`")));
    write.chain([step_site(&discard.by, cause(discard)[1].into())]).collect()
}
