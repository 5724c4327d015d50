//! A unique path for each container, since names may repeat.

use foldhash::HashMap;

use super::{Catalog, ContainerId};

pub(crate) struct ContainerPaths<'a> {
    catalog: &'a Catalog,
    /// 1 for the first of its name under its parent, 2 for the second, and so on.
    ordinals: Vec<u32>,
}

impl<'a> ContainerPaths<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        let mut seen = HashMap::default();
        let ordinals = catalog.containers.iter().map(|container| {
            let count = seen.entry((container.parent, container.name)).or_insert(0);
            *count += 1;
            *count
        });
        Self { catalog, ordinals: ordinals.collect() }
    }

    /// The names below the root, joined by `/`, such as `east/walker`. The root is `/`.
    /// A second sibling of the same name ends in `~2`; a backslash escapes both signs in names.
    pub fn of(&self, id: ContainerId) -> String {
        let below_root = self.catalog.lineage(id).filter(|&id| id != ContainerId::ROOT);
        let mut steps: Vec<String> = below_root.map(|id| self.step(id)).collect();
        steps.reverse();
        if steps.is_empty() { "/".into() } else { steps.join("/") }
    }

    fn step(&self, id: ContainerId) -> String {
        let mut step = String::new();
        for letter in self.catalog.names.text(self.catalog[id].name).chars() {
            if matches!(letter, '\\' | '/' | '~') {
                step.push('\\');
            }
            step.push(letter);
        }
        match self.ordinals[id.index()] {
            1 => step,
            ordinal => format!("{step}~{ordinal}"),
        }
    }
}
