//! Reading, validating and writing model files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::{Table, Value};

use crate::{Device, catalog};

/// The version of the file format.
const FORMAT: i64 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no device model `{name}`; {}", hint(*.suggestion))]
    Unknown { name: String, suggestion: Option<&'static str> },
    #[error("cannot read the device model `{path}`: {cause}")]
    Unreadable { path: String, cause: std::io::Error },
    #[error("`{path}` is not a valid device model: {reason}")]
    Invalid { path: String, reason: String },
}

fn hint(suggestion: Option<&str>) -> String {
    match suggestion {
        Some(name) => format!("did you mean `{name}`?"),
        None => "`warpscope devices` lists them".to_owned(),
    }
}

impl Device {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let shown = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::Unreadable { path: shown.clone(), cause })?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::Invalid { path: shown, reason: "it is over 1 MiB".to_owned() });
        }
        // This follows a byte-order mark, also to UTF-16.
        Self::from_toml(&encoding_rs::UTF_8.decode(&bytes).0, &shown)
    }

    /// `path` is what errors call the text.
    pub fn from_toml(text: &str, path: &str) -> Result<Self, Error> {
        parse(text).map_err(|reason| Error::Invalid { path: path.to_owned(), reason })
    }

    /// A complete model file, with no `base`.
    pub fn to_toml(&self) -> String {
        let fields = toml::to_string(self).expect("a model has only tables, numbers and strings");
        format!("format = {FORMAT}\n{fields}")
    }
}

fn parse(text: &str) -> Result<Device, String> {
    let device: Device = resolve(text)?.try_into().map_err(|error: toml::de::Error| {
        let all = || error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        misspelt_key(error.message()).unwrap_or_else(all)
    })?;
    validate(&device)?;
    Ok(device)
}

/// Serde's message quotes the wrong key first, then the right ones.
fn misspelt_key(message: &str) -> Option<String> {
    let mut quoted = message.strip_prefix("unknown field")?.split('`').skip(1).step_by(2);
    let key = quoted.next()?;
    let (slips, nearest) = quoted.map(|known| (strsim::osa_distance(key, known), known)).min()?;
    (slips <= key.len() / 3).then(|| format!("there is no key `{key}`; did you mean `{nearest}`?"))
}

/// The file's keys, on top of those of its `base`.
fn resolve(text: &str) -> Result<Table, String> {
    let mut table: Table = text.parse().map_err(|error| format!("{error}"))?;
    match table.remove("format") {
        Some(Value::Integer(FORMAT)) => {}
        Some(other) => return Err(format!("it has format {other}; this version reads {FORMAT}")),
        None => return Err(format!("it must start with `format = {FORMAT}`")),
    }
    let Some(base) = table.remove("base") else { return Ok(table) };
    let base = base.as_str().ok_or("`base` must be the name of a built-in model")?;
    let mut merged = resolve(catalog::source(base).ok_or(catalog::unknown(base).to_string())?)?;
    overlay(&mut merged, table);
    Ok(merged)
}

fn overlay(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(value)) => overlay(inner, value),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

fn within(key: &str, value: f64, low: f64, high: f64) -> Result<(), String> {
    if (low..=high).contains(&value) {
        Ok(())
    } else {
        Err(format!("`{key}` is {value}, but must be from {low} to {high}"))
    }
}

fn validate(device: &Device) -> Result<(), String> {
    let limits = &device.limits;
    let extents = limits.workgroup_size.iter().chain(&limits.workgroup_count);
    if extents.chain([&limits.workgroup_invocations]).any(|&limit| limit == 0) {
        return Err("a limit on workgroups is 0".to_owned());
    }
    let is_family = |name: &&String| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if let Some(name) = device.radv_families.iter().find(|name| !is_family(name)) {
        return Err(format!("`radv_families` has {name:?}, which is not a name like `navi31`"));
    }
    if let Some(unit) = &device.multiprocessor {
        for (key, value, most) in [
            ("count", unit.count, 4096),
            ("subgroup_size", unit.subgroup_size, 128),
            ("max_subgroups", unit.max_subgroups, 4096),
            ("max_workgroups", unit.max_workgroups, 1024),
            ("partitions", unit.partitions, 64),
            ("registers", unit.registers, 1 << 28),
            ("register_granule", unit.register_granule, 4096),
            ("max_registers", unit.max_registers, 4096),
            ("shared_banks", unit.shared_banks, 64),
        ] {
            within(&format!("multiprocessor.{key}"), value.into(), 1.0, most.into())?;
        }
        if !unit.subgroup_size.is_power_of_two() || !unit.shared_banks.is_power_of_two() {
            return Err("`subgroup_size` and `shared_banks` must be powers of two".to_owned());
        }
        for size in unit.subgroup_sizes.into_iter().flatten() {
            within("multiprocessor.subgroup_sizes", size.into(), 1.0, 128.0)?;
        }
        if let Some(scalars) = unit.scalar_registers {
            within("multiprocessor.scalar_registers.granule", scalars.granule.into(), 1.0, 4096.0)?;
        }
        for shared in device.queues.values().chain([&unit.shared]) {
            within("granule", shared.granule.into(), 1.0, 65536.0)?;
        }
    }
    let Some(timing) = &device.timing else { return Ok(()) };
    for (key, value) in Table::try_from(timing).map_err(|error| error.to_string())? {
        let is_rate =
            ["lanes", "ghz", "per_second", "mib", "sectors"].iter().any(|unit| key.ends_with(unit));
        let (low, high) = match key.as_str() {
            "overlap" => (1.0, 16.0),
            "interference" | "phase_loss" => (0.0, 1.0),
            "image_line_rows" => (1.0, 8.0),
            "atomic_queue_lines" => (1.0, 1024.0),
            "fetch_bytes" => (32.0, 128.0),
            "l1_kib" => (0.0, 8192.0),
            _ if is_rate => (1e-3, 1e9),
            _ => (0.0, 1e9),
        };
        let number = value.as_float().or(value.as_integer().map(|integer| integer as f64));
        within(&format!("timing.{key}"), number.unwrap_or(f64::NAN), low, high)?;
    }
    if !timing.image_line_rows.is_power_of_two() {
        return Err("`image_line_rows` must be a power of two".to_owned());
    }
    Ok(())
}
