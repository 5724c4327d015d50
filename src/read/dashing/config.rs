//! A study's configuration, in DASHING's layout. Tasks are looked up in a table; nothing is executed.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use serde_yaml_ng::{Mapping, Value};

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Task {
    Counters,
    Compatibility,
    LoadImbalance,
    RuntimeComparison,
    Summary,
    Anomalies,
    Waits,
    Races,
    Diff,
    Compare,
    /// It asks for a page, and the report has all of them.
    Report,
}

const TASKS: [(Task, &str); 11] = [
    (
        Task::Counters,
        "counters modules.resource_score.compute_rsm_task_all_regions modules.eff.print_loss viz.sunburst.sunburst viz.heatmap.create_heatmap
         viz.barchart.create_barchart viz.barchart.create_rsm_error_barchart viz.barchart.create_rsm_percent_barchart viz.bubble.bubble
         viz.linechart.raw_values_per_proc_config viz.linechart.effloss_vs_counter_val",
    ),
    (Task::Compatibility, "compatibility modules.compatibility_score.compat_task viz.compat_barchart.compat_barchart viz.res_compat_graph.create_res_versus_compat_graph"),
    (Task::LoadImbalance, "load_imbalance viz.barchart.load_imbalance"),
    (Task::RuntimeComparison, "runtime_compare viz.runtime_compare.create_runtime_comparison"),
    (Task::Summary, "summary timeline"),
    (Task::Anomalies, "anomalies anomalies.sunburst anomalies.ranks anomalies.call_graph anomalies.call_path"),
    (Task::Waits, "waits"),
    (Task::Races, "races"),
    (Task::Diff, "diff"),
    (Task::Compare, "compare"),
    (Task::Report, "report viz.dashboard.dashboard_init"),
];

const KEYS: &str = "data name procs tasks arch data_rescale rsm_iters rsm_use_nn_solver compat_pairs runtime_pairs seed detector time_unit phase";
/// These steer DASHING's own files and windows.
const IDLE_KEYS: &str = "bar_output bubble_n bubble_output compat_labels csv_err_path csv_path csv_rsm_alphas csv_rsm_ev_errors csv_rsm_path
    csv_rsm_res_errors csv_rsm_results data_norm data_remove eff_output force_process global_task groups heat_output line_output plt_title port
    rsm_alpha_path rsm_cpu_count rsm_err_path rsm_path rsm_print save_compat save_heatmap save_plot save_raw_line save_sunburst
    show_plot show_raw_line_title title";

/// A block's settings, over those of the main block.
pub(crate) struct Block {
    pub id: String,
    pub tasks: Vec<Task>,
    settings: Mapping,
    file: PathBuf,
}

pub(crate) struct Config {
    pub main: Block,
    /// The blocks that have data.
    pub data_sets: Vec<Block>,
    /// The keys that were given and have no effect.
    pub idle: Vec<String>,
}

fn unknown<'a>(what: &str, word: &str, known: impl Iterator<Item = &'a str>) -> String {
    let likeness = |known: &&str| {
        [*known, known.rsplit('.').next().unwrap_or(known)]
            .map(|form| (1e6 * strsim::normalized_damerau_levenshtein(word, form)) as u32)
            .into_iter()
            .max()
    };
    format!(
        "there is no {what} '{word}'; the nearest is '{}'",
        known.max_by_key(likeness).unwrap_or_default()
    )
}

impl Block {
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.settings.get(key).filter(|value| !value.is_null()).cloned();
        value
            .map(serde_yaml_ng::from_value)
            .transpose()
            .map_err(|error| Error::input(self.file.display(), format_args!("{}: {key}: {error}", self.id)))
    }

    /// YAML 1.1, which DASHING reads, has more words for these.
    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        match self.settings.get(key).and_then(Value::as_str).map(str::to_lowercase).as_deref() {
            Some("yes" | "on" | "true") => Ok(Some(true)),
            Some("no" | "off" | "false") => Ok(Some(false)),
            _ => self.get(key),
        }
    }

    /// A path beside the configuration, or else one from the current folder, as DASHING takes it.
    pub fn path(&self, given: impl AsRef<Path>) -> PathBuf {
        let beside = self
            .file
            .ancestors()
            .skip(1)
            .take(2)
            .map(|folder| folder.join(&given))
            .find(|path| path.exists());
        beside.unwrap_or(given.as_ref().into())
    }
}

/// Walks a document without building it, since aliases can make a short one huge. It holds the bytes left.
#[derive(Clone, Copy)]
struct Budget<'a>(&'a Cell<usize>);

impl Budget<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.0.get().checked_sub(bytes);
        left.map(|left| self.0.set(left))
            .ok_or_else(|| E::custom("its aliases expand to over 1 MiB, which is the limit"))
    }
}

impl<'a> DeserializeSeed<'a> for Budget<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, value: D) -> Result<(), D::Error> {
        self.spend(8)?;
        value.deserialize_any(self)
    }
}

macro_rules! free {
    ($($visit:ident($($value:ty)?))*) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'a> Visitor<'a> for Budget<'_> {
    type Value = ();

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a value without a tag")
    }

    free!(visit_unit() visit_none() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.spend(text.len())
    }

    fn visit_seq<A: de::SeqAccess<'a>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: de::MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        while map.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }
}

pub(crate) fn read_config(path: &Path, main: &str) -> Result<Config> {
    let text = super::text_of(path, super::SETTINGS)?;
    parse(&text, path, main).map_err(|cause| Error::input(path.display(), cause))
}

fn parse(text: &str, file: &Path, main: &str) -> Result<Config, String> {
    const MOST_DATA_SETS: usize = 100;
    let all = expanded(text).map_err(|error| error.to_string())?;
    let blocks = all.as_mapping().ok_or("it must be a map of named blocks")?;
    let names = blocks.keys().filter_map(Value::as_str).collect();
    let mut document = Document { file, blocks, names, idle: BTreeSet::new() };
    let id = document.main_block(main)?;
    let (main, mut others) = document.block(id, Mapping::new())?;
    if others.is_empty() && main.settings.contains_key("data") {
        others.push(id);
    }
    if others.len() > MOST_DATA_SETS {
        return Err(format!("{id} names more than {MOST_DATA_SETS} blocks, which is the limit"));
    }
    let mut data_sets = Vec::new();
    for other in others {
        data_sets.push(document.block(other, main.settings.clone())?.0);
    }
    Ok(Config { main, data_sets, idle: Vec::from_iter(document.idle) })
}

/// With its aliases and merges written out.
fn expanded(text: &str) -> serde_yaml_ng::Result<Value> {
    Budget(&Cell::new(1 << 20)).deserialize(serde_yaml_ng::Deserializer::from_str(text))?;
    let mut all: Value = serde_yaml_ng::from_str(text)?;
    all.apply_merge()?;
    Ok(all)
}

struct Document<'a> {
    file: &'a Path,
    blocks: &'a Mapping,
    /// Those of the blocks.
    names: Vec<&'a str>,
    /// The keys so far that have no effect.
    idle: BTreeSet<String>,
}

impl<'a> Document<'a> {
    fn named(&self, id: &str) -> Option<&'a str> {
        self.names.iter().copied().find(|name| name.eq_ignore_ascii_case(id))
    }

    fn main_block(&self, wanted: &str) -> Result<&'a str, String> {
        let only = self.names.first().copied().filter(|_| self.names.len() == 1);
        self.named(wanted).or(only).ok_or_else(|| {
            unknown("block", wanted, self.names.iter().copied()) + "; --block names the one to run"
        })
    }

    /// Returns the block, and the blocks that its tasks name.
    fn block(&mut self, id: &str, inherited: Mapping) -> Result<(Block, Vec<&'a str>), String> {
        let settings = self.settings(id, inherited)?;
        let listed = match settings.get("tasks") {
            Some(tasks) => tasks.as_sequence().map_or(std::slice::from_ref(tasks), Vec::as_slice),
            None => &[],
        };
        let known =
            TASKS.iter().flat_map(|(task, names)| names.split_whitespace().map(move |name| (*task, name)));
        let (mut tasks, mut others) = (Vec::new(), Vec::new());
        for word in listed.iter().filter(|word| !word.is_null()) {
            let word = word.as_str().unwrap_or_default();
            if let Some(other) = self.named(word).filter(|name| *name != id) {
                others.push(other);
            } else if let Some((task, _)) = known.clone().find(|(_, name)| name.eq_ignore_ascii_case(word)) {
                tasks.push(task);
            } else {
                let words = known.map(|(_, name)| name).chain(self.names.iter().copied());
                return Err(format!("{id}: {}", unknown("task", word, words)));
            }
        }
        Ok((Block { id: id.into(), tasks, settings, file: self.file.into() }, others))
    }

    /// Puts a block's own settings over those that it inherits. It inherits no tasks.
    fn settings(&mut self, id: &str, mut settings: Mapping) -> Result<Mapping, String> {
        settings.remove("tasks");
        let blocks = self.blocks;
        for (key, value) in
            blocks[id].as_mapping().ok_or_else(|| format!("{id} must be a map of settings"))?
        {
            let key = key.as_str().unwrap_or_default().to_lowercase();
            if IDLE_KEYS.split_whitespace().any(|known| known == key) {
                self.idle.insert(key.clone());
            } else if !KEYS.split(' ').any(|known| known == key) {
                let keys = KEYS.split(' ').chain(IDLE_KEYS.split_whitespace());
                return Err(format!("{id}: {}", unknown("key", &key, keys)));
            }
            settings.insert(key.into(), value.clone());
        }
        Ok(settings)
    }
}
