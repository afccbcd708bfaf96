//! Findings of kind `unwritten-output`.

use warpscope_findings::{Finding, Kind, Severity, listed};

use super::{finding, site};
use crate::unwritten::Shortfall;

pub fn shortfall(
    &Shortfall { name, writer, missing, first, stored, covering }: &Shortfall<'_>,
) -> Finding {
    let (size, unit) = (writer.grid.size, if writer.grid.is_image { "texel" } else { "element" });
    let axes = size.iter().rposition(|&extent| extent > 1).unwrap_or(0) + 1;
    let joined = |values: [u64; 3], between| values.map(|it| it.to_string())[..axes].join(between);
    let all = size.iter().product::<u64>();
    let message =
        format!("{missing} of the {all} {unit}s of `{name}` {} never stored", is(missing));
    let (label, region) = match stored {
        Some(stored) => {
            let names = if axes == 1 { [unit, "", ""] } else { ["column", "row", "layer"] };
            let short = (0..axes).filter(|&axis| stored[axis] < size[axis]);
            let parts = short.map(|axis| match (stored[axis], size[axis] - 1) {
                (from, to) if from == to => format!("{} {from}", names[axis]),
                (from, to) => format!("{}s {from} to {to}", names[axis]),
            });
            let label =
                format!("the stores reach {} of {}", joined(stored, " × "), joined(size, " × "));
            (label, format!("nothing stores {}", listed(parts)))
        }
        None => {
            let place = joined(first, ", ");
            let place = if axes == 1 { place } else { format!("({place})") };
            ("the stores leave gaps".to_owned(), format!("the first is {unit} {place}"))
        }
    };
    let help = match covering {
        Some(groups) => format!(
            "round the workgroup count up: {} would cover it, where there are {}",
            groups.map(|it| it.to_string()).join(" × "),
            writer.groups.map(|it| it.to_string()).join(" × ")
        ),
        None => "check the index and its guard; if the rest is meant to stay as it is, give the \
                 resource contents"
            .to_owned(),
    };
    Finding {
        count: missing,
        sites: vec![site(writer.location.clone(), label, true)],
        notes: vec![region],
        help: Some(help),
        ..finding(Kind::UnwrittenOutput, Severity::Warning, message)
    }
}

fn is(count: u64) -> &'static str {
    if count == 1 { "is" } else { "are" }
}
