//! Makes a sampled run from a script, so that every figure in it is known.
//!
//! Two ranks take steps, each of which ends in an `MPI_Allreduce`. A step is a list of pieces such as
//! `Running 10 solve>dot`: a thread's state, milliseconds, and the stack under `main`. `Stolen` has no samples.
//! Counts of the step may follow a piece, as in `minor_faults=9`. A piece that begins with `@` is that of
//! the rank's second thread, and one that begins with `!` lies in the MPI call, once both ranks are there.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;

use crate::copies::converted;
use crate::mpi::Bench;
use crate::sampled_tables::write_table;
use crate::traces::with_body;

pub const STEPS: usize = 600;
/// In microseconds, as all times here.
const PERIOD: u64 = 2500;
const CALL: u64 = 20;
const COUNTS: [&str; 6] =
    ["sleeps", "preemptions", "minor_faults", "major_faults", "bytes_read", "bytes_written"];
const SYSTEM: [&str; 3] = ["usleep", "write", "memset"];

#[derive(Default)]
struct Script {
    events: Vec<(u64, String)>,
    /// With their containers, and in order of time for each.
    samples: Vec<(usize, String)>,
    stretches: Vec<(usize, String)>,
    stacks: Vec<String>,
    stack_ids: HashMap<(usize, String), usize>,
}

fn seconds(time: u64) -> f64 {
    time as f64 / 1e6
}

impl Script {
    /// A function lies in `a.c`, at the line after its `:` or else at 1. One whose name has `lib` has no source.
    /// Braces stand for angle brackets.
    fn stack(&mut self, frames: &str) -> usize {
        let add = |caller: usize, frame: &str| {
            let (name, line) = frame.rsplit_once(':').unwrap_or((frame, "1"));
            let (name, place, owner) = match name {
                "runtime" => ("[OpenMP runtime]", ",".into(), "OpenMp"),
                _ if name.starts_with("MPI_") => (name, ",".into(), "Mpi"),
                _ if SYSTEM.contains(&name) => (name, "libc.so,".into(), "System"),
                _ if name.contains("lib") => (name, "libx.so,".into(), "Program"),
                _ => (name, format!("src/a.c,{line}"), "Program"),
            };
            let name = name.replace('{', "<").replace('}', ">");
            *self.stack_ids.entry((caller, frame.into())).or_insert_with(|| {
                let parent = if caller == 0 { String::new() } else { caller.to_string() };
                self.stacks.push(format!("{},{parent},{name},{place},{owner}", self.stacks.len() + 1));
                self.stacks.len()
            })
        };
        ["main"].into_iter().chain(frames.split('>').filter(|frame| !frame.is_empty())).fold(0, add)
    }

    /// Returns the end of the pieces, and how long was spent in each state.
    fn play<'a>(
        &mut self,
        container: usize,
        mut time: u64,
        pieces: impl Iterator<Item = &'a str>,
    ) -> (u64, HashMap<&'a str, u64>) {
        let mut sums = HashMap::new();
        for piece in pieces {
            let mut words = piece.split(' ');
            let (state, length) = (words.next().unwrap(), words.next().unwrap().parse::<f64>().unwrap());
            let (stack, end) = (self.stack(words.next().unwrap_or("")), time + (length * 1e3) as u64);
            *sums.entry(state).or_default() += end - time;
            for (name, count) in words.map(|word| word.split_once('=').unwrap()) {
                *sums.entry(name).or_default() += count.parse::<u64>().unwrap();
            }
            for tick in (time / PERIOD + 1..=end / PERIOD).filter(|_| state != "Stolen") {
                let (at, weight) = (seconds(tick * PERIOD), seconds(PERIOD));
                self.samples.push((container, format!("{at},{weight},{state},{stack}")));
            }
            time = end;
        }
        (time, sums)
    }

    /// Returns its end.
    fn compute(&mut self, rank: usize, start: u64, step: &str) -> u64 {
        self.play(rank + 3, start, step.split("; ").filter_map(|piece| piece.strip_prefix('@')));
        let (end, sums) =
            self.play(rank + 1, start, step.split("; ").filter(|piece| !piece.starts_with(['@', '!'])));
        let sum = |key| sums.get(key).copied().unwrap_or(0);
        let times =
            [start, end, sum("Running") + sum("Kernel"), sum("Queued")].map(|time| seconds(time).to_string());
        let counts = COUNTS.map(|key| sum(key).to_string());
        self.stretches.push((rank + 1, format!("{},{}", times.join(","), counts.join(","))));
        self.state(rank, "computation", start, end);
        end
    }

    /// Returns its end.
    fn reduce(&mut self, rank: usize, start: u64, met: u64, step: &str) -> u64 {
        let waiting = format!("Running {} MPI_Allreduce", (met + CALL - start) as f64 / 1e3);
        let pieces =
            [&*waiting].into_iter().chain(step.split("; ").filter_map(|piece| piece.strip_prefix('!')));
        let (end, _) = self.play(rank + 1, start, pieces);
        self.state(rank, "MPI_Allreduce", start, end);
        end
    }

    fn state(&mut self, rank: usize, name: &str, start: u64, end: u64) {
        self.push(rank, name, start);
        self.pop(rank, end);
    }

    fn push(&mut self, rank: usize, name: &str, time: u64) {
        self.events.push((time, format!("12 {} S {} {name}", seconds(time), ["a", "b"][rank])));
    }

    fn pop(&mut self, rank: usize, time: u64) {
        self.events.push((time, format!("13 {} S {}", seconds(time), ["a", "b"][rank])));
    }
}

fn by_container(header: &str, mut rows: Vec<(usize, String)>) -> String {
    rows.sort_by_key(|row| row.0);
    rows.iter().fold(format!("container_id,{header}\n"), |mut text, (container, row)| {
        writeln!(text, "{container},{row}").unwrap();
        text
    })
}

/// Has the run as `run`, and without its samples as `trace`. A step lies in the function that `site_of` numbers.
pub fn scripted_at(
    site_of: impl Fn(usize, usize) -> usize,
    step_of: impl Fn(usize, usize) -> String,
) -> Bench {
    let (mut script, mut clocks) = (Script::default(), [0; 2]);
    (0..2).for_each(|rank| script.push(rank, "main", 0));
    for number in 0..STEPS {
        let steps = [0, 1].map(|rank| step_of(rank, number));
        (0..2).for_each(|rank| script.push(rank, &format!("site{}", site_of(rank, number)), clocks[rank]));
        let ends = [0, 1].map(|rank| script.compute(rank, clocks[rank], &steps[rank]));
        clocks = [0, 1].map(|rank| script.reduce(rank, ends[rank], ends[0].max(ends[1]), &steps[rank]));
        (0..2).for_each(|rank| script.pop(rank, clocks[rank]));
    }
    (0..2).for_each(|rank| script.pop(rank, clocks[rank]));
    script.events.sort_by_key(|event| event.0);

    let (bench, lines) = (Bench::new(), Vec::from_iter(script.events.into_iter().map(|event| event.1)));
    let run = &bench.path("run");
    fs::write(bench.path("trace"), with_body(&lines.join("; "))).unwrap();
    converted(&bench.path("trace"), "parquet", run);
    let containers =
        ["0,,0,0,,", "1,0,alpha,1,0,0", "2,0,beta,1,1,0", "3,1,worker,2,0,1", "4,2,worker,2,1,1"]
            .map(|row| format!("{row},0.0,{}\n", seconds(clocks[0].max(clocks[1]))));
    let header = "container_id,parent_id,name,type_id,rank,thread,start,end";
    write_table(run, "containers", &format!("{header}\n{}", containers.concat()));
    write_table(
        run,
        "stacks",
        &format!("stack_id,parent_id,function,file,line,owner\n{}", script.stacks.join("\n")),
    );
    write_table(run, "samples", &by_container("time,weight,state,stack_id", script.samples));
    write_table(
        run,
        "stretches",
        &by_container(&format!("start,end,cpu,queued,{}", COUNTS.join(",")), script.stretches),
    );
    bench
}

/// `step_of` takes a rank and the number of a step.
pub fn scripted(step_of: impl Fn(usize, usize) -> String) -> Bench {
    scripted_at(|_, _| 0, step_of)
}
