//! What OTF2's records say of MPI, in the archives of `tests/programs/otf2_cases.py`.

use serde_json::{Value, json};

use crate::mpi::Bench;
use crate::otf2::table;
use crate::program::{corpus, items, ranklens_on};

struct Case(Bench);

impl Case {
    fn written(name: &str) -> Self {
        let bench = Bench::new();
        bench.shell(&format!("/usr/bin/python3 $PROJECT/tests/programs/otf2_cases.py run {name}")).ok();
        bench.shell("ranklens convert run --to csv -o tables").ok();
        Self(bench)
    }

    /// The milliseconds of each pattern that occurs, and the rank that caused most. A copy must say the same.
    fn waits(&self) -> Value {
        self.0.shell("ranklens convert run --to parquet -o copy").ok();
        let [own, of_copy] = ["run", "copy"].map(|run| {
            let found = self.0.json(&format!("waits {run}"));
            let patterns = found["patterns"].as_object().unwrap().iter();
            let patterns = patterns.map(|(name, time)| (name, (time.as_f64().unwrap() * 1e3).round() as u64));
            json!([Value::from_iter(patterns.filter(|&(_, time)| time > 0)), found["causes"][0]["rank"]])
        });
        assert_eq!(own, of_copy);
        own
    }

    /// Some columns of a table, sorted.
    fn rows(&self, name: &str, columns: &str) -> Vec<String> {
        let rows = table(&self.0.path("tables"), name).into_iter();
        let mut rows = Vec::from_iter(
            rows.map(|row| Vec::from_iter(columns.split(' ').map(|column| &*row[column])).join(" ")),
        );
        rows.sort();
        rows
    }

    fn problems(&self) -> Value {
        json!(items(&self.0.json("summary run")["problems"], "kind"))
    }
}

#[test]
#[ignore = "needs OTF2's library"]
fn waits_are_those_that_were_planted() {
    for (name, patterns, culprit) in [
        ("sparse_gather", json!({"early_reduce": 190}), 1),
        ("other_thread", json!({"late_sender": 186, "wrong_order": 186}), 0),
        ("cancels", json!({"late_sender": 40}), 0),
        ("spin", json!({"late_sender": 9 * 9 + 4}), 0),
        ("nonblocking", json!({"wait_at_nxn": 80, "late_progress": 10, "wait_at_barrier": 2 * 30}), 2),
        ("fence", json!({"wait_at_window": 2 * 90}), 2),
        ("post_and_start", json!({"late_post": 40, "early_wait": 140}), 0),
        ("locks", json!({"wait_for_lock": 80}), 0),
        ("files", json!({"wait_at_file": 2 * 20 + 2 * 50}), 1),
    ] {
        let case = Case::written(name);
        assert_eq!((case.waits(), case.problems()), (json!([patterns, culprit]), json!([])), "{name}");
    }
}

#[test]
#[ignore = "needs OTF2's library"]
fn a_wait_at_finalize_has_its_cause_after_init() {
    let case = Case::written("start_and_end");
    assert_eq!(case.waits(), json!([{"wait_at_finalize": 2 * 90}, 2]));
    assert_eq!(items(&case.0.json("waits run")["causes"], "place"), ["tidy"]);
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_causes_lead_with_the_ranks_that_scalasca_charges_most() {
    let results = std::fs::read(corpus("scalasca_results.json")).unwrap();
    let mut compared = 0;
    for (name, result) in serde_json::from_slice::<Value>(&results).unwrap().as_object().unwrap() {
        let theirs: Vec<f64> = serde_json::from_value(result["delay_cost_by_location"].clone()).unwrap();
        let mut ours = vec![0.0; theirs.len()];
        for cause in
            ranklens_on("waits --json", corpus("otf2").join(name)).json()["causes"].as_array().unwrap()
        {
            ours[cause["rank"].as_u64().unwrap() as usize] += cause["cost"].as_f64().unwrap();
        }
        let leaders = theirs.iter().filter(|&&cost| cost > 0.1 * theirs.iter().sum::<f64>()).count();
        let [theirs, ours] = [theirs, ours].map(|costs| {
            let mut ranks = Vec::from_iter(0..costs.len());
            ranks.sort_by(|&a, &b| costs[b].total_cmp(&costs[a]));
            ranks[..leaders].to_vec()
        });
        assert_eq!(ours, theirs, "{name}");
        compared += leaders;
    }
    assert!(compared > 0);
}

#[test]
#[ignore = "needs OTF2's library"]
fn each_receive_gets_its_own_message() {
    assert_eq!(Case::written("other_thread").rows("links", "bytes end"), ["111 0.291", "222 0.191"]);
    assert_eq!(Case::written("cancels").rows("links", "bytes"), ["222"]);
}

#[test]
#[ignore = "needs OTF2's library"]
fn accesses_lead_between_ranks_of_the_world() {
    assert_eq!(
        Case::written("fence").rows("links", "sender receiver bytes"),
        [
            "node/p0/main node/p1/main 300",
            "node/p0/main node/p2/main 100",
            "node/p0/main node/p2/main 8",
            "node/p1/main node/p0/main 200",
            "node/p1/main node/p2/main 4",
        ]
    );
}

#[test]
#[ignore = "needs OTF2's library"]
fn the_tables_have_what_the_records_say() {
    let case = Case::written("nonblocking");
    assert_eq!(case.rows("communicators", "size"), ["2", "3"]);
    let mut parts = case.rows("collectives", "pattern rank member bytes_sent bytes_received");
    parts.retain(|part| part.starts_with("AllToAll"));
    assert_eq!(parts, ["AllToAll 0 1 16 16", "AllToAll 2 0 16 16"]);

    let case = Case::written("files");
    assert_eq!(case.rows("operations", "act rank bytes"), ["Write 0 64", "Write 1 65", "Write 2 66"]);
    assert_eq!(case.rows("communicators", "size file"), ["3 ", "3 out.bin"]);

    assert_eq!(
        Case::written("fence").rows("operations", "act rank peer displacement"),
        ["Accumulate 0 1 -1", "Fetch 0 2 -1", "Fetch 1 2 -1", "Get 0 1 -1", "Put 0 2 -1"]
    );
    let polls = Case::written("spin").rows("polls", "failures has_succeeded");
    assert_eq!(polls, [&["0 true"][..], &["1 false"; 9]].concat());
}

#[test]
#[ignore = "needs OTF2's library"]
fn a_flush_of_the_tracers_buffer_is_not_the_programs_time() {
    let case = Case::written("flush");
    assert_eq!(case.problems(), json!(["buffer-flush"]));
    assert_eq!(case.0.json("anomalies run --function work")["count"], 0);
    let found = case.0.json("waits run");
    assert!(found["causes"][0]["place"].as_str().unwrap().ends_with("the tracer's buffer flush"), "{found}");
    let mut flushes = case.rows("states", "value rank depth start end");
    flushes.retain(|row| row.contains("flush"));
    assert_eq!(
        flushes,
        ["the tracer's buffer flush 0 1 0.3 0.8", "the tracer's buffer flush 1 0 0.319 0.819"]
    );
}

#[test]
#[ignore = "needs OTF2's library"]
fn pieces_give_way_to_the_whole_run_only_if_its_clocks_are_at_odds() {
    let notice = "a rank leaves a collective before another enters it";
    for (name, is_skewed) in [("skewed_barriers", true), ("sparse_exchange", false)] {
        let case = Case::written(name);
        let said = case.0.shell("ranklens convert run --to csv -o again 2>&1").ok();
        assert_eq!([said.contains(notice), said.contains("clock-skew")], [is_skewed; 2], "{name}: {said}");
    }
}
