//! The kernels of a folder: the rows of its `kernels.csv`, or else the jobs in its subfolders.

use std::path::Path;

use crate::Result;

pub struct Entry {
    pub name: String,
    /// A job has none.
    pub row: Option<Row>,
}

pub struct Row {
    pub groups: [u32; 3],
    pub elements: usize,
}

impl Entry {
    /// A third of the jobs are kept out of tuning, by the FNV-1a hash of their names.
    pub fn is_held_out(&self) -> bool {
        let mix = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        self.row.is_none() && self.name.bytes().fold(0x811c_9dc5, mix) % 3 == 0
    }
}

pub fn read(folder: &Path) -> Result<Vec<Entry>> {
    let table = folder.join("kernels.csv");
    let entries = if table.exists() { read_table(&table)? } else { read_jobs(folder)? };
    if entries.is_empty() {
        let folder = folder.display();
        return Err(format!("{folder} has no kernels.csv with rows, and no NAME/job.toml").into());
    }
    Ok(entries)
}

fn read_table(path: &Path) -> Result<Vec<Entry>> {
    let text = std::fs::read_to_string(path).map_err(|why| format!("{}: {why}", path.display()))?;
    let parse = |line: &str| {
        let [name, x, y, elements] = line.split(',').map(str::trim).collect::<Vec<_>>()[..] else {
            return None;
        };
        let groups = [x.parse().ok()?, y.parse().ok()?, 1];
        let row = Row { groups, elements: elements.parse().ok()? };
        Some(Entry { name: name.to_owned(), row: Some(row) })
    };
    let malformed =
        |line| format!("{}: `{line}` is not kernel,groups_x,groups_y,elements", path.display());
    let lines = text.lines().skip(1).filter(|line| !line.trim().is_empty());
    lines.map(|line| parse(line).ok_or_else(|| malformed(line).into())).collect()
}

fn read_jobs(folder: &Path) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for child in folder.read_dir().map_err(|why| format!("{}: {why}", folder.display()))? {
        let child = child?;
        if child.path().join("job.toml").exists() {
            entries.push(Entry { name: child.file_name().display().to_string(), row: None });
        }
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Figures for the held-out part mean nothing if a kernel can move between the parts.
    #[test]
    fn the_split_is_by_fnv_1a() {
        // Their published hashes are 0xe40c292c, 0xe70c2de5 and 0xe60c2c52.
        let held_out =
            ["a", "b", "c"].map(|name| Entry { name: name.into(), row: None }.is_held_out());
        assert_eq!(held_out, [0xe40c_292c_u32, 0xe70c_2de5, 0xe60c_2c52].map(|hash| hash % 3 == 0));
    }
}
