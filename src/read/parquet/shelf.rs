//! A database whose anomalies stay in their file, and are read again for each pass over them.

use std::path::{Path, PathBuf};

use super::anomalies::{read_anomalies, read_severities};
use super::rows::Table;
use super::{outline, read_manifest};
use crate::error::Result;
use crate::model::{Anomaly, CallTree, Manifest, PathId, Run, TimeUnit};
use crate::read::problems::checked;

/// A pass has arrays by path and by container for each wave. So many of those take one more row group per thread.
const IDS_PER_GROUP: usize = 1 << 14;

pub(crate) struct Shelf {
    folder: PathBuf,
    /// The run without its anomalies.
    pub run: Run,
    pub tree: CallTree,
    groups: Vec<usize>,
}

impl Shelf {
    /// None for any other input.
    pub fn open(folder: &Path, strict: bool, unit: Option<TimeUnit>) -> Result<Option<Self>> {
        let file = folder.join(Manifest::FILE);
        let manifest = file.exists().then(|| read_manifest(&file)).transpose()?;
        let Some(manifest) = manifest.filter(|manifest| manifest.database.is_some()) else { return Ok(None) };
        let run = checked(outline(folder, manifest)?, &folder.display().to_string(), strict, unit)?;
        let tree = run.stored_anomalies().map(|table| table.tree.clone()).unwrap_or_default();
        let groups = (0..Table::open(folder, "anomalies")?.group_count()).collect();
        Ok(Some(Self { folder: folder.into(), run, tree, groups }))
    }

    /// The blocks of anomalies, in order and in waves.
    pub fn anomalies(&self) -> impl Iterator<Item = Result<Vec<Vec<Anomaly>>>> {
        let counts = [self.run.catalog.containers.len(), self.tree.len()];
        self.waves().map(move |groups| read_anomalies(&self.folder, groups, counts))
    }

    /// The same, with only the path and the severity of each.
    pub fn severities(&self) -> impl Iterator<Item = Result<Vec<Vec<(PathId, f64)>>>> {
        self.waves().map(|groups| read_severities(&self.folder, groups, self.tree.len()))
    }

    /// As many row groups at a time as keep all threads busy.
    fn waves(&self) -> impl Iterator<Item = &[usize]> {
        let ids = self.run.catalog.containers.len() + self.tree.len();
        self.groups.chunks(rayon::current_num_threads() * ids.div_ceil(IDS_PER_GROUP))
    }
}
