//! Tells by its name whether a structure's member only takes up room.

const WORDS: [&str; 7] = ["pad", "padding", "unused", "reserved", "dummy", "filler", "alignment"];

/// Such as `pad`, `_pad0`, `padB`, `color_padding` or `__`, but not `padLeft` or `paddle`.
pub(super) fn is_padding(name: &str) -> bool {
    let mut spaced = String::new();
    for (c, previous) in name.chars().zip(" ".chars().chain(name.chars())) {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
    }
    let mut words = spaced.split_whitespace().rev();
    match words.next() {
        Some("a" | "b" | "c" | "d") => words.next().is_some_and(|word| WORDS.contains(&word)),
        Some(last) => WORDS.contains(&last),
        // Tools that have lost a member's name call it `_1` and the like.
        None => !name.is_empty() && name.chars().all(|c| c == '_'),
    }
}

#[cfg(test)]
mod tests {
    use super::is_padding;

    #[test]
    fn only_plain_names_are_padding() {
        for name in ["pad", "_pad0", "padB", "pad_a", "m_Padding2", "PAD", "unused_1", "__"] {
            assert!(is_padding(name), "{name}");
        }
        for name in ["padLeft", "paddle", "pad_x", "a", "keypad", "unusedCount", "_1", ""] {
            assert!(!is_padding(name), "{name}");
        }
    }
}
