//! Findings of kind `out-of-bounds`.

use warpscope_findings::{Address, Element, Finding, Kind, MemoryAccess, Severity, Site};
use warpscope_kernel::SiteId;
use warpscope_shader::Api;

use super::element::{fill, indexed};
use super::guarantee::Guarantee::{Contained, Defined};
use super::{Describer, counted, finding, in_dispatch, verbs};
use crate::dispatch::ResourceOverrun;
use crate::dispatch::faults::{Counted, Faults, Limit, Outside, Source};

impl Describer<'_> {
    /// Those that are faults at any size of the resources, and those that are not.
    pub fn overruns(&self, faults: &Faults) -> (Vec<Finding>, Vec<ResourceOverrun>) {
        let (mut certain, mut curable) = (Vec::new(), Vec::new());
        for (&(site, allocation), fault) in &faults.overruns.0 {
            let finding = self.overrun(site, fault, faults);
            let Some(allocation) = allocation else {
                certain.push(finding);
                continue;
            };
            let furthest = faults.reach.get(&(site, allocation)).copied().unwrap_or(0);
            let needs = self.access(site).memory().map_or(0, |m| furthest + u64::from(m.span()));
            curable.push(ResourceOverrun { allocation, needs, finding });
        }
        (certain, curable)
    }

    fn overrun(&self, site: SiteId, fault: &Counted<Outside>, faults: &Faults) -> Finding {
        let (access, outside) = (self.access(site), &fault.witness);
        let mut sites = vec![self.overrun_site(site, fault)];
        let mut notes = vec![
            self.extent(site, outside),
            format!("{} in this dispatch", counted(fault.count, "such access", "such accesses")),
        ];
        let used = faults.undefined.0.get(&Source::Overrun(site));
        let guarantee = self.guarantee(site, outside.limit, used.is_some());
        let matters = used.is_some() || access.kind.may_write();
        let (severity, rule) = match (guarantee, matters) {
            (Some(Defined(rule)), _) | (Some(Contained(rule)), false) => {
                (Severity::Note, Some(rule))
            }
            (Some(Contained(rule)), true) => (Severity::Warning, Some(rule)),
            (None, true) => (Severity::Error, None),
            (None, false) => {
                (Severity::Warning, Some("the value was not used, but the read itself may fault"))
            }
        };
        notes.extend(rule.map(String::from));
        let use_matters = severity > Severity::Note && !access.kind.may_write();
        sites.extend(used.filter(|_| use_matters).map(|used| self.use_site(used, false)));
        let help = match outside.limit {
            Limit::Pointer(_) => "check the pointer, and that its buffer is still alive",
            Limit::Descriptor { .. } => "bind that element, or guard the access with an `if`",
            Limit::Image { .. }
                if guarantee.is_none() && self.api == Api::Vulkan && !self.is_wgsl() =>
            {
                "guard the access with an `if`, clamp the coordinates, or enable `robustImageAccess`"
            }
            Limit::Image { .. } => "guard the access with an `if`, or clamp the coordinates",
            _ if outside.indices.iter().any(|&index| (index as i32) < 0) => {
                "guard the access with an `if`, so that the index cannot go below zero"
            }
            Limit::Index { .. } => "guard the access itself with an `if`, or make the array longer",
            Limit::End { .. } => "guard the access itself with an `if`, or bind a larger buffer",
        };
        let (_, done) = verbs(self.mode(site));
        let message = format!("{} is {done} out of bounds", self.subject(site));
        Finding {
            count: fault.count,
            sites,
            notes,
            help: Some(help.into()),
            ..finding(Kind::OutOfBounds, severity, message)
        }
    }

    fn overrun_site(&self, site: SiteId, fault: &Counted<Outside>) -> Site {
        let (by, mode) = (self.run.invocation(fault.by.0, fault.by.1), self.mode(site));
        let element = self.missing(site, &fault.witness);
        let label = format!("{} {} {}", in_dispatch(self.run, by), verbs(mode).0, element.name);
        let address = match fault.witness.limit {
            Limit::Pointer(address) => Some(Address::Pointer(address)),
            _ => None,
        };
        let access = Some(MemoryAccess { mode, element, address });
        Site { invocation: Some(by), access, ..self.site(site, label, true) }
    }

    /// The element that is not there.
    fn missing(&self, site: SiteId, outside: &Outside) -> Element {
        let (name, indices) = (self.variable(site).replace('`', ""), &outside.indices);
        match (outside.limit, self.access(site).memory()) {
            (Limit::Pointer(address), _) => {
                Element { name: format!("address {address:#x}"), indices: Vec::new() }
            }
            (Limit::Descriptor { element, .. }, _) => Element {
                name: format!("element {element} of {name}"),
                indices: vec![element.cast_signed()],
            },
            (_, Some(_)) => indexed(&self.path(site), indices),
            (_, None) => self.texel(site, indices, indices.get(3).copied().unwrap_or(0), &name),
        }
    }

    /// What is there.
    fn extent(&self, site: SiteId, outside: &Outside) -> String {
        let (name, shape) = (self.variable(site), self.access(site).memory());
        match outside.limit {
            Limit::Index { position, length } => {
                let path = self.path(site);
                let end = path.match_indices("[{}]").nth(position).map_or(path.len(), |(at, _)| at);
                let array = fill(&path[..end], &outside.indices);
                format!("`{array}` has {}", counted(length, "element", "elements"))
            }
            Limit::End { offset, bytes } => {
                let unbounded = shape.and_then(|shape| {
                    let stride = shape.indices.iter().find(|index| index.bound.is_none())?.stride;
                    let room = bytes.saturating_sub(shape.offset).checked_add(stride)?;
                    room.saturating_sub(shape.span()).checked_div(stride)
                });
                match unbounded {
                    Some(count) => format!(
                        "{name} has {bytes} bytes, which hold {}",
                        counted(count, "element", "elements")
                    ),
                    None => {
                        format!("{name} has {bytes} bytes, and the access starts at byte {offset}")
                    }
                }
            }
            Limit::Image { size, levels } => {
                let size: Vec<_> = size.iter().take(self.axes(site)).map(u32::to_string).collect();
                let levels =
                    if levels > 1 { format!(" and {levels} levels") } else { String::new() };
                format!("{name} has {} texels{levels}", size.join(" × "))
            }
            Limit::Descriptor { bound, .. } => {
                format!("{name} has {} bound", counted(bound, "descriptor", "descriptors"))
            }
            Limit::Pointer(0) => "the pointer is null".into(),
            Limit::Pointer(_) => "the pointer is misaligned, or leads to no memory".into(),
        }
    }
}
