//! `diff` and `races`, on made-up graphs, on ANACIN-X's, and on real MPI programs.

use std::fmt::Write;
use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::mpi::{Bench, OPEN_MPI, line_of};
use crate::program::{EXAMPLE, corpus, items, ranklens, ranklens_on, unpacked};

/// GraphML of ranks whose events are `>2` (send to rank 2), `<2` (receive from it), or a collective's name.
fn graphml(ranks: &[impl AsRef<str>]) -> String {
    let keys = ["event_type", "process_id", "mpi_function"]
        .map(|name| format!(r#"<key id="{name}" attr.name="{name}"/>"#));
    let (mut nodes, mut edges, mut counts) = (String::new(), String::new(), std::collections::HashMap::new());
    for (rank, events) in ranks.iter().enumerate() {
        for (at, event) in events.as_ref().split_whitespace().enumerate() {
            let count = *counts.entry((rank, event)).and_modify(|count| *count += 1).or_insert(0);
            let (id, kind, function) = match event.split_at(1) {
                (">", to) => (format!("s{rank}-{to}-{count}"), "send", "Send"),
                ("<", from) => (format!("r{from}-{rank}-{count}"), "recv", "Recv"),
                _ => (format!("c{rank}-{at}"), "", event),
            };
            write!(nodes, r#"<node id="{id}"><data key="event_type">{kind}</data><data key="process_id">{rank}</data><data key="mpi_function">MPI_{function}</data></node>"#).unwrap();
            id.strip_prefix('s')
                .iter()
                .for_each(|rest| write!(edges, r#"<edge source="s{rest}" target="r{rest}"/>"#).unwrap());
        }
    }
    format!("<graphml>{}<graph>{nodes}{edges}</graph></graphml>", keys.concat())
}

fn diff_of(flags: &str, texts: &[String]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    (1..)
        .zip(texts)
        .for_each(|(run, text)| fs::write(folder.path().join(format!("{run}.graphml")), text).unwrap());
    ranklens_on(&format!("diff --strict --json {flags}"), &folder).json()
}

fn kinds(found: &Value) -> Vec<String> {
    found["sites"]
        .as_array()
        .unwrap()
        .iter()
        .map(|site| format!("{} {}", site["kind"], site["call"]).replace('"', ""))
        .collect()
}

#[test]
fn a_race_is_told_from_what_follows_it() {
    let (first, other) =
        (graphml(&["<1 >1 <2 >2", ">0 <0", ">0 <0"]), graphml(&["<2 >2 <1 >1", ">0 <0", ">0 <0"]));
    let found = diff_of("", &[first.clone(), other.clone(), first, other]);
    assert_eq!(kinds(&found), ["race MPI_Recv", "consequence MPI_Send"]);
    assert_eq!(
        [&found["differing_receives"], &found["groups"], &found["sites"][0]["inferred"]],
        [&json!(4), &json!([[1, 3], [2, 4]]), &json!(true)]
    );
}

#[test]
fn an_extra_message_or_call_disturbs_nothing_else() {
    let with = |extra: [&str; 2]| {
        graphml(&[
            format!("<1 <2 Barrier {} <1 <2 <1 <2", extra[0]),
            format!(">0 >2 Barrier {} >2 >0 >2 >0", extra[1]),
            "<1 >0 Barrier <1 >0 <1 >0".into(),
        ])
    };
    let found = diff_of("", &[with(["", ""]), with(["<1", ">0 Put"])]);
    assert_eq!([&found["differing_receives"], &found["unpaired_messages"]], [0, 1]);
    assert_eq!(kinds(&found), ["program MPI_Send", "program MPI_Put", "consequence MPI_Recv"]);
}

#[test]
fn a_barrier_hides_no_cause_but_a_reduction_carries_one() {
    let run = |between: &str, [receives, sends]: [&str; 2]| {
        graphml(&[
            format!("{receives} {between}"),
            format!(">0 {between} {sends}"),
            format!(">0 {between} <1"),
            format!("{between} <1"),
        ])
    };
    let pair = |between| [run(between, ["<1 <2", ">2 >3"]), run(between, ["<2 <1", ">3 >2"])];
    assert_eq!(kinds(&diff_of("", &pair("Barrier"))), ["race MPI_Recv", "program MPI_Send"]);
    assert_eq!(kinds(&diff_of("", &pair("Allreduce"))), ["race MPI_Recv", "consequence MPI_Send"]);
}

#[test]
fn a_cause_is_not_taken_for_the_effect_of_a_race_that_comes_after_it() {
    let first = graphml(&[">1 <1 <2 >3", "<0 >0", ">0", "<0"]);
    let second = graphml(&["<2 <1 >2 >3", ">0", ">0 <0", "<0"]);
    for runs in [[first.clone(), second.clone()], [second, first]] {
        assert_eq!(kinds(&diff_of("", &runs))[0], "program MPI_Send");
    }
}

#[test]
fn a_scan_carries_news_only_upwards() {
    let run = |[accesses, receives, sends]: [&str; 3]| {
        graphml(&[
            format!(">1 Scan {accesses}"),
            format!("{receives} Scan"),
            format!(">1 Scan {sends}"),
            "Scan <2".into(),
            "Scan <2".into(),
        ])
    };
    let found = diff_of("", &[run(["Put Get", "<0 <2", ">3 >4"]), run(["Get Put", "<2 <0", ">4 >3"])]);
    let mut kinds = kinds(&found);
    kinds.sort();
    assert_eq!(kinds, ["consequence MPI_Send", "program MPI_Get", "program MPI_Put", "race MPI_Recv"]);
}

#[test]
fn a_message_that_is_taken_at_another_point_is_a_difference() {
    let found = diff_of("", &[graphml(&[">1 <1", ">0 <0"]), graphml(&["<1 >1", ">0 <0"])]);
    assert_eq!(kinds(&found), ["unknown MPI_Send"]);
}

#[test]
fn a_cut_end_is_no_difference_and_is_named() {
    let whole = fs::read_to_string(EXAMPLE).unwrap();
    let lines = Vec::from_iter(whole.split_inclusive('\n'));
    let folder = tempfile::tempdir().unwrap();
    let cut = folder.path().join("cut.trace");
    for kept in [lines.len() - 37, lines.len() / 2, lines.len() / 3 + 1] {
        fs::write(&cut, lines[..kept].concat()).unwrap();
        for runs in [format!("{EXAMPLE} {}", cut.display()), format!("{} {EXAMPLE}", cut.display())] {
            let found = ranklens(&format!("diff --json {runs}"), "").json();
            assert_eq!((&found["sites"], &found["unpaired_messages"]), (&json!([]), &json!(0)), "{kept}");
            assert!(found["unseen"][0].as_str().unwrap().contains("after their traces end"));
        }
    }
}

#[test]
fn only_what_was_seen_is_called_identical() {
    let itself = |run: &str| ranklens(&format!("diff --check {run} {run}"), "").ok();
    assert!(itself("examples/runs/amg/run-1").contains("communicate identically"));
    let text = itself(EXAMPLE);
    assert!(
        !text.contains("identically") && text.contains("cannot tell which receives were wildcards"),
        "{text}"
    );
    let races = ranklens("races -", graphml(&["Iprobe <1", ">0 Put"])).ok().replace("\n   ", "");
    assert!(races.contains("which polls failed") && races.contains("were not followed"), "{races}");
}

#[test]
fn matched_ranks_keep_their_numbers_where_some_are_absent() {
    let bench = Bench::new();
    for name in ["a", "b"] {
        fs::write(bench.path(name), graphml(&["", ">2 >2", "<1 <1 >5", "", "", "<2"])).unwrap();
    }
    let answer = bench.shell(&format!("ranklens diff --match-ranks --top {} a b", usize::MAX)).ok();
    assert!(answer.contains("1-2→1-2 5→5"), "{answer}");
}

#[test]
fn ranks_that_cannot_be_told_apart_are_not_guessed() {
    let ring = graphml(&Vec::from_iter(
        (0..5).map(|rank| format!(">{} <{} ", (rank + 1) % 5, (rank + 4) % 5).repeat(4)),
    ));
    assert_eq!(
        diff_of("--match-ranks", &[ring.clone(), ring])["rank_map"],
        json!([null, null, null, null, null])
    );
    let long = graphml(&[">1 <1 ".repeat(40), ">0 <0 ".repeat(40)]);
    assert!(diff_of("--match-ranks", &[long.clone(), long])["unseen"].to_string().contains("early events"));
    let race = |order: &str| graphml(&[order, ">0 >0", ">0 >0", ">0 >0"]);
    assert_eq!(
        diff_of("--match-ranks", &[race("<1 <2 <3 <1 <3 <2"), race("<3 <1 <2 <3 <1 <2")])["rank_map"],
        json!([0, 3, null, null])
    );
}

#[test]
fn matches_fold_into_ranges() {
    // Rank 0 tells ranks apart by the order in which it sends to them, and the last two do the same.
    let star = |order: &[usize]| {
        let sends = Vec::from_iter(order.iter().map(|rank| format!(">{rank}"))).join(" ");
        let others = order.iter().map(|_| "<0").chain(["Wtime"; 2]);
        graphml(&Vec::from_iter([sends.as_str()].into_iter().chain(others)))
    };
    let shown = |order: &[usize], flags: &str| {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("1.graphml"), star(&Vec::from_iter(1..=order.len()))).unwrap();
        fs::write(folder.path().join("2.graphml"), star(order)).unwrap();
        ranklens_on(&format!("diff --match-ranks {flags}"), &folder).ok()
    };
    let text = shown(&[1, 2, 6, 3, 4, 5], "");
    assert!(text.contains("0-2→0-2 3→6 4-6→3-5 7-8→?\n"), "{text}");
    let text = shown(&Vec::from_iter((1..=20).rev()), "--top 1");
    assert!(text.contains("7→14\n  … and 15 other ranks"), "{text}");
}

#[test]
fn meta_score_gives_the_distances_of_its_author() {
    let rank = |rank: usize| {
        let all = |form: &str| {
            (0..32)
                .filter(|&peer| peer != rank)
                .map(|peer| form.replace('p', &peer.to_string()))
                .collect::<String>()
        };
        format!(
            "Init Barrier {} Finalize",
            ((all(">p ") + &all("<p >p ") + &all("<p ")).repeat(20) + "Barrier ").repeat(5)
        )
    };
    let graph = graphml(&Vec::from_iter((0..32).map(rank)));
    let found = diff_of("--match-ranks --method meta-score", &[graph.clone(), graph]);
    for (to, expected) in [
        (0, 0.0),
        (1, 0.000_751_226_071_786_478_1),
        (3, 0.003_774_386_301_587_096),
        (31, 0.033_986_936_408_506_04),
    ] {
        assert!(
            (found["rank_distances"][0][to].as_f64().unwrap() - expected).abs() < 1e-12,
            "{}",
            found["rank_distances"][0]
        );
    }
}

#[test]
fn the_printed_score_does_not_overflow() {
    let graph = graphml(&[">1 <1 ".repeat(3000), "<0 >0 ".repeat(3000)]);
    for distance in ["euclidean", "cosine"] {
        let flags = format!("--match-ranks --method meta-score --score predecessors --distance {distance}");
        assert_eq!(diff_of(&flags, &[graph.clone(), graph.clone()])["rank_map"], json!([0, 1]));
    }
}

#[test]
fn plain_elements_are_read_as_the_parser_reads_them() {
    let plain = graphml(&["<1 >1 Barrier <2 >2", ">0 <0 Barrier", "Barrier >0 <0"]);
    let parsed = plain.replace("<node ", "<node  ").replace("<edge ", "<edge  ");
    let rows = |text: &str| ranklens("dump -", text).ok();
    assert_eq!(rows(&parsed).matches("Link,").count(), 4);
    for (old, new) in
        [("><", "><"), ("><", ">\n  <"), ("MPI_B", "MPI_&#66;"), ("\"/><edge", "\"> </edge><edge")]
    {
        assert_eq!(rows(&plain.replace(old, new)), rows(&parsed), "{new}");
    }
}

#[test]
fn bad_graphs_are_explained() {
    ranklens("summary -", "<graphml><node id='a'/></graphml>").fails_with(1, "no vertex has a process_id");
    ranklens("summary -", format!("<graphml>{}", "<a>".repeat(200))).fails_with(1, "more than 128 deep");
    ranklens("diff -", graphml(&[">1", "<0"])).fails_with(2, "at least two runs");
    assert_eq!(ranklens("races --json -", graphml(&["<1 >1", "<0 >0"])).json()["sites"], json!([]));
}

/// The graph with other rank numbers and its vertices in another order, and those numbers.
fn shuffled(text: &str, ranks: usize) -> (String, Vec<usize>) {
    let (mut random, mut numbers) = (Rng::with_seed(5), Vec::from_iter(0..ranks));
    random.shuffle(&mut numbers);
    let (start, end) = (text.find("<node").unwrap(), text.rfind("</node>").unwrap() + 7);
    let renumber = |node: &str| {
        let (before, rest) = node.split_once("process_id\">").unwrap();
        let (rank, after) = rest.split_once('<').unwrap();
        format!("{before}process_id\">{}<{after}", numbers[rank.parse::<usize>().unwrap()])
    };
    let mut nodes = Vec::from_iter(text[start..end].split_inclusive("</node>").map(renumber));
    random.shuffle(&mut nodes);
    (format!("{}{}{}", &text[..start], nodes.concat(), &text[end..]), numbers)
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_pairs_give_their_counts_and_their_ranks() {
    for (name, ranks, differing, ours, meta_score) in [
        ("amg-4", 4, 6, 4, [4, 4]),
        ("race-16", 16, 0, 16, [16, 1]),
        ("race-32", 32, 48, 32, [32, 1]),
        ("race-48", 48, 2400, 48, [48, 1]),
        ("race-64", 64, 3228, 64, [64, 1]),
        ("race-256", 256, 13_831, 256, [256, 1]),
        ("race-256-slice", 256, 1258, 129, [132, 1]),
        ("amg-64-slice", 64, 18_902, 64, [33, 19]),
    ] {
        let path = |run| {
            ["", ".xz"]
                .map(|suffix| corpus(&format!("event-graphs/{name}-run{run}.graphml{suffix}")))
                .into_iter()
                .find(|path| path.exists())
        };
        let mut texts = [1, 2].map(|run| String::from_utf8(unpacked(path(run).unwrap())).unwrap());
        assert_eq!(diff_of("", &texts)["differing_receives"], differing, "{name}");
        let numbers;
        (texts[1], numbers) = shuffled(&texts[1], ranks);
        let matched = |flags: &str| {
            let map =
                diff_of(&format!("--match-ranks {flags}"), &texts)["rank_map"].as_array().unwrap().clone();
            (
                map.iter().zip(&numbers).filter(|(found, truth)| **found == **truth).count(),
                map.iter().filter(|found| !found.is_null()).count(),
            )
        };
        let (right, decided) = matched("");
        assert!(right >= ours && decided <= right + ranks / 100, "{name}: {right} of {decided}");
        assert_eq!(
            ["", "--score predecessors"].map(|score| matched(&format!("--method meta-score {score}")).0),
            meta_score,
            "{name}"
        );
    }
}

pub fn causes(found: &Value) -> Vec<(String, u64)> {
    let sites = found["sites"].as_array().unwrap().iter().filter(|site| site["kind"] != "consequence");
    let mut causes = Vec::from_iter(
        sites.map(|site| (site["kind"].as_str().unwrap().into(), site["line"].as_u64().unwrap())),
    );
    causes.sort();
    causes
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_each_pattern_is_blamed_on_its_own_line_and_only_when_it_varies() {
    let bench = Bench::new();
    for (program, kind, variant) in [
        ("message_race", "race", ""),
        ("amg", "race", ""),
        ("amg", "race", "collective"),
        ("mcb", "program", ""),
        ("mcb", "program", "collective"),
        ("mesh", "race", ""),
    ] {
        let source = format!("examples/programs/{program}.c");
        let text = fs::read_to_string(&source).unwrap();
        let lines = Vec::from_iter(
            (1..)
                .zip(text.lines())
                .filter(|(_, line)| line.contains("/* varies */"))
                .map(|(number, _)| (kind.to_owned(), number)),
        );
        bench
            .compile(OPEN_MPI, &source)
            .record("--runs 3 --shake", OPEN_MPI, 6, &format!("./app 0.8 8 {variant}"))
            .ok();
        // Three runs need not show every race, but `races` must.
        let blamed = causes(&bench.json("diff run"));
        assert!(
            !blamed.is_empty() && blamed.iter().all(|cause| lines.contains(cause)),
            "{program}: {blamed:?}"
        );
        assert_eq!(bench.shell("ranklens diff --check run").status, Some(3));
        assert_eq!(
            causes(&bench.json("races run/run-1")),
            if kind == "race" { lines } else { Vec::new() },
            "{program}"
        );
        if (program, variant) == ("mcb", "collective") {
            // Only the root of its gather breaks the symmetry of the ring.
            bench.shell("for n in 1 2; do ranklens convert run/run-$n --to graphml -o $n.graphml; done").ok();
            assert_eq!(
                bench.json("diff --match-ranks 1.graphml 2.graphml")["rank_map"],
                json!([0, 1, 2, 3, 4, 5])
            );
        }
        // With 0.3 there is a wildcard, but only one message is left for it.
        bench
            .record(
                "--runs 3 --shake",
                OPEN_MPI,
                6,
                &format!("./app {} 8 {variant}", if program == "message_race" { 0.3 } else { 0.0 }),
            )
            .ok();
        bench.shell("ranklens diff --check run && ranklens races --check run/run-1").ok();
    }
}

#[test]
#[ignore = "needs MPI"]
fn waitany_races_and_polling_does_not() {
    let (bench, source) = (Bench::new(), "tests/programs/completion.c");
    bench.compile(OPEN_MPI, source).record("--runs 3 --shake", OPEN_MPI, 4, "./app").ok();
    let found = bench.json("diff run");
    assert_eq!(causes(&found), [("race".into(), line_of(source, "MPI_Waitany(") as u64)]);
    assert_eq!(
        (&found["differing_receives"], found["sites"][0]["times"].as_array().unwrap().len()),
        (&json!(0), 3)
    );
}

#[test]
#[ignore = "needs MPI"]
fn a_poll_is_a_race_only_where_its_failure_changes_what_a_rank_does() {
    let (bench, source) = (Bench::new(), "tests/programs/polling.c");
    bench.compile(OPEN_MPI, source);
    for (poll, call) in [("test", "MPI_Test("), ("probe", "MPI_Iprobe("), ("wildcard", "MPI_Iprobe(")] {
        for variant in ["early", "late", "extra"] {
            bench.record("", OPEN_MPI, 2, &format!("./app {poll} {variant}")).ok();
            bench.shell(&format!("rm -rf {variant} && mv run {variant}")).ok();
        }
        bench.shell("ranklens convert --force late --to parquet -o tables").ok();
        for runs in ["early late", "late early", "early tables"] {
            let found = bench.json(&format!("diff {runs}"));
            assert_eq!(causes(&found), [("race".into(), line_of(source, call) as u64)], "{poll}: {runs}");
        }
        assert_eq!(
            bench.json("diff early late")["sites"][0]["first"],
            "Rank 0 took message 1 of rank 1 in run 1, and found nothing and sent 0 B with tag 2 to rank 1 in run 2"
        );
        let own = [("program".into(), line_of(source, "MPI_Send(") as u64)];
        assert_eq!(causes(&bench.json("diff early extra")), own, "{poll}");
    }
}

#[test]
#[ignore = "needs MUMPS"]
fn each_first_departure_of_mumps_is_blamed_on_its_race() {
    let bench = Bench::new();
    bench.write_laplacian();
    let command = format!(
        "ranklens record -o run --runs 5 --shake -- sh -c '{} /usr/lib/mumps/dsimpletest < matrix'",
        crate::mpi::launcher(OPEN_MPI, 3)
    );
    bench.shell(&command.replace("record", "record --mpicc mpicc.openmpi")).ok();
    let checked = bench.shell("python3 $PROJECT/evaluation/blame.py run");
    assert!(checked.out.starts_with("10 pairs") && checked.out.ends_with(" 0 wrong\n"), "{checked:?}");
    let found = bench.json("diff run");
    assert_eq!(found["sites"][0]["kind"], "race");
    assert!(found["sites"][0]["call_stack"].to_string().contains("mumps"), "{}", found["sites"][0]);
}

#[test]
#[ignore = "needs MPI"]
fn runs_of_different_sizes_are_called_that() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, "examples/programs/stencil.c").record("", OPEN_MPI, 2, "./app 3").ok();
    bench.shell("mv run small").ok();
    bench.record("", OPEN_MPI, 3, "./app 3").ok();
    let found = bench.json("diff small run");
    let [only] = &items(&found["findings"], "text")[..] else { panic!("{}", found["findings"]) };
    assert!(
        bench.shell("ranklens diff small run").ok().starts_with("The runs have different numbers of ranks")
    );
    assert!(only.as_str().unwrap().contains("different numbers of ranks: 2 in run 1, and 3 in run 2"));
    assert!(items(&found["sites"], "kind").iter().all(|kind| *kind == "consequence"));
}
