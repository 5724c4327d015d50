//! MPI's communicators, and its windows and all files, which count as communicators of their own.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::definitions::Definitions;
use crate::model::Communicator;

/// A communicator, a window or a file.
#[derive(Clone, Copy)]
pub(super) struct Object {
    /// In the run.
    pub id: u32,
    /// The archive's id of the communicator whose ranks it has.
    pub communicator: u64,
}

#[derive(Default)]
pub(super) struct Objects {
    pub described: BTreeMap<u32, Communicator>,
    /// Only MPI's. Score-P also has windows for the copies to a GPU.
    pub windows: HashMap<u64, Object>,
    /// By handle.
    pub files: HashMap<u64, Object>,
}

impl Objects {
    pub fn of(definitions: &Definitions) -> Self {
        let described =
            definitions.communicators().filter_map(|id| Some((id as u32, definitions.describe(id)?)));
        let mut objects = Self { described: described.collect(), ..Self::default() };
        let mut free_ids = (0..).filter(|&id: &u32| !definitions.is_communicator(id.into()));
        let mut add = |communicator: u64, description: Communicator| {
            let id = free_ids.next().expect("there are more ids than definitions");
            objects.described.insert(id, description);
            Object { id, communicator }
        };
        for (&window, &communicator) in &definitions.windows {
            if let Some(description) = definitions.describe(communicator) {
                objects.windows.insert(window, add(communicator, description));
            }
        }
        // Each rank may have a handle of its own for a file that all have opened together.
        let mut known = HashMap::default();
        for (&id, handle) in &definitions.handles {
            let members = definitions.describe(handle.communicator);
            // The handle through which MPI itself writes would count its bytes again.
            if members.is_none() && definitions.handles.contains_key(&handle.parent) {
                continue;
            }
            let name = definitions.text(*definitions.file_names.get(&handle.file).unwrap_or(&handle.name));
            let file = known.entry((handle.communicator, name.clone())).or_insert_with(|| {
                let size = members.map_or(1, |members| members.size);
                add(handle.communicator, Communicator { size, file: Some(name.into()), ..Default::default() })
            });
            objects.files.insert(id, *file);
        }
        objects
    }
}
