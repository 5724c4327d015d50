//! Which outputs are the same answer, and what is masked.

use super::answers::{Answer, Order, Outcome, Text};
use super::mask::Mask;

/// `|` parts the ranks, and `;` their lines.
fn printed(ranks: &str) -> Answer {
    let text = |(rank, lines): (usize, &str)| Text {
        name: format!("rank {rank}"),
        lines: lines.split(';').map(String::from).collect(),
        order: Order::OfRank,
    };
    Answer { outcome: Outcome::Status(0), texts: ranks.split('|').enumerate().map(text).collect() }
}

fn are_same(mask: &Mask, texts: [&str; 2], tolerance: f64) -> bool {
    let answers = texts.map(printed);
    mask.apply(&answers[0]).contrast(&mask.apply(&answers[1]), tolerance).is_none()
}

fn learnt(twins: [&str; 2]) -> Mask {
    let mut mask = Mask::default();
    mask.learn(twins.map(printed).each_ref(), 0.0);
    mask
}

#[test]
fn only_the_order_within_a_rank_counts() {
    let none = &Mask::default();
    assert!(are_same(none, ["task 1|task 2;task 3", "task 1;task 3|task 2"], 0.0));
    assert!(!are_same(none, ["got 1;got 2", "got 2;got 1"], 0.0));
    assert!(!are_same(none, ["a|b", "a|b;b"], 0.0));
    assert!(are_same(none, ["x =  1\r;", "x = 1"], 0.0));
}

#[test]
fn a_tolerance_is_relative_above_one_and_absolute_below() {
    let none = &Mask::default();
    assert!(are_same(none, ["x 1.0000001D+20 -1e-16", "x 1.0D+20 3e-16"], 1e-6));
    assert!(!are_same(none, ["x 1.00001", "x 1"], 1e-6));
    assert!(!are_same(none, ["9007199254740993", "9007199254740992"], 0.0));
}

#[test]
fn a_number_too_large_for_a_real_is_near_no_other() {
    let none = &Mask::default();
    assert!(!are_same(none, ["x 1.0E+400", "x 1.0"], 1e-6));
    assert!(are_same(none, ["x 1.0E+400", "x 1.0E+400"], 1e-6));
    assert_eq!(learnt(["id 3e812", "id 4e2"]).in_words(), ["id *"]);
}

#[test]
fn a_timing_is_masked_and_the_result_beside_it_is_not() {
    let mask = learnt(["sum 7 in 0.25 s;done", "sum 7 in 10.5 s;done"]);
    assert_eq!(mask.in_words(), ["sum 7 in * s"]);
    assert!(are_same(&mask, ["sum 7 in 1 s", "sum 7 in 2 s"], 0.0));
    assert!(!are_same(&mask, ["sum 7 in 1 s", "sum 8 in 1 s"], 0.0));
}

#[test]
fn a_result_that_begins_as_a_masked_line_does_is_not_masked() {
    let mask =
        learnt(["[app] uses abc;[app] sum 1;[app] a;[app] ok", "[app] uses x;[app] sum 1;[app] b;[app] ok"]);
    assert!(are_same(&mask, ["[app] uses q;[app] sum 1", "[app] uses r;[app] sum 1"], 0.0));
    assert!(!are_same(&mask, ["[app] sum 1", "[app] sum 2"], 0.0));
    assert!(!are_same(&mask, ["[app] ok", "[app] bad"], 0.0));
}

#[test]
fn words_counts_and_orders_that_vary_are_masked_too() {
    let mask = learnt(["file /tmp/abc;tick 1;a;b", "file /tmp/xyz;tick 1;tick 2;b;a"]);
    assert_eq!(mask.in_words(), ["file *", "tick *", "the order of the lines of rank 0"]);
    assert!(are_same(&mask, ["file /tmp/q;a;b", "b;a;tick 9"], 0.0));
    assert!(!are_same(&mask, ["a;b", "a"], 0.0));
}

#[test]
fn a_sum_over_threads_keeps_its_first_digits() {
    let mask = learnt(["energy 6291.3300000000011", "energy 6291.3300000000095"]);
    assert_eq!(mask.in_words(), ["energy about 6291.3300000000011"]);
    assert!(are_same(&mask, ["energy 6291.33", "energy 6291.3300000002"], 0.0));
    assert!(!are_same(&mask, ["energy 6291.33", "energy 6300.33"], 0.0));
}

#[test]
fn a_line_that_a_mask_hides_and_that_replays_repeat_is_found() {
    let hidden = |runs: [&str; 4]| {
        learnt([runs[0], runs[1]]).hidden_line(&runs.map(|run| Some(printed(run))), &[[0, 1]])
    };
    assert_eq!(learnt(["1 12;2 0.5", "1 12;2 0.7"]).in_words(), ["2 * (and 1 line like it)"]);
    assert_eq!(hidden(["1 12;2 0.5", "1 12;2 0.7", "1 21;2 0.6", "1 12;2 0.6"]).as_deref(), Some("1 12"));
    assert_eq!(hidden(["1 12;2 0.5", "1 12;2 0.7", "1 12;2 0.6", "1 12;2 0.6"]), None);
    assert_eq!(
        hidden(["note a", "note b", "note c;note bad", "note d;note bad"]).as_deref(),
        Some("note bad")
    );
}
