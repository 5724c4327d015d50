//! `scaling`, on runs with a planted limit.

use serde_json::{Value, json};

use crate::mpi::Bench;
use crate::program::items;
use crate::stepped::{Work, assert_has, findings, only_if, write};

/// `work` takes a rank, their number, and a step.
fn scaling(sizes: &[usize], flags: &str, work: impl Fn(usize, f64, usize) -> Work) -> Value {
    let bench = Bench::new();
    for &ranks in sizes {
        write(&bench, &format!("runs/{ranks}.trace"), (ranks, 16), |rank, step| {
            work(rank, ranks as f64, step)
        });
    }
    bench.json(&format!("scaling runs {flags}"))
}

const SIZES: [usize; 5] = [1, 2, 4, 8, 16];

#[test]
fn each_planted_limit_has_its_factor_and_its_function() {
    type Limit = fn(usize, f64, usize) -> (&'static str, f64);
    let cases: [(Limit, &str, &str); 5] = [
        (
            |rank, _, _| ("save", only_if(rank == 0, 0.05)),
            "load_balance",
            "save is a serial part: it runs on one rank",
        ),
        (|_, _, _| ("setup", 0.05), "computation", "setup is a serial part that all ranks repeat"),
        (
            |rank, size, _| {
                ("walk", rank as f64 * 4.0 / size / (size - 1.0).max(1.0) + only_if(size == 1.0, 2.0))
            },
            "load_balance",
            "walk is uneven",
        ),
        (
            |rank, size, step| ("turn", only_if(step % size as usize == rank, 0.05)),
            "serialisation",
            "turn is a serial part",
        ),
        (
            |_, size, _| ("MPI_Allreduce", 0.003 * size),
            "transfer",
            "MPI_Allreduce goes from 48.0 ms to 768 ms",
        ),
    ];
    for (limit, factor, words) in cases {
        let found =
            scaling(&SIZES, "", |rank, size, step| vec![("solve", 1.0 / size), limit(rank, size, step)]);
        assert_eq!([&found["mode"], &found["factor"]], ["strong", factor]);
        assert_eq!(findings(&found).len(), 1, "{:?}", findings(&found));
        assert_has(findings(&found)[0], &[words]);
    }
}

#[test]
fn perfect_scaling_of_either_kind_has_no_finding() {
    for (power, mode) in [(-1, "strong"), (0, "weak")] {
        let found = scaling(&[2, 8], "", |_, size, _| vec![("solve", size.powi(power))]);
        assert_eq!([&found["mode"], &found["findings"]], [&json!(mode), &json!([])]);
        assert!((found["runs"][1]["speedup"].as_f64().unwrap() - 4.0).abs() < 0.001);
    }
    assert_eq!(scaling(&[2, 8], "--strong", |_, _, _| vec![("solve", 1.0)])["factor"], "computation");
}

#[test]
fn what_is_poor_at_every_size_or_nearly_all_repeated_is_not_taken_for_good() {
    let poor =
        scaling(&[2, 8], "", |rank, size, _| vec![("solve", (0.1 + only_if(rank % 2 == 0, 1.0)) / size)]);
    assert_has(&findings(&poor).concat(), &["Load balance is only 55%", "solve is uneven"]);
    let repeated = scaling(&[1, 4], "", |_, size, _| vec![("solve", 0.1 / size), ("setup", 0.9)]);
    assert_eq!([&repeated["mode"], &repeated["factor"]], ["strong", "computation"]);
}

#[test]
fn a_forecast_names_what_will_dominate_and_needs_four_sizes() {
    let work = |rank, size: f64, _| {
        vec![("solve", 1.0 / size), ("save", only_if(rank == 0, 0.02)), ("MPI_Allreduce", 0.001 * size)]
    };
    let found = scaling(&SIZES, "--at 1000", work);
    assert_eq!(items(&found["functions"], "name")[..3], ["MPI_Allreduce", "save", "solve"]);
    assert_eq!(found["functions"][1]["model"], "320 ms");
    let [least, most] = ["least", "most"].map(|key| found["forecast"][key].as_f64().unwrap());
    assert!(least < 16.34 && 16.34 < most && least > 2.0, "{least} {most}");
    assert_has(
        findings(&found).last().unwrap(),
        &["At 1,000 ranks, MPI_Allreduce would dominate, with 16.0 s"],
    );

    let refused = scaling(&SIZES[..3], "--at 1000", work);
    assert_eq!([&refused["forecast"], &refused["functions"][0]["model"]], [&Value::Null; 2]);
    assert_has(findings(&refused).last().unwrap(), &["3 sizes are too few"]);
}

#[test]
fn one_size_and_a_run_without_mpi_are_refused() {
    let bench = Bench::new();
    write(&bench, "a", (2, 4), |_, _| vec![("solve", 1.0)]);
    write(&bench, "b", (4, 0), |_, _| Vec::new());
    bench.shell("ranklens scaling a a").fails_with(2, "at least two sizes");
    bench.shell("ranklens scaling a b").fails_with(1, "b: scaling needs MPI calls");
}
