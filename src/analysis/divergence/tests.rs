//! `races` against an exhaustive search, and the reference values that need the graph itself.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::meta_score::{Score, scores};
use crate::analysis::events::{EventGraph, Kind};
use crate::model::{
    self, Catalog, ContainerId, Envelope, Link, Links, Run, Tables, TrackKey, TypeId, Wildcard,
};

#[derive(Clone, Copy, Debug)]
enum Step {
    Send { to: usize, tag: i32 },
    Receive { from: Option<usize>, tag: Option<i32> },
}

/// A step of a rank.
type At = (usize, usize);

/// Each receive's send, and the order of all steps.
#[derive(Clone, Default)]
struct Execution {
    got: BTreeMap<At, At>,
    order: Vec<At>,
}

/// Calls `visit` with every execution and every beginning of one. Sends never block.
fn explore(
    program: &[Vec<Step>],
    mut so_far: Execution,
    seen: &mut BTreeSet<BTreeMap<At, At>>,
    visit: &mut impl FnMut(&Execution),
) {
    let next =
        |so_far: &Execution, rank: usize| (rank, so_far.order.iter().filter(|at| at.0 == rank).count());
    for (rank, steps) in program.iter().enumerate() {
        while let Some(Step::Send { .. }) = steps.get(next(&so_far, rank).1) {
            so_far.order.push(next(&so_far, rank));
        }
    }
    if !seen.insert(so_far.got.clone()) {
        return;
    }
    visit(&so_far);
    for (rank, sender) in
        (0..program.len()).flat_map(|rank| (0..program.len()).map(move |sender| (rank, sender)))
    {
        let Some(&Step::Receive { from, tag: wanted }) = program[rank].get(next(&so_far, rank).1) else {
            continue;
        };
        let fits = |at: &&At| matches!(program[at.0][at.1], Step::Send { to, tag } if at.0 == sender && to == rank && wanted.is_none_or(|wanted| wanted == tag));
        let oldest =
            so_far.order.iter().filter(fits).find(|at| !so_far.got.values().any(|taken| taken == *at));
        if let Some(&send) = oldest.filter(|_| from.is_none_or(|from| from == sender)) {
            let mut longer = so_far.clone();
            longer.got.insert(next(&so_far, rank), send);
            longer.order.push(next(&so_far, rank));
            explore(program, longer, seen, visit);
        }
    }
}

fn run_of(program: &[Vec<Step>], execution: &Execution) -> Run {
    let mut catalog = Catalog::default();
    let rank_type = catalog.container_type("Rank", TypeId::ROOT);
    let ranks =
        Vec::from_iter((0..program.len()).map(|_| catalog.add_child(ContainerId::ROOT, rank_type, "rank")));
    let mut links = Links::new(TrackKey {
        container: ContainerId::ROOT,
        type_id: catalog.named_type("Message", model::Kind::Link, TypeId::ROOT),
    });
    let time = |at: &At| execution.order.iter().position(|other| other == at).unwrap() as f64;
    for (receive, send) in &execution.got {
        let (Step::Send { tag, .. }, Step::Receive { from, tag: wanted }) =
            (program[send.0][send.1], program[receive.0][receive.1])
        else {
            unreachable!()
        };
        links.push(
            &Link {
                start: time(send),
                end: time(receive),
                from: ranks[send.0],
                to: ranks[receive.0],
                ..Link::default()
            },
            b"",
        );
        let wildcard = Some(Wildcard { source: from.is_none(), tag: wanted.is_none() });
        links.envelopes.push(Envelope {
            posted: time(receive),
            chosen: time(receive),
            send_done: f64::NAN,
            poster: ranks[receive.0],
            finisher: ranks[send.0],
            is_one_sided: false,
            digests: Default::default(),
            tag,
            communicator: 0,
            wildcard,
        });
    }
    Run::new("test", catalog, Tables { links: vec![links], ..Tables::default() }, Default::default())
}

#[test]
fn races_are_exactly_those_that_an_exhaustive_search_finds() {
    let mut counts = [0; 2];
    for seed in 0..400 {
        let (mut random, mut program) = (Rng::with_seed(seed), vec![Vec::new(); 4]);
        for _ in 0..8 {
            let (to, tag) = (random.usize(..4).min(random.usize(..4)), random.i32(0..2));
            let from = (to + random.usize(1..4)) % 4;
            program[from].push(Step::Send { to, tag });
            program[to].push(Step::Receive {
                from: (random.u8(..4) == 0).then_some(from),
                tag: random.bool().then_some(tag),
            });
        }
        let mut all = Vec::new();
        explore(&program, Execution::default(), &mut BTreeSet::new(), &mut |execution| {
            all.push(execution.clone())
        });
        let ours =
            random.choice(Vec::from_iter(all.iter().filter(|execution| execution.got.len() == 8))).unwrap();
        // A receive races if it can get another message while every other receive so far gets its own.
        let only_change = |other: &Execution| match Vec::from_iter(
            other.got.iter().filter(|(receive, send)| ours.got[*receive] != **send),
        )[..]
        {
            [(&receive, _)] => Some(receive),
            _ => None,
        };
        let expected = BTreeSet::from_iter(all.iter().filter_map(only_change));

        let run = run_of(&program, ours);
        let graph = EventGraph::new(&run, "").unwrap();
        let place = |at: u32| {
            let chain = graph.events[at as usize].chain as usize;
            (graph.calls.threads[chain].container.index() - 1, at as usize - graph.chains[chain].start)
        };
        let found = BTreeSet::from_iter(
            graph.alternatives(&Vec::from_iter(0..graph.chains.len() as u32)).receives().map(place),
        );
        assert_eq!(found, expected, "{seed}: {program:?}");
        counts[0] += found.len();
        counts[1] += graph
            .events
            .iter()
            .filter(|event| event.kind == Kind::Receive && graph.is_wildcard(event) == Some(true))
            .count();
    }
    assert!(counts[0] > 300 && counts[0] < counts[1] * 3 / 4, "the cases are one-sided: {counts:?}");
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_scores_and_kernels_have_their_reference_values() {
    for (name, squared) in [("amg-4", 306.0), ("race-16", 0.0), ("race-32", 1540.0)] {
        let runs = [1, 2].map(|run| {
            crate::open(format!("../shared/corpus/event-graphs/{name}-run{run}.graphml")).unwrap()
        });
        let graphs = runs.each_ref().map(|run| EventGraph::new(run, name).unwrap());
        let [a, b] =
            graphs.each_ref().map(|graph| super::kernels::features(graph, &vec![0; graph.events.len()], 1));
        assert_eq!(super::kernels::distances(&a, &b)[0][0], f64::sqrt(squared));
        let ours = scores(&graphs[0], Score::Successors, 0);
        let theirs = [1.679_014_093_488_114_1, 3.360_268_641_384_845_7, 4.796_925_886_274_05];
        assert!(
            name != "amg-4" || ours.iter().zip(theirs).all(|(ours, theirs)| (ours.0 - theirs).abs() < 1e-13)
        );
    }
}
