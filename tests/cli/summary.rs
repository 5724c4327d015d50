//! `summary`, on traces whose answers are worked out by hand.

use serde_json::{Value, json};

use crate::program::{EXAMPLE, items, ranklens, ranklens_on};
use crate::traces::with_body;

fn summary(body: &str) -> Value {
    ranklens("summary --json -", with_body(body)).json()
}

#[test]
fn the_example_shows_its_overloaded_rank_and_its_ring() {
    let summary = ranklens_on("summary --json", EXAMPLE).json();
    assert_eq!(summary["balance"]["most"]["container"], "rank-5");
    assert_eq!(items(&summary["messages"], "count"), [150; 16]);
    assert_eq!(items(&summary["messages"], "bytes"), [150 * 256 * 8; 16]);
    assert!(ranklens_on("summary", EXAMPLE).ok().contains("rank-5 works for"));
}

#[test]
fn exclusive_time_leaves_out_children_and_recursion_counts_once() {
    let summary =
        summary("12 0 S a f; 12 1 S a g; 12 2 S a f; 13 4 S a; 13 5 S a; 13 9 S a; 12 9 S b f; 13 10 S b");
    let column = |key| items(&summary["profile"], key);
    assert_eq!(column("name"), ["f", "g"]);
    assert_eq!(column("count"), [3, 1]);
    assert_eq!(column("exclusive"), [8.0, 2.0]);
    assert_eq!(column("inclusive"), [10.0, 4.0]);
    assert_eq!(column("imbalance"), [1.75, 2.0]);
}

#[test]
fn balance_compares_the_time_outside_mpi() {
    let balance = &summary("12 2 S a MPI_Barrier; 12 6 S b MPI_Barrier; 13 8 S a; 13 8 S b")["balance"];
    assert_eq!([&balance["mean"], &balance["imbalance"], &balance["mpi_share"]], [4.0, 1.5, 0.5]);
    assert_eq!(balance["most"], json!({"container": "beta", "time": 6.0}));
}

#[test]
fn the_quirks_of_pj_dump_stay_out_of_the_model() {
    let summary = summary("12 0,5 S a x; 7 1 P a; 13 2 S a; 12 9 S b y; 17 3 E b e");
    assert_eq!(summary["end"], 9.0);
    assert_eq!(items(&summary["profile"], "exclusive"), [1.5, 0.0]);
    assert_eq!(items(&summary["problems"], "kind"), ["decimal-comma", "early-destroy"]);
}

#[test]
fn containers_of_one_name_get_different_paths() {
    let summary = summary("6 0 t T a w; 6 0 u T a w; 6 0 v T b w; 6 0 x P 0 alpha/w");
    let expected = ["alpha", "alpha/w", "alpha/w~2", "beta", "beta/w", r"alpha\/w"];
    assert_eq!(items(&summary["containers"], "path"), expected);
}

fn pairs(body: &str) -> Vec<String> {
    let describe =
        |pair: &Value| format!("{} {} {}", pair["from"], pair["to"], pair["inferred"]).replace('"', "");
    summary(body)["messages"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn wildcard_receives_are_paired_only_when_the_counts_and_times_allow() {
    assert_eq!(pairs("15 1 L 0 m a 1_2_7_1; 16 2 L 0 m b -1_2_7_2"), ["alpha beta 1"]);
    assert_eq!(pairs("15 1 L 0 m a 1_2_7_1; 16 2 L 0 m b -1_2_-444_2"), ["alpha beta 1"]);
    assert!(pairs("15 1 L 0 m a 1_2_7_1; 16 2 L 0 m b -1_2_8_2").is_empty());
    assert!(pairs("15 1 L 0 m a 1_2_7_1; 15 1 L 0 m a 1_2_7_2; 16 2 L 0 m b -1_2_7_3").is_empty());
    assert!(pairs("16 1 L 0 m b -1_2_7_1; 15 2 L 0 m a 1_2_7_2").is_empty());
}

#[test]
fn the_keys_of_an_exchange_that_agree_by_accident_are_paired_anew() {
    let exchange = "12 1 S a PMPI_Sendrecv; 15 1 L 0 m a 1_1_0_1; 12 1 S b PMPI_Sendrecv; 15 1 L 0 m b 2_0_0_2; \
                    13 2 S a; 16 2 L 0 m a 1_1_0_1; 13 2 S b; 16 2 L 0 m b 0_2_0_3";
    assert_eq!(pairs(exchange), ["alpha beta 1", "beta alpha 1"]);
}

#[test]
fn names_cannot_steer_the_terminal() {
    let outcome = ranklens("summary -", with_body("12 1 S a \u{1b}[2Jx; 13 2 S a; 17 3 \u{7}E a e"));
    assert!(outcome.out.contains(r"\u{1b}[2Jx") && !outcome.out.contains(['\u{1b}', '\u{7}']));
}
