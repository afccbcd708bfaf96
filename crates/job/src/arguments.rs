//! Inputs, written as the flags that give them.

use std::fmt;

use crate::{BufferSource, Contents, Extent, ImageSource, Inputs};

impl Inputs {
    /// What a program handed over as bytes has no flag, and neither saves nor expectations count.
    pub fn arguments(&self) -> Vec<String> {
        let mut all = Vec::new();
        let mut add = |flag: &str, value: String| all.extend([format!("--{flag}"), value]);
        let axes = |[x, y, z]: [u32; 3]| format!("{x},{y},{z}").trim_end_matches(",1").to_owned();
        let pair = |key: &str, value: &dyn fmt::Display| format!("{key}={value}");
        self.api.iter().for_each(|api| add("api", format!("{api:?}").to_lowercase()));
        self.entry.iter().for_each(|entry| add("entry", entry.clone()));
        self.include.iter().for_each(|folder| add("include", folder.display().to_string()));
        self.prepend.iter().for_each(|file| add("prepend", file.display().to_string()));
        self.defines.iter().for_each(|(name, value)| add("define", pair(name, value)));
        self.spec.iter().for_each(|(name, value)| add("spec", pair(name, value)));
        self.groups.iter().for_each(|groups| add("groups", axes(*groups)));
        self.step_groups
            .iter()
            .for_each(|(step, it)| add("groups", format!("{}@{step}", axes(*it))));
        self.uniforms.iter().for_each(|(name, value)| add("uniform", pair(name, value)));
        for (key, source) in &self.buffers {
            source.text().iter().for_each(|text| add("buffer", pair(key, text)));
        }
        for (key, source) in &self.images {
            source.text().iter().for_each(|text| add("image", pair(key, text)));
        }
        self.extents.iter().for_each(|(key, extent)| add("extent", pair(key, extent)));
        self.fills.iter().for_each(|fill| add("fill", pair(&fill.path, &fill.series)));
        self.default_bytes.iter().for_each(|bytes| add("default-bytes", bytes.to_string()));
        if self.data_seed != 0 {
            add("data-seed", self.data_seed.to_string());
        }
        all
    }

    /// Whether [`Self::arguments`] leaves out nothing that a run depends on.
    pub fn has_arguments(&self) -> bool {
        self.workgroup_size.is_none()
            && self.numbers.is_empty()
            && self.buffers.iter().all(|(_, source)| source.text().is_some())
            && self.images.iter().all(|(_, source)| source.text().is_some())
    }
}

impl Contents {
    fn text(&self) -> Option<String> {
        match self {
            Self::File(path) => Some(path.display().to_string()),
            Self::Bytes(_) => None,
            Self::Number(number) => Some(number.to_string()),
            Self::Pattern(name) => Some(name.clone()),
        }
    }
}

impl BufferSource {
    fn text(&self) -> Option<String> {
        let count = self.count.map(|count| format!(":{count}"));
        Some(self.contents.text()? + &count.unwrap_or_default())
    }
}

impl ImageSource {
    fn text(&self) -> Option<String> {
        let size = self.size.map(|size| Extent { size, mips: false }.to_string());
        let contents = match &self.contents {
            Some(contents) => Some(contents.text()?),
            None => None,
        };
        let parts: Vec<_> = [size, contents, self.format.clone()].into_iter().flatten().collect();
        Some(parts.join(":"))
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [width, height, depth] = self.size;
        f.write_str(format!("{width}x{height}x{depth}").trim_end_matches("x1"))?;
        f.write_str(if self.mips { ":mips" } else { "" })
    }
}
