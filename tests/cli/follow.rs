//! `anomalies --follow`. Each test holds back the end of its input until it has seen the anomaly.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::mpi::{Bench, OPEN_MPI, launcher, line_of};
use crate::program::{EXAMPLE, items, ranklens, ranklens_on};
use crate::traces::{steps, with_body};

struct Follower(Child, Lines<BufReader<ChildStdout>>);

impl Follower {
    fn start(bench: &Bench, arguments: &str) -> Self {
        // If a line never comes, the test fails and does not hang.
        let mut command = bench.command(&format!(
            "exec timeout --foreground --signal KILL 300 ranklens anomalies --follow --json {arguments}"
        ));
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    #[track_caller]
    fn next(&mut self, kind: &str) -> Value {
        let line: Value = serde_json::from_str(&self.1.next().unwrap().unwrap()).unwrap();
        assert_eq!(line["kind"], kind, "{line}");
        line
    }

    fn summary(mut self) -> Value {
        let summary = self.next("summary");
        assert!(self.0.wait().unwrap().success());
        summary
    }
}

#[test]
fn a_growing_trace_is_followed_through_half_written_lines_to_its_end() {
    let bench = Bench::new();
    let mut follower = Follower::start(&bench, "run");
    let mut file = File::create(bench.path("run")).unwrap();
    write!(file, "{}12 1300 S a st", with_body(&format!("12 0 S a main\n{}", steps(0, 1300)))).unwrap();
    let first = follower.next("anomaly");
    assert_eq!((&first["start"], &first["frames"]), (&300.0.into(), &serde_json::json!(["main", "step"])));
    write!(file, "ep\n13 1300.05 S a\n13 1301 S a\n7 1301 P a\n").unwrap();
    assert_eq!(follower.next("anomaly")["start"], 1300.0);
    let summary = follower.summary();
    assert_eq!((&summary["count"], &summary["problems"]), (&2.into(), &serde_json::json!([])));
}

#[test]
fn following_says_that_it_leaves_clocks_as_they_are() {
    let calls = "12 5 S a MPI_Send\n15 5 L 0 m a k\n13 6 S a\n12 1 S b MPI_Recv\n16 2 L 0 m b k\n13 2 S b\n";
    let kinds = |problems: &Value| Vec::from_iter(items(problems, "kind").into_iter().map(Value::to_string));
    let whole = ranklens("summary --json -", with_body(calls)).json();
    assert!(kinds(&whole["problems"]).contains(&r#""clock-skew""#.into()), "{whole}");
    let followed = ranklens("anomalies --follow --json -", with_body(calls)).json();
    assert!(kinds(&followed["problems"]).contains(&r#""unaligned-clocks""#.into()), "{followed}");
}

#[test]
fn ctrl_c_prints_the_summary_of_a_pipe_that_is_still_open() {
    let mut follower = Follower::start(&Bench::new(), "-");
    follower.0.stdin.as_ref().unwrap().write_all(with_body(&steps(0, 400)).as_bytes()).unwrap();
    follower.next("anomaly");
    kill_process(Pid::from_child(&follower.0), Signal::INT).unwrap();
    let _open = follower.0.stdin.take();
    assert_eq!(follower.summary()["count"], 1);
}

#[test]
fn a_finished_input_gives_the_anomalies_that_it_gives_when_read_whole() {
    let sums =
        |answer: &Value| [&answer["count"], &answer["severity"], &answer["functions"]].map(Value::clone);
    for run in [EXAMPLE, "examples/runs/amg/run-1"] {
        let lines = ranklens_on("anomalies --follow --json", run).ok();
        let summary: Value = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
        assert_eq!(summary["count"], lines.lines().count() - 1);
        assert_eq!(summary["count"], ranklens_on("anomalies --json", run).json()["count"]);
        assert!(run != EXAMPLE || sums(&summary) == sums(&ranklens_on("anomalies --json", run).json()));
    }
    let text =
        ranklens("anomalies --follow - --rank 2 --min-severity 0.001", fs::read(EXAMPLE).unwrap()).ok();
    assert!(
        text.lines().next().unwrap().contains("rank-2  computing took")
            && text.contains("2 anomalies in 1 function"),
        "{text}"
    );
    ranklens_on("anomalies --follow", "tests/formats/parquet-1")
        .fails_with(1, "takes a recording or a Paje trace");
    ranklens("anomalies --follow --detector hbos -", "").fails_with(2, "only with the robust detector");
}

#[test]
#[ignore = "needs MPI"]
fn a_planted_delay_is_reported_before_its_job_ends() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, "tests/programs/patient.c");
    let mut follower = Follower::start(&bench, "run --rank 1 --function computation --min-severity 0.9");
    std::thread::scope(|scope| {
        let job = scope.spawn(|| {
            bench.shell(&format!("ranklens record -o run -- timeout 300 {} ./app", launcher(OPEN_MPI, 2)))
        });
        let delay = follower.next("anomaly");
        assert!(!job.is_finished());
        assert_eq!(
            delay["location"],
            format!("patient.c:{}", line_of("tests/programs/patient.c", "MPI_Barrier"))
        );
        File::create(bench.path("seen")).unwrap();
        job.join().unwrap().ok();
    });
    assert_eq!(follower.summary()["worst"][0]["rank"], 1);
}
