//! A sentence about a run, and where its evidence is.

use serde::Serialize;

/// Something that stands out.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// It, in a few sentences.
    pub text: String,
    /// What shows more: a command such as `waits`, or `profile`, `balance`, `messages` or `unfinished`.
    pub topic: &'static str,
    /// The time at stake, summed over the ranks, if there is one.
    pub time: Option<f64>,
    /// The function that it is about, if any.
    pub function: Option<String>,
}

impl Finding {
    pub(crate) fn new(topic: &'static str, text: String) -> Self {
        Self { text, topic, time: None, function: None }
    }
}
