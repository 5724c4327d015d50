//! A study's configuration, in DASHING's layout. Tasks are looked up in a table; nothing is executed.

use std::cell::Cell;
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
    let parse = || {
        let document = serde_yaml_ng::Deserializer::from_str(&text);
        Budget(&Cell::new(1 << 20)).deserialize(document).map_err(|error| error.to_string())?;
        let mut all: Value = serde_yaml_ng::from_str(&text).map_err(|error| error.to_string())?;
        all.apply_merge().map_err(|error| error.to_string())?;
        let blocks = all.as_mapping().ok_or("it must be a map of named blocks")?;
        let (names, mut idle) = (Vec::from_iter(blocks.keys().filter_map(Value::as_str)), Vec::new());
        let named = |id: &str| names.iter().copied().find(|name| name.eq_ignore_ascii_case(id));
        // Returns the block, and the blocks that its tasks name.
        let mut block = |id: &str, mut settings: Mapping| -> Result<(Block, Vec<&str>), String> {
            settings.remove("tasks");
            for (key, value) in
                blocks[id].as_mapping().ok_or_else(|| format!("{id} must be a map of settings"))?
            {
                let key = key.as_str().unwrap_or_default().to_lowercase();
                if IDLE_KEYS.split_whitespace().any(|known| known == key) {
                    idle.push(key.clone());
                } else if !KEYS.split(' ').any(|known| known == key) {
                    return Err(format!(
                        "{id}: {}",
                        unknown("key", &key, KEYS.split(' ').chain(IDLE_KEYS.split_whitespace()))
                    ));
                }
                settings.insert(key.into(), value.clone());
            }
            let listed = settings
                .get("tasks")
                .map(|tasks| tasks.as_sequence().cloned().unwrap_or(vec![tasks.clone()]));
            let (mut tasks, mut others) = (Vec::new(), Vec::new());
            let known = TASKS
                .iter()
                .flat_map(|(task, names)| names.split_whitespace().map(move |name| (*task, name)));
            for word in listed
                .iter()
                .flatten()
                .filter(|word| !word.is_null())
                .map(|word| word.as_str().unwrap_or_default())
            {
                match (
                    named(word).filter(|name| *name != id),
                    known.clone().find(|(_, name)| name.eq_ignore_ascii_case(word)),
                ) {
                    (Some(name), _) => others.push(name),
                    (_, Some((task, _))) => tasks.push(task),
                    _ => {
                        return Err(format!(
                            "{id}: {}",
                            unknown("task", word, known.map(|(_, name)| name).chain(names.iter().copied()))
                        ));
                    }
                }
            }
            Ok((Block { id: id.into(), tasks, settings, file: path.into() }, others))
        };
        let only = names.first().copied().filter(|_| names.len() == 1);
        let id = named(main).or(only).ok_or_else(|| {
            unknown("block", main, names.iter().copied()) + "; --block names the one to run"
        })?;
        let (main, mut others) = block(id, Mapping::new())?;
        others.extend(main.settings.contains_key("data").then_some(id).filter(|_| others.is_empty()));
        if others.len() > 100 {
            return Err(format!("{id} names more than 100 blocks, which is the limit"));
        }
        let data_sets = others
            .into_iter()
            .map(|id| Ok(block(id, main.settings.clone())?.0))
            .collect::<Result<_, String>>()?;
        idle.sort();
        idle.dedup();
        Ok(Config { main, data_sets, idle })
    };
    parse().map_err(|cause: String| Error::input(path.display(), cause))
}
