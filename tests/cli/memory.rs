//! Runs that are larger than the memory that ranklens may have.

use std::fmt::Write;
use std::fs;

use crate::mpi::Bench;
use crate::server::Server;
use crate::traces::with_body;

const RANKS: usize = 8;
const STEPS: usize = 25_000;
/// Some way below what the run takes without a limit.
const KIBIBYTES: usize = 120_000;

/// A bench with the trace `ring` and the empty folder `spill`. Rank 5 is late in every hundredth step.
fn ring() -> Bench {
    let mut body = String::from_iter((0..RANKS).map(|rank| format!("6 0 r{rank} P 0 rank-{rank}\n")));
    for step in 0..STEPS {
        let work = |rank: usize| if rank == 5 && step % 100 == 50 { 80 } else { 10 + (rank + step) % 3 };
        let time = |microseconds: usize| (100 * step + microseconds) as f64 / 1e6;
        for rank in 0..RANKS {
            let (start, sent) = (time(0), time(work(rank)));
            write!(body, "12 {start} S r{rank} work; 13 {sent} S r{rank}; 12 {sent} S r{rank} MPI_Send; ")
                .unwrap();
            write!(body, "15 {sent} L 0 m r{rank} {step}_{rank}; 13 {sent} S r{rank}; ").unwrap();
            writeln!(body, "12 {sent} S r{rank} MPI_Recv").unwrap();
        }
        for rank in 0..RANKS {
            let (end, sender) = (time(90), (rank + 1) % RANKS);
            writeln!(body, "16 {end} L 0 m r{rank} {step}_{sender}; 13 {end} S r{rank}").unwrap();
        }
    }
    let bench = Bench::new();
    fs::write(bench.path("ring"), with_body(&body)).unwrap();
    fs::create_dir(bench.path("spill")).unwrap();
    bench
}

#[test]
fn every_kind_of_limit_gives_the_same_answers_and_leaves_nothing() {
    let bench = ring();
    let cases = [
        (format!("ulimit -d {KIBIBYTES};"), "summary --json ring", "`ulimit -d`"),
        (format!("ulimit -m {KIBIBYTES};"), "waits --json ring", "`ulimit -m`"),
        (format!("ulimit -m {KIBIBYTES};"), "anomalies --list ring", "`ulimit -m`"),
        // The program's own code counts here.
        (format!("ulimit -v {};", 3 * KIBIBYTES), "compare --json ring ring", "`ulimit -v`"),
        (format!("ulimit -m {KIBIBYTES};"), "report ring -o -", "`ulimit -m`"),
    ];
    for (limit, command, source) in cases {
        let limited = bench.shell(&format!("{limit} ranklens --spill spill --threads 2 {command}"));
        assert!(
            limited.err.contains(&format!("{source} allows, so part of it is spilled to spill")),
            "{}",
            limited.err
        );
        let free = bench.shell(&format!("ranklens {command}"));
        assert!(!free.err.contains("spilled"));
        assert!(limited.ok() == free.ok(), "{command}");
        assert_eq!(fs::read_dir(bench.path("spill")).unwrap().count(), 0);
    }
}

#[test]
fn the_resident_size_stays_below_the_flag() {
    let bench = ring();
    let peak = |flags: &str| {
        let measure =
            "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL)";
        let report = "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)";
        let line = format!("python3 -c '{measure}; {report}' ranklens --threads 2 compare ring ring {flags}");
        bench.shell(&line).ok().trim().parse::<usize>().unwrap()
    };
    let (free, limited) = (peak(""), peak(&format!("--memory {KIBIBYTES}K --spill spill")));
    assert!(limited < KIBIBYTES && KIBIBYTES < free, "{limited} of {free}");
}

#[test]
fn the_page_zooms_to_single_calls_of_a_spilled_run() {
    let bench = ring();
    let (trace, limit) = (bench.path("ring"), format!("--memory={KIBIBYTES}K"));
    let [free, limited] = ["--threads=2", &limit].map(|flag| Server::of([trace.as_os_str(), flag.as_ref()]));
    let deep = "api/tile?block=0&level=16&index=40000";
    assert_eq!(limited.json(deep)["is_exact"], true);
    for route in [deep, "api/tile?block=0&level=0&index=0", "api/waits"] {
        assert!(limited.get(route) == free.get(route), "{route}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_is_a_clear_error() {
    let command = format!(
        "ranklens report ring ring ring ring -o page --threads 2 --memory {KIBIBYTES}K --spill spill"
    );
    let line =
        format!("unshare --map-root-user --mount sh -ec 'mount -t tmpfs -o size=20m none spill; {command}'");
    let bench = ring();
    bench.shell(&line).fails_with(1, "cannot be spilled to spill: No space left on device");
    assert_eq!(fs::read_dir(bench.path("")).unwrap().count(), 2, "only the trace and the folder");
}

#[test]
fn a_folder_that_cannot_be_used_matters_only_when_it_is_needed() {
    let bench = Bench::new();
    bench.shell("TMPDIR=absent ranklens summary --memory 100M $PROJECT/examples/runs/stencil.trace").ok();
    bench.shell("ranklens summary --spill absent -").fails_with(2, "--spill: absent is not a folder");
}
