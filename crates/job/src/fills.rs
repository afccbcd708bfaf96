//! Fills: made-up values for one member of a buffer or a uniform block, or for an image.

use std::fmt;
use std::str::FromStr;

use warpscope_memory::Format;
use warpscope_shader::{Layout, Scalar};

use crate::Number;
use crate::data::{encode_texel, layout};
use crate::error::{Error, Result, refuse, unknown};

const COMPONENTS: [&str; 4] = ["x", "y", "z", "w"];

/// `--fill PATH=SERIES`
#[derive(Clone, Debug, PartialEq)]
pub struct Fill {
    /// A resource's name, then members and elements: `draws[].mesh`, `header[2]`, `Args.planes[].w`.
    pub path: String,
    pub series: Series,
}

/// The values of a fill, in the order of the scalars that it reaches.
#[derive(Clone, Debug, PartialEq)]
pub enum Series {
    Constant(Number),
    /// `iota*STEP+START%MODULUS`
    Iota {
        step: i64,
        start: i64,
        modulus: Option<i64>,
    },
    /// `random(LOW,HIGH)`, which leaves out `HIGH`. With no range, floats lie in [0, 1) and
    /// integers anywhere.
    Random(Option<(f64, f64)>),
    /// `&NAME`: the device address of a buffer.
    Address(String),
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(number) => number.fmt(f),
            Self::Iota { step, start, modulus } => {
                let parts = [('*', *step, 1), ('+', *start, 0), ('%', modulus.unwrap_or(0), 0)];
                let mut written = parts.into_iter().filter(|(_, value, usual)| value != usual);
                f.write_str("iota")?;
                written.try_for_each(|(sign, value, _)| write!(f, "{sign}{value}"))
            }
            Self::Random(None) => f.write_str("random"),
            Self::Random(Some((low, high))) => write!(f, "random({low},{high})"),
            Self::Address(name) => write!(f, "&{name}"),
        }
    }
}

impl FromStr for Series {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(name) = text.strip_prefix('&') {
            return Ok(Self::Address(name.to_owned()));
        }
        let compact = text.replace(' ', "");
        let series = match (compact.strip_prefix("iota"), compact.strip_prefix("random")) {
            (Some(terms), _) => parse_iota(terms),
            (_, Some("")) => Some(Self::Random(None)),
            (_, Some(range)) => parse_range(range).map(|range| Self::Random(Some(range))),
            _ if compact == "zero" => Some(Self::Constant(Number::Integer(0))),
            _ => text.parse().ok().map(Self::Constant),
        };
        let forms = "a number, `iota`, `iota*4+1%64`, `random`, `random(-1,1)` or `&buffer`";
        series.ok_or_else(|| format!("`{text}` is not {forms}").into())
    }
}

fn parse_iota(terms: &str) -> Option<Series> {
    fn last_term(text: &str, sign: char) -> Option<(&str, Option<i64>)> {
        match text.split_once(sign) {
            Some((before, number)) => Some((before, Some(number.parse().ok()?))),
            None => Some((text, None)),
        }
    }
    let (terms, modulus) = last_term(terms, '%')?;
    let (terms, start) = last_term(terms, '+')?;
    let (terms, step) = last_term(terms, '*')?;
    let series = Series::Iota { step: step.unwrap_or(1), start: start.unwrap_or(0), modulus };
    (terms.is_empty() && modulus.is_none_or(|modulus| modulus > 0)).then_some(series)
}

fn parse_range(text: &str) -> Option<(f64, f64)> {
    let (low, high) = text.strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
    let (low, high): (f64, f64) = (low.parse().ok()?, high.parse().ok()?);
    (low < high && (high - low).is_finite()).then_some((low, high))
}

/// Gives a series' values one after another.
struct Values<'a> {
    series: &'a Series,
    position: i128,
    random: fastrand::Rng,
}

impl Values<'_> {
    fn next(&mut self, scalar: Scalar) -> Number {
        self.position += 1;
        match *self.series {
            Series::Constant(number) => number,
            Series::Iota { step, start, modulus } => {
                let value = i128::from(start) + i128::from(step) * (self.position - 1);
                Number::Integer(modulus.map_or(value, |modulus| value.rem_euclid(modulus.into())))
            }
            Series::Random(None) => Number::random(scalar, &mut self.random),
            Series::Random(Some((low, high))) => match low + (high - low) * self.random.f64() {
                value if scalar.is_float() => Number::Float(value),
                value => Number::Integer((value.floor() as i64).into()),
            },
            Series::Address(_) => Number::Integer(0),
        }
    }
}

impl Fill {
    /// What follows the resource's name in the path, if the path starts with it.
    pub(crate) fn within(&self, name: &str) -> Option<&str> {
        self.path.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }

    /// Each path has its own random numbers.
    fn values(&self, seed: u64) -> Values<'_> {
        let mix = |seed, byte| fastrand::Rng::with_seed(seed ^ u64::from(byte)).u64(..);
        let random = fastrand::Rng::with_seed(self.path.bytes().fold(seed, mix));
        Values { series: &self.series, position: 0, random }
    }

    /// `address` is that of the buffer which the series names, if it names one.
    pub(crate) fn write_elements(
        &self,
        (layout, members): (&Layout, &str),
        (seed, address): (u64, u64),
        bytes: &mut [u8],
    ) -> Result<()> {
        let (mut values, len) = (self.values(seed), bytes.len() as u64);
        if let Series::Constant(number) = self.series {
            let (_, target) = follow(layout, members)?;
            layout::only_scalar(target).map_or(Ok(()), |it| number.write(it, &mut [0; 8]))?;
        }
        for_each_part(layout, members, len, &mut |start, part| {
            let Some(bytes) = bytes.get_mut(start as usize..) else { return };
            if matches!(self.series, Series::Address(_)) {
                let place = bytes.first_chunk_mut();
                return place.into_iter().for_each(|place| *place = address.to_le_bytes());
            }
            part.for_each_scalar(len - start, &mut |offset, scalar| {
                let place = &mut bytes[offset as usize..][..scalar.bytes() as usize];
                values.next(scalar).write_wrapping(scalar, place);
            });
        })
    }

    /// Only `random` gives the channels of one texel different values.
    pub(crate) fn write_texels(&self, format: Format, seed: u64, bytes: &mut [u8]) {
        let scalar = if format.is_integer() { Scalar::U32 } else { Scalar::F32 };
        let mut values = self.values(seed);
        for texel in bytes.chunks_exact_mut(format.bytes() as usize) {
            let channels = match self.series {
                Series::Random(_) => [(); 4].map(|()| values.next(scalar)),
                _ => [values.next(scalar); 4],
            };
            encode_texel(format, channels, texel);
        }
    }
}

/// One step of a path, as the offset that it adds and the elements that it runs over.
struct Step {
    offset: u64,
    /// Their stride, and their number unless the memory decides it.
    elements: Option<(u64, Option<u32>)>,
}

/// The steps of `members`, such as `[].pos.x`, and the type that they lead to.
fn follow<'a>(layout: &'a Layout, members: &str) -> Result<(Vec<Step>, &'a Layout)> {
    let (mut steps, mut layout) = (Vec::new(), layout);
    for part in members.split(['.', '[']).skip(1) {
        let mut elements = None;
        let (offset, inner) = match (layout, part.strip_suffix(']')) {
            (Layout::Array { element, count, stride }, Some(index)) => {
                let stride = u64::from(*stride).max(1);
                let (first, every) = match index.split_once("::") {
                    _ if index.is_empty() => ("0", Some("1")),
                    Some((first, every)) => (first, Some(every)),
                    None => (index, None),
                };
                let number = |text: &str| text.parse::<u32>().ok();
                let first = number(first).filter(|first| count.is_none_or(|count| *first < count));
                let every = every.map(|every| number(every).filter(|every| *every > 0));
                let (Some(first), None | Some(Some(_))) = (first, every) else {
                    refuse!("there is no element `{index}`")
                };
                elements = every.flatten().map(|every| {
                    (stride * u64::from(every), count.map(|all| (all - first).div_ceil(every)))
                });
                (u64::from(first) * stride, &**element)
            }
            (_, Some(_)) => refuse!("`[{part}` needs an array"),
            (_, None) => member(layout, part)?,
        };
        steps.push(Step { offset, elements });
        layout = inner;
    }
    Ok((steps, layout))
}

/// The offset and type of a structure's member or a vector's component. A member with no name goes
/// by its position, as in `_2`.
pub(crate) fn member<'a>(layout: &'a Layout, name: &str) -> Result<(u64, &'a Layout)> {
    match layout {
        Layout::Struct(members) => {
            let mut numbered = members.iter().enumerate();
            match numbered.find(|(at, member)| member_name(&member.name, *at) == name) {
                Some((_, member)) => Ok((member.offset.into(), &member.layout)),
                None => Err(unknown("member", name, members.iter().map(|m| m.name.as_str()))),
            }
        }
        Layout::Vector { scalar, count } => {
            let names = &COMPONENTS[..COMPONENTS.len().min(*count as usize)];
            match names.iter().position(|known| *known == name) {
                Some(at) => Ok((at as u64 * u64::from(scalar.bytes()), layout::of_scalar(*scalar))),
                None => Err(unknown("component", name, names.iter().copied())),
            }
        }
        _ => refuse!("there is no member `{name}` here"),
    }
}

pub(crate) fn member_name(name: &str, position: usize) -> String {
    let is_usable = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_usable { name.to_owned() } else { format!("_{position}") }
}

/// Visits the start of each part that a path reaches within the first `len` bytes.
fn for_each_part(
    layout: &Layout,
    members: &str,
    len: u64,
    visit: &mut dyn FnMut(u64, &Layout),
) -> Result<()> {
    fn walk(steps: &[Step], start: u64, len: u64, visit: &mut dyn FnMut(u64)) {
        let Some((Step { offset, elements }, rest)) = steps.split_first() else {
            return visit(start);
        };
        let (stride, count) = elements.unwrap_or((1, Some(1)));
        let starts = (start + offset..len).step_by(stride as usize);
        for start in starts.take(count.map_or(usize::MAX, |count| count as usize)) {
            walk(rest, start, len, visit);
        }
    }
    let (steps, part) = follow(layout, members)?;
    walk(&steps, 0, len, &mut |start| visit(start, part));
    Ok(())
}

/// The part of a type that an access reaches.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Such as `[].pos.x`, to follow the resource's name in a fill's path.
    pub path: String,
    pub scalar: Scalar,
    /// The path stands for more than one scalar.
    pub is_many: bool,
}

impl Member {
    /// The scalar at `offset`, where the access also has variable indices with these strides. A
    /// matrix, and a float vector in an array, count as one member. `None` in padding.
    pub fn at(layout: &Layout, offset: u64, strides: &[u32]) -> Option<Self> {
        let (mut layout, mut offset) = (layout, offset);
        let (mut path, mut is_many) = (String::new(), false);
        let varies = |own: u32, bytes: u64| {
            let moves = |&other: &u32| other % own == 0 && u64::from(other) < bytes;
            strides.iter().any(|other| *other > 0 && moves(other))
        };
        let scalar = loop {
            match layout {
                Layout::Scalar(scalar) if offset < scalar.bytes().into() => break *scalar,
                Layout::Scalar(_) => return None,
                Layout::Matrix { scalar, .. } => {
                    is_many = true;
                    break *scalar;
                }
                Layout::Vector { scalar, .. } => {
                    if (is_many && scalar.is_float()) || varies(scalar.bytes(), layout.size()) {
                        is_many = true;
                    } else if offset < layout.size() {
                        let component =
                            COMPONENTS.get(offset as usize / scalar.bytes() as usize)?;
                        path = format!("{path}.{component}");
                    } else {
                        return None;
                    }
                    break *scalar;
                }
                Layout::Array { element, count, stride } => {
                    let stride = (*stride).max(1);
                    let index = offset / u64::from(stride);
                    if count.is_some_and(|count| index >= count.into()) {
                        return None;
                    }
                    // Another view of the same memory may step through it in smaller elements.
                    let is_viewed = count.is_none() && strides.iter().any(|s| *s >= stride / 16);
                    let has_floats = layout::only_scalar(element).is_some_and(Scalar::is_float);
                    let bytes = count.map_or(u64::MAX, |_| layout.size());
                    let is_any = varies(stride, bytes) || is_viewed || has_floats;
                    path = if is_any { format!("{path}[]") } else { format!("{path}[{index}]") };
                    (is_many, offset, layout) =
                        (is_many || is_any, offset % u64::from(stride), element);
                }
                Layout::Struct(members) => {
                    let before = members.iter().enumerate().filter(|m| m.1.offset as u64 <= offset);
                    let (position, member) = before.max_by_key(|(_, member)| member.offset)?;
                    path = format!("{path}.{}", member_name(&member.name, position));
                    (offset, layout) = (offset - u64::from(member.offset), &member.layout);
                }
            }
        };
        Some(Self { path, scalar, is_many })
    }
}

/// Whether every scalar that the path `inner` reaches is also reached by `outer`.
pub fn path_covers(outer: &str, inner: &str) -> bool {
    let mut inner = inner.split(['.', '[']);
    outer.split(['.', '[']).all(|outer| {
        inner.next().is_some_and(|inner| inner == outer || (outer == "]" && inner.ends_with(']')))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn particles() -> Layout {
        let member = |name: &str, offset, layout| warpscope_shader::Member {
            name: name.to_owned(),
            offset,
            layout,
        };
        let cell = Layout::Vector { scalar: Scalar::U32, count: 2 };
        let members = vec![member("cell", 0, cell), member("", 8, Layout::Scalar(Scalar::I32))];
        Layout::Array { element: Box::new(Layout::Struct(members)), count: None, stride: 12 }
    }

    fn filled(members: &str, series: &str) -> Result<[i32; 9]> {
        let (fill, mut words) = (Fill { path: members.into(), series: series.parse()? }, [0; 9]);
        fill.write_elements((&particles(), members), (0, 0), bytemuck::bytes_of_mut(&mut words))?;
        Ok(words)
    }

    #[test]
    fn a_fill_reaches_only_its_member() {
        assert_eq!(filled("[].cell.y", "iota*4+1%8").unwrap(), [0, 1, 0, 0, 5, 0, 0, 1, 0]);
        assert_eq!(filled("[1]._1", "-7").unwrap(), [0, 0, 0, 0, 0, -7, 0, 0, 0]);
        assert_eq!(filled("[0::2].cell", "iota+1").unwrap(), [1, 2, 0, 0, 0, 0, 3, 4, 0]);
        assert!(filled("", "random(3,5)").unwrap().iter().all(|word| [3, 4].contains(word)));
    }

    #[test]
    fn a_wrong_path_or_value_is_named() {
        let refusal = |members, series| filled(members, series).unwrap_err().to_string();
        assert!(refusal("[].cel", "1").contains("`cell`"));
        assert!(refusal("[].cell.z", "1").contains("no component `z`"));
        assert!(refusal("[x]", "1").contains("no element `x`"));
        assert!(refusal("[].cell", "-1").contains("not a value of type u32"));
        assert!(refusal("[]", "iota%0").contains("is not a number"));
    }

    #[test]
    fn a_series_reads_back_as_it_is_written() {
        for text in ["3", "-0.5", "iota", "iota*-2+9%4", "random", "random(-1,0.5)", "&next"] {
            assert_eq!(text.parse::<Series>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn an_access_names_the_member_that_it_reaches() {
        let path = |offset, strides| Member::at(&particles(), offset, strides).unwrap().path;
        assert_eq!(path(4, &[12]), "[].cell.y");
        assert_eq!(path(32, &[]), "[2]._1");
        assert!(path_covers("a[].cell", "a[2].cell.y") && !path_covers("a[2]", "a[].cell"));
    }
}
