//! Every field of every record of the real shard, against its decoded copy.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value;

use super::{Input, Problems, Shard, fast_json};

fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= 1e-13 * a.abs()
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| same(a, &b[key]))
        }
        _ => a == b,
    }
}

fn open(path: &str) -> Input {
    Input::open(&Path::new("../shared/corpus/chimbuko").join(path)).unwrap()
}

fn records(path: &str, collection: &str) -> Vec<Value> {
    let (mut problems, mut all) = (Problems::default(), BTreeMap::new());
    let shard = Shard::open(open(path).into_file(&mut problems).unwrap()).unwrap();
    let take = |found: &mut Vec<(u64, Value)>, key: &[u8], value: &[u8], offset| {
        if let Some(id) = str::from_utf8(key).unwrap().strip_prefix(&format!("{collection}_")) {
            assert_eq!(shard.value_at(offset).unwrap(), value);
            found.push((id.parse().unwrap(), fast_json::from_bytes(value).unwrap()));
        }
    };
    shard.scan(&mut problems, take, |found| all.extend(found));
    assert_eq!(problems.to_list(), []);
    all.into_values().collect()
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_records_equal_their_decoded_copies() {
    for collection in ["anomalies", "normalexecs", "metadata"] {
        let lines = BufReader::new(open(&format!("xgc/{collection}.jsonl.gz"))).lines();
        let expected = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        assert!(
            same(&records("xgc/provdb.0.unqlite.xz", collection).into(), &expected.collect()),
            "{collection}"
        );
    }
    for name in ["bypass_v6", "pruned"] {
        let expected =
            serde_json::from_reader(BufReader::new(open(&format!("fixtures/{name}.anomalies.json.gz"))));
        assert!(
            same(&records(&format!("fixtures/{name}.unqlite"), "anomalies").into(), &expected.unwrap()),
            "{name}"
        );
    }
}
