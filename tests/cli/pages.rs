//! What the pages of steps and of source get. `web/tests` looks at the pages themselves.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::mpi::Bench;
use crate::program::{items, ranklens};
use crate::server::Server;
use crate::stepped::{only_if, write};
use crate::traces::with_body;

#[test]
fn the_map_of_steps_has_the_slow_rank_and_the_stall_where_they_were_planted() {
    let bench = Bench::new();
    let extra = |rank, step| only_if(rank == 1, 0.005) + only_if((rank, step) == (3, 450), 0.03);
    write(&bench, "run", (5, 500), |rank, step| vec![("solve", 0.01 + extra(rank, step))]);
    let server = Server::of([bench.path("run")]);
    let (steps, map) = (server.json("api/steps"), server.json("api/step_map?part=1"));
    assert_eq!([&steps["count"], &steps["slow"][0]["step"], &map["first"]], [500, 450, 401]);
    assert_eq!(map["slow"], json!([450]));
    let column = |step: usize| Vec::from_iter((0..5).map(|rank| &map["rows"][rank]["work"][step - 401]));
    assert_eq!(column(449), [1000, 1500, 1000, 1000, 1000]);
    assert_eq!(column(450), [1000, 1500, 1000, 4000, 1000]);
}

#[test]
fn ranks_that_run_ahead_of_a_stalled_one_show_no_stall() {
    let (ranks, mut clocks) = (0..4, [0.0_f64; 4]);
    let mut body = String::from_iter(ranks.clone().map(|rank| format!("6 0 r{rank} P 0 rank-{rank}\n")));
    for step in 1..=30 {
        // Each rank of a ring waits only for the one before it.
        let ready = clocks.map(|clock| clock + 0.01);
        let ready: [f64; 4] = std::array::from_fn(|rank| ready[rank] + only_if((rank, step) == (2, 10), 0.1));
        for rank in ranks.clone() {
            clocks[rank] = ready[rank].max(ready[(rank + 3) % 4]) + 1e-5;
            body +=
                &format!("12 {:.9} S r{rank} MPI_Sendrecv\n13 {:.9} S r{rank}\n", ready[rank], clocks[rank]);
        }
    }
    let bench = Bench::new();
    fs::write(bench.path("run"), with_body(&body)).unwrap();
    let map = Server::of([bench.path("run")]).json("api/step_map?part=0");
    let notable = items(&map["rows"], "spans").into_iter().map(|spans| spans.as_array().unwrap().len());
    assert_eq!(Vec::from_iter(notable), [0, 0, 1, 0]);
    assert_eq!(map["rows"][2]["work"][9], 11_000);
}

#[test]
fn one_stalled_rank_among_too_many_for_a_row_each_still_shows() {
    let bench = Bench::new();
    write(&bench, "run", (600, 12), |rank, step| {
        vec![("solve", 0.01 + only_if((rank, step) == (301, 7), 0.01))]
    });
    let map = Server::of([bench.path("run")]).json("api/step_map?part=0");
    let mut rows = map["rows"].as_array().unwrap().iter().filter(|row| row["work"][6] == 2000);
    assert_eq!([rows.next().map(|row| &row["ranks"]), rows.next()], [Some(&json!([300, 302])), None]);
}

#[test]
fn source_that_is_missing_or_changed_is_explained() {
    let bench = Bench::new();
    bench.shell("cp -r $PROJECT/examples/tour/mirror .").ok();
    let server = Server::within(&bench.path("."), ["mirror"]);
    let source = || server.json("api/hang")["places"][0]["source"].clone();
    let remark = || source()["remark"].as_str().map(String::from).unwrap_or_default();
    assert!(remark().contains("mirror.c, which was not found"), "{}", source());

    let file = bench.path("mirror.c");
    let save = |text: &str, time: SystemTime| {
        fs::write(&file, text).and_then(|()| File::open(&file)?.set_modified(time)).unwrap();
    };
    save("int main;\n", SystemTime::UNIX_EPOCH);
    assert!(remark().contains("has no line 12"), "{}", source());

    let text = include_str!("../../examples/tour/mirror.c");
    save(text, SystemTime::UNIX_EPOCH);
    assert_eq!(
        [&source()["lines"][3], &source()["remark"]],
        [&json!([12, text.lines().nth(11)]), &Value::Null]
    );
    save(text, SystemTime::UNIX_EPOCH + Duration::from_secs(4_000_000_000));
    assert!(remark().contains("was saved after the run"), "{}", source());
}

#[test]
fn questions_that_need_one_analysis_do_not_wait_for_each_other() {
    let server = &Server::of(["--threads", "1", "examples/tour/particles"]);
    std::thread::scope(|scope| {
        let asked =
            ["api/waits", "api/findings", "api/steps"].map(|route| scope.spawn(move || server.json(route)));
        asked.into_iter().for_each(|answer| assert!(!answer.join().unwrap().is_null()));
    });
}

#[test]
fn a_window_of_a_scaling_study_claims_nothing_of_computation() {
    let answer = ranklens("scaling examples/tour/np1 examples/tour/np2 --start 0.05 --end 0.08", "").ok();
    assert!(answer.contains("serialisation and transfer each"), "{answer}");
}
