//! Invalid JSON within one value of a Chrome trace costs at most that value.

use fastrand::Rng;
use rayon::prelude::*;
use serde_json::Value;

use crate::chrome::EVENTS;
use crate::program::{brief, items, ranklens};

/// A value as a careless writer may leave it.
fn invalid_value(random: &mut Rng) -> Vec<u8> {
    let pieces = b"\"|\"|\\|\\u12|\n|\t|\0|\xFF|\xC3|{|}|[|]|,|:| |'|a|1|-|NaN|-inf|\"key\":|{\"key\":";
    let pieces = Vec::from_iter(pieces.split(|&byte| byte == b'|'));
    loop {
        let inside = Vec::from_iter((0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]));
        let quote: &[u8] = if random.bool() { b"\"" } else { b"" };
        let value = [quote, &inside.concat(), quote].concat();
        let as_member = [b"{\"a\":", &value[..], b"}"].concat();
        // Nothing tells these from the start of the next event.
        let starts_event =
            ["}{\"", "},{\"", "\n{\""].iter().any(|start| String::from_utf8_lossy(&value).contains(start));
        if !starts_event && serde_json::from_slice::<Value>(&as_member).is_err() {
            return value;
        }
    }
}

fn with_value(template: &str, value: &[u8]) -> Vec<u8> {
    let (before, after) = template.split_once('?').unwrap();
    [before.as_bytes(), value, after.as_bytes()].concat()
}

/// Three slices, of which one has a `?` for a value.
fn trace_with_gap(random: &mut Rng) -> String {
    let damaged = random.usize(..3);
    let gap = random.choice([r#""cat":?"#, r#""args":?"#, r#""args":{"a":?}"#, r#""args":{"a":?,"b":1}"#]);
    let space = random.choice(["", " ", "\n  "]).unwrap();
    let events = [0, 1, 2].map(|index| {
        let own = format!(r#""ph":"X" "name":"s{index}" "pid":1 "tid":2 "ts":{index}e6 "dur":1e6"#);
        let mut members = Vec::from_iter(own.split(' ').chain(gap.filter(|_| index == damaged)));
        random.shuffle(&mut members);
        format!("{{{space}{}{space}}}", members.join(&format!(",{space}")))
    });
    let list = events.join(random.choice([",", ",\n"]).unwrap());
    match random.u8(..3) {
        0 => events.join("\n") + "\n",
        1 => format!("[{list}]"),
        _ => format!(r#"{{"traceEvents":[{list}],"last":{{"a":[{{}},{{}}]}}}}"#),
    }
}

#[test]
fn an_invalid_value_of_an_event_costs_only_itself() {
    (0..150).into_par_iter().for_each(|seed| {
        let mut random = Rng::with_seed(seed);
        let text = with_value(&trace_with_gap(&mut random), &invalid_value(&mut random));
        let outcome = ranklens("dump", &text);
        let is_whole = brief(&outcome.out).replace("State thread 2 Slice ", "")
            == "0 1 1 0 s0 | 1 2 1 0 s1 | 2 3 1 0 s2";
        assert!(is_whole && outcome.err.contains("invalid-json"), "{}\n{outcome:?}", text.escape_ascii());
    });
}

#[test]
fn invalid_values_cost_only_themselves_across_chunks_and_batches() {
    // Enough for more than the 8 MiB that are read at once.
    const COUNT: usize = 20_000;
    let mut random = Rng::with_seed(0);
    let padding = "x".repeat(400);
    let event = |index: usize| {
        let template =
            format!(r#"{{"ph":"X","args":{{"a":?,"b":"{padding}"}},"name":"s","ts":{index}e6,"dur":1e6}}"#);
        with_value(&template, &invalid_value(&mut random))
    };
    let list = Vec::from_iter((0..COUNT).map(event)).join(&b',');
    let found = ranklens("summary --json -", with_value(r#"{"traceEvents":[?]}"#, &list)).json();
    assert_eq!(items(&found["problems"], "kind"), ["invalid-json"]);
    assert_eq!(found["counts"]["states"], COUNT);
    assert_eq!(items(&found["profile"], "exclusive"), [COUNT as f64]);
}

#[test]
fn an_invalid_value_around_the_events_costs_only_itself() {
    (0..100).into_par_iter().for_each(|seed| {
        let mut random = Rng::with_seed(seed);
        let list = format!(r#""traceEvents":[{}]"#, EVENTS[1..4].join(","));
        let gap = random.choice([r#""a":?"#, r#""a":[?]"#, r#""a":{"b":?}"#]).unwrap();
        let mut members = [gap, r#""distributedInfo":{"rank":7}"#, &list];
        random.shuffle(&mut members);
        let text = with_value(&format!("{{{}}}", members.join(",")), &invalid_value(&mut random));
        let outcome = ranklens("dump", &text);
        let is_whole = outcome.out.matches("State").count() == 2 && outcome.out.contains("rank-7");
        let is_reported =
            outcome.err.contains("invalid-json") || serde_json::from_slice::<Value>(&text).is_ok();
        assert!(is_whole && is_reported, "{}\n{outcome:?}", text.escape_ascii());
    });
}

#[test]
fn an_invalid_value_is_kept_as_text() {
    let event = r#"{"ph":"X","name":"say "hi" in C:\dir","ts":0,"args":{"rate":inf,"bytes":64}}"#;
    let dump = ranklens("dump -u", event).ok();
    assert!(
        dump.contains(r#"say "hi" in C:\dir"#) && dump.contains(r#"{"rate":"inf","bytes":64}"#),
        "{dump}"
    );
    ranklens("dump --strict", event).fails_with(1, "the value of `name` is not valid JSON");
}
