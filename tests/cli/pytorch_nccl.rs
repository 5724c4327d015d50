//! Distributed PyTorch over NCCL: a simulated job whose hosts run ahead of their devices, in the profiler's form.

use std::fs;

use serde_json::{Value, json};

use crate::mpi::Bench;
use crate::pytorch::assert_blames;
use crate::stepped::assert_has;

const STEPS: u64 = 10;
const RANKS: usize = 4;
const COMPUTE_STREAM: u64 = 7;
const NCCL_STREAM: u64 = 20;

/// In microseconds, for each rank.
#[derive(Clone, Copy)]
struct Plan {
    loading: [u64; RANKS],
    /// Each of twenty kernels before the reduction.
    layer: [u64; RANKS],
    /// A kernel beside the reduction.
    beside: [u64; RANKS],
    groups: &'static [&'static [usize]],
    has_metadata: bool,
}

const EVEN: Plan = Plan {
    loading: [1000; RANKS],
    layer: [500; RANKS],
    beside: [100; RANKS],
    groups: &[&[0, 1, 2, 3]],
    has_metadata: true,
};

#[derive(Default)]
struct Rank {
    events: Vec<Value>,
    /// When the host and the compute stream are free.
    host: u64,
    device: u64,
}

impl Rank {
    fn slice(&mut self, name: &str, (pid, tid): (u64, u64), start: u64, end: u64, args: Value) {
        self.events.push(json!({"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start, "dur": end - start, "args": args}));
    }

    fn on_host(&mut self, name: &str, start: u64, end: u64) {
        self.slice(name, (100, 100), start, end, json!({}));
        self.host = self.host.max(end);
    }

    /// Returns the flow's id.
    fn launch(&mut self, operator: &str) -> usize {
        let (now, id) = (self.host, self.events.len());
        self.on_host(operator, now, now + 20);
        self.on_host("cudaLaunchKernel", now + 5, now + 15);
        self.events.push(json!({"ph": "s", "id": id, "pid": 100, "tid": 100, "ts": now + 5, "cat": "ac2g", "name": "ac2g"}));
        id
    }

    fn kernel(&mut self, name: &str, id: usize, stream: u64, (start, end): (u64, u64), args: Value) {
        self.slice(name, (0, stream), start, end, args);
        self.events.push(json!({"ph": "f", "id": id, "pid": 0, "tid": stream, "ts": start, "cat": "ac2g", "name": "ac2g", "bp": "e"}));
    }

    fn compute(&mut self, operator: &str, length: u64) {
        let (id, start) = (self.launch(operator), self.host.max(self.device + 1));
        self.device = start + length;
        self.kernel("gemm", id, COMPUTE_STREAM, (start, self.device), json!({}));
    }

    /// Returns the flow of its reduction, and when that can start.
    fn until_reduction(&mut self, plan: &Plan, rank: usize) -> (usize, u64) {
        self.on_host("load", self.host, self.host + plan.loading[rank]);
        let start = self.host;
        (0..20).for_each(|layer| self.compute(&format!("aten::layer{layer}"), plan.layer[rank]));
        self.on_host("forward", start, self.host + 1);
        let reduction = (self.launch("c10d::allreduce_"), self.host.max(self.device + 1));
        // It starts just before the last kernel has ended, as with a programmatic dependent launch.
        self.device -= 2;
        self.compute("aten::beside", plan.beside[rank]);
        reduction
    }
}

fn simulate(plan: Plan) -> Bench {
    let mut ranks: [Rank; RANKS] = std::array::from_fn(|_| Rank { host: 1000, ..Rank::default() });
    for step in 0..STEPS {
        for (name, members) in plan.groups.iter().enumerate() {
            let starts = Vec::from_iter(members.iter().map(|&rank| ranks[rank].host));
            let reductions =
                Vec::from_iter(members.iter().map(|&rank| ranks[rank].until_reduction(&plan, rank)));
            let end = reductions.iter().map(|own| own.1).max().unwrap() + 300;
            let metadata = json!({"Collective name": "allreduce", "Process Group Name": name.to_string(), "In msg nelems": 8, "dtype": "Float"});
            for ((&rank, (id, start)), first) in members.iter().zip(reductions).zip(starts) {
                let (own, args) =
                    (&mut ranks[rank], if plan.has_metadata { metadata.clone() } else { json!({}) });
                own.kernel(
                    "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)",
                    id,
                    NCCL_STREAM,
                    (start, end),
                    args,
                );
                own.device = own.device.max(end);
                own.compute("aten::add_", 200);
                own.on_host("cudaStreamSynchronize", own.host, own.device + 5);
                own.on_host(&format!("ProfilerStep#{step}"), first, own.host + 1);
            }
        }
    }
    let bench = Bench::new();
    fs::create_dir(bench.path("run")).unwrap();
    for (rank, own) in ranks.iter().enumerate() {
        let groups = plan
            .groups
            .iter()
            .enumerate()
            .filter(|(_, members)| members.contains(&rank) && plan.has_metadata);
        let groups = Vec::from_iter(groups.map(|(name, members)| json!({"pg_name": name.to_string(), "backend_config": "cuda:nccl", "ranks": members})));
        let info = json!({"backend": "nccl", "rank": rank, "world_size": RANKS, "pg_config": groups});
        fs::write(
            bench.path(&format!("run/{rank}.json")),
            json!({"distributedInfo": info, "traceEvents": own.events}).to_string(),
        )
        .unwrap();
    }
    bench
}

fn waits(plan: Plan) -> Value {
    simulate(plan).json("waits run")
}

#[test]
fn an_even_job_has_no_waiting() {
    let waits = waits(EVEN);
    assert_eq!(
        [&waits["total"], &waits["unjudged"], &waits["findings"]],
        [&json!(0.0), &json!(0.0), &json!([])]
    );
}

#[test]
fn a_slow_host_is_named_with_or_without_the_kernels_metadata() {
    for has_metadata in [true, false] {
        let waits = waits(Plan { loading: [1000, 1000, 21000, 1000], has_metadata, ..EVEN });
        assert_blames(&waits, 2, "load", 3.0 * 0.2);
        assert_eq!(waits["waiting"][0]["frames"][1], "aten::add_");
    }
}

#[test]
fn a_slow_kernel_counts_for_the_annotation_that_launched_it_long_before() {
    let waits = waits(Plan { layer: [500, 1500, 500, 500], ..EVEN });
    assert_has(
        waits["findings"][0]["text"].as_str().unwrap(),
        &["Rank 1 caused 100% of it, in forward and what it calls."],
    );
    assert_has(waits["causes"][0]["place"].as_str().unwrap(), &[" > gemm"]);
    assert!((waits["total"].as_f64().unwrap() - 3.0 * 0.199).abs() < 0.01, "{}", waits["total"]);
}

#[test]
fn waiting_that_a_kernel_hides_is_none() {
    let waits =
        waits(Plan { loading: [1000, 1000, 21000, 1000], beside: [25000, 25000, 5000, 25000], ..EVEN });
    assert_eq!(waits["total"], 0.0);
}

#[test]
fn groups_are_kept_apart() {
    let waits = waits(Plan { loading: [1000, 1000, 21000, 1000], groups: &[&[0, 2], &[1, 3]], ..EVEN });
    assert_blames(&waits, 2, "load", 0.2);
    assert_eq!(waits["waiting"].as_array().unwrap().len(), 1);
}

#[test]
fn groups_that_nothing_names_are_not_taken_for_one() {
    let waits = waits(Plan {
        loading: [1000, 9000, 1000, 9000],
        groups: &[&[0, 2], &[1, 3]],
        has_metadata: false,
        ..EVEN
    });
    assert_eq!(waits["total"], 0.0);
}

#[test]
fn a_group_is_known_from_a_list_as_text_and_a_rank_from_several_files() {
    let bench = simulate(Plan { loading: [1000, 1000, 21000, 1000], groups: &[&[0, 2], &[1, 3]], ..EVEN });
    for rank in 0..RANKS {
        let path = bench.path(&format!("run/{rank}.json"));
        let mut trace: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let ranks = &mut trace["distributedInfo"]["pg_config"][0]["ranks"];
        *ranks = ranks.to_string().into();
        fs::write(&path, trace.to_string()).unwrap();
        for event in trace["traceEvents"].as_array_mut().unwrap() {
            event["ts"] = (event["ts"].as_u64().unwrap() + 1_000_000).into();
        }
        fs::write(bench.path(&format!("run/{rank}.later.json")), trace.to_string()).unwrap();
    }
    assert_blames(&bench.json("waits run"), 2, "load", 0.4);
}
