//! Why a shader could not be compiled.

use std::fmt;

use crate::Span;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The shader or an option is wrong, or past a stated limit.
    BadInput,
    /// The shader may well be right, but needs something that warpscope lacks.
    Unsupported,
}

/// A failed compilation. It displays as `file:line:column: message`, then the line in question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    /// The shader's name.
    pub shader: String,
    pub span: Option<Span>,
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn bad(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::BadInput,
            shader: String::new(),
            span: None,
            message: message.into(),
        }
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Unsupported, ..Self::bad(message) }
    }

    pub(crate) fn at(self, span: impl Into<Option<Span>>) -> Self {
        Self { span: span.into(), ..self }
    }

    /// Adds advice to the message.
    pub(crate) fn and(self, advice: impl fmt::Display) -> Self {
        Self { message: format!("{}; {advice}", self.message), ..self }
    }

    pub(crate) fn in_shader(self, name: &str) -> Self {
        Self { shader: name.to_owned(), ..self }
    }

    pub fn is_unsupported(&self) -> bool {
        self.kind == ErrorKind::Unsupported
    }
}

impl From<crate::spirv::Malformed> for Error {
    fn from(fault: crate::spirv::Malformed) -> Self {
        let place = fault.word.map(|word| format!(", at word {word}")).unwrap_or_default();
        Self::bad(format!("malformed SPIR-V: {fault}{place}"))
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(span) = &self.span else {
            return write!(f, "{}: {}", self.shader, self.message);
        };
        write!(f, "{}:{}:{}: {}", span.file.path, span.line, span.column, self.message)?;
        write_excerpt(f, span)
    }
}

fn write_excerpt(f: &mut fmt::Formatter<'_>, span: &Span) -> fmt::Result {
    const LONGEST_LINE: usize = 200;
    let text = span.file.text.as_deref().unwrap_or_default();
    let line = text.lines().nth(span.line as usize - 1);
    let Some(line) = line.filter(|line| line.len() <= LONGEST_LINE) else { return Ok(()) };
    let before = line.chars().take(span.column as usize - 1);
    let indent: String = before.map(|c| if c == '\t' { c } else { ' ' }).collect();
    let marked = span.text().and_then(|text| text.lines().next()).unwrap_or(" ");
    let number = span.line.to_string();
    let gutter = " ".repeat(number.len());
    write!(f, "\n {number} | {line}\n {gutter} | {indent}{}", "^".repeat(marked.chars().count()))
}

/// The end of a message about an unknown name: the nearest known one, or else a list of them.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 12;
    let known: Vec<&str> = known.into_iter().filter(|known| !known.is_empty()).collect();
    if let Some(nearest) = nearest_name(name, known.iter().copied()) {
        return format!("; did you mean `{nearest}`?");
    }
    let listed: Vec<String> = known.iter().take(LISTED).map(|name| format!("`{name}`")).collect();
    match known.len() {
        0 => "; there are none".to_owned(),
        1..=LISTED => format!("; there is {}", listed.join(", ")),
        _ => format!("; there is {}, ...", listed.join(", ")),
    }
}

/// A message of serde's in a user's words. It quotes the wrong name first, then the right ones.
pub fn reworded(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let what = match message.split(" `").next() {
        Some("unknown field") => "key",
        Some("unknown variant") => "value",
        _ => return message.replace("missing field", "missing key"),
    };
    let name = quoted.next().unwrap_or_default();
    format!("there is no {what} `{name}`{}", suggestion(name, quoted))
}

/// The known name that `name` is most likely a slip for.
pub fn nearest_name<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing two names takes the square of their length.
    const LONGEST: usize = 256;
    if name.len() > LONGEST {
        return None;
    }
    let lower = name.to_lowercase();
    let allowed = name.len() / 3;
    known
        .into_iter()
        .filter(|known| *known != name && known.len().abs_diff(name.len()) <= allowed)
        .map(|known| (strsim::osa_distance(&lower, &known.to_lowercase()), known))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, known)| known)
}
