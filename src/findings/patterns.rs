//! The patterns of waiting, in words.

use crate::analysis::waits::kind::Kind;

/// Each key of `patterns`, with what happened. `docs/waits.md` has the exact definitions.
const MEANINGS: [(&str, &str); Kind::NAMES.len()] = [
    ("late_sender", "a receive waited for its send to start"),
    ("wrong_order", "a receive waited for its send to start, while an earlier message lay ready"),
    ("late_receiver", "a send waited for its receive to be posted"),
    ("late_receiver_after_sender", "a call waited for a late sender, and then for a late receiver"),
    ("wait_at_barrier", "ranks waited at a barrier for the last to arrive"),
    ("wait_at_nxn", "ranks waited for the last to arrive, in a collective where all need all"),
    ("late_broadcast", "ranks waited for the root, whose data they needed"),
    ("early_reduce", "the root waited for the last rank to bring its data"),
    ("early_scan", "a rank waited in a scan for the ranks below it"),
    ("late_relay", "a rank was held in a collective by a late one, though it needed none of its data"),
    ("late_progress", "a call stood until a partner, which had begun its part, came back into MPI"),
    ("wait_at_finalize", "ranks had finished, and waited for the last to finish"),
    ("wait_at_new_communicator", "ranks waited for the last to join in making a communicator"),
    ("wait_at_window", "ranks waited for the last to reach a fence, or to make or free a window"),
    ("wait_at_file", "ranks waited for the last to reach a collective call on a file"),
    ("wait_for_neighbour", "a rank waited in a neighbourhood collective for a neighbour to arrive"),
    ("late_post", "a rank waited to access a window until its target called MPI_Win_post"),
    ("early_wait", "a target waited until the ranks that access its window called MPI_Win_complete"),
    ("wait_for_lock", "a rank waited for the lock on a window, which another rank held"),
];

/// A pattern's name in a table or a chart.
pub(crate) fn label(pattern: &str) -> String {
    pattern.replace('_', " ").replace("nxn", "N×N")
}

pub(super) fn meaning(pattern: &str) -> &'static str {
    MEANINGS.iter().find(|(key, _)| *key == pattern).expect("every pattern has words").1
}

/// One line for each of these patterns, in the order in which they first occur.
pub(crate) fn legend<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let distinct = indexmap::IndexSet::<_>::from_iter(patterns).into_iter();
    distinct.map(|pattern| format!("{}: {}", label(pattern), meaning(pattern))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_has_words() {
        assert_eq!(legend(Kind::NAMES).len(), Kind::NAMES.len());
    }
}
