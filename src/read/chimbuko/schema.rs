//! The fields of Chimbuko's records that questions need, in every version from 4.0 to 7.
//! Times are in microseconds. Any number may be an integer, a real or null.

use std::borrow::Cow;

use serde::Deserialize;
use smallvec::SmallVec;

/// A record of any collection.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Record<'a> {
    #[serde(borrow)]
    pub func: Cow<'a, [u8]>,
    /// The call itself first, the outermost last.
    #[serde(borrow)]
    pub call_stack: Option<SmallVec<[StackFrame<'a>; 12]>>,
    pub pid: Option<f64>,
    pub rid: Option<f64>,
    pub tid: Option<f64>,
    pub entry: Option<f64>,
    pub exit: Option<f64>,
    pub runtime_total: Option<f64>,
    pub runtime_exclusive: Option<f64>,
    pub outlier_score: Option<f64>,
    pub algo_params: Option<Model>,
    /// What version 4.0 has in place of `algo_params`.
    pub func_stats: Option<Model>,
    pub hostname: Option<String>,

    // Of `metadata`:
    pub descr: Option<String>,
    pub value: Option<Box<serde_json::Value>>,

    // Of `func_stats`, which has its profile at the top level before version 5.5:
    #[serde(alias = "name")]
    pub fname: Option<String>,
    pub runtime_profile: Option<Box<Profile>>,
    pub exclusive: Option<Box<Model>>,
    pub inclusive: Option<Box<Model>>,

    // Of `counter_stats` and `ad_model`:
    pub counter: Option<String>,
    pub func_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StackFrame<'a> {
    #[serde(borrow)]
    pub func: Cow<'a, [u8]>,
    pub entry: Option<f64>,
    pub is_anomaly: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct Profile {
    pub exclusive_runtime: Model,
    pub inclusive_runtime: Model,
}

/// Running statistics, or a histogram in one of its three forms.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Model {
    pub count: Option<f64>,
    pub mean: Option<f64>,
    histogram: Option<Box<Model>>,
    #[serde(rename = "Bin Counts", alias = "Histogram Bin Counts")]
    counts: Vec<f64>,
    #[serde(rename = "Histogram Bin Edges")]
    edges: Vec<f64>,
    #[serde(rename = "First edge")]
    first_edge: Option<f64>,
    #[serde(rename = "Bin width")]
    width: Option<f64>,
}

impl Model {
    /// Each bin's lower edge, upper edge and count.
    pub fn bins(&self) -> impl Iterator<Item = (f64, f64, f64)> + Clone {
        let model = self.histogram.as_deref().unwrap_or(self);
        let edge = |at: usize| {
            model.edges.get(at).copied().or_else(|| Some(model.first_edge? + at as f64 * model.width?))
        };
        (0..model.counts.len()).map_while(move |at| Some((edge(at)?, edge(at + 1)?, model.counts[at])))
    }

    /// The mean, or the middle of a histogram's median bin.
    pub fn usual(&self) -> Option<f64> {
        if self.mean.is_some() {
            return self.mean.filter(|_| self.count != Some(0.0));
        }
        let mut above = self.bins().map(|(_, _, count)| count).sum::<f64>() / 2.0;
        let median = self.bins().find(|&(_, _, count)| {
            above -= count;
            count > 0.0 && above <= 0.0
        });
        median.map(|(from, to, _)| from.midpoint(to).max(0.0))
    }

    pub fn total(&self) -> f64 {
        self.count.unwrap_or(0.0) * self.mean.unwrap_or(0.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Collection {
    Anomalies,
    NormalCalls,
    Metadata,
    Functions,
    Counters,
    Models,
}

impl Collection {
    pub const ALL: [Self; 6] =
        [Self::Anomalies, Self::NormalCalls, Self::Metadata, Self::Functions, Self::Counters, Self::Models];

    pub fn name(self) -> &'static str {
        ["anomalies", "normalexecs", "metadata", "func_stats", "counter_stats", "ad_model"][self as usize]
    }

    pub fn named(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|collection| collection.name().as_bytes() == name)
    }
}

impl Record<'_> {
    /// JSON does not say which collection a record is from, but its fields do.
    pub fn collection(&self) -> Option<Collection> {
        let own_frame = self.call_stack.as_ref().and_then(|stack| stack.first());
        match self {
            _ if own_frame.is_some_and(|frame| frame.is_anomaly == Some(false)) => {
                Some(Collection::NormalCalls)
            }
            _ if !self.func.is_empty() => Some(Collection::Anomalies),
            Self { descr: Some(_), .. } => Some(Collection::Metadata),
            Self { runtime_profile: Some(_), .. } | Self { exclusive: Some(_), .. } => {
                Some(Collection::Functions)
            }
            Self { counter: Some(_), .. } => Some(Collection::Counters),
            Self { func_name: Some(_), .. } => Some(Collection::Models),
            _ => None,
        }
    }

    pub fn model(&self) -> Option<&Model> {
        self.algo_params.as_ref().or(self.func_stats.as_ref())
    }
}
