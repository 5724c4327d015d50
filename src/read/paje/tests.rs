//! How the work is divided never changes the result.

use std::io::{Cursor, Write};

use proptest::prelude::*;

use super::{Options, Rules};
use crate::read::Input;
use crate::traces;
use crate::write::pj_dump::{RowOptions, RowWriter};

#[derive(Clone, Copy, Debug)]
struct Division {
    threads: usize,
    chunk_size: usize,
    from_file: bool,
}

const UNDIVIDED: Division = Division { threads: 1, chunk_size: 1 << 20, from_file: false };

fn divisions() -> impl Strategy<Value = Division> {
    (1..6usize, prop_oneof![1..100usize, 100..3000usize], any::<bool>())
        .prop_map(|(threads, chunk_size, from_file)| Division { threads, chunk_size, from_file })
}

/// The rows and the summary, or the refusal.
fn outcome(trace: &str, options: &Options, streaming: bool, division: Division) -> String {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(trace.as_bytes()).unwrap();
    let piped = || Input::from_stream("", Box::new(Cursor::new(trace.to_owned())));
    let mut input = if division.from_file { Input::open(file.path()) } else { piped() }.unwrap();
    input.name.clear();
    let options = &Options { chunk_size: Some(division.chunk_size), ..options.clone() };
    let mut text = Vec::new();
    let mut rows =
        RowWriter::new(&mut text, RowOptions { decimals: 9, window: None, header: false, stop_at: None });
    let pool = rayon::ThreadPoolBuilder::new().num_threads(division.threads).build().unwrap();
    let summary = pool.install(|| {
        let reading = match streaming {
            true => {
                super::stream(input, options, &mut |catalog, tables| Ok(rows.write_batch(catalog, tables)?))
            }
            false => super::read(input, options),
        }?;
        rows.write_run(&reading.run)?;
        crate::error::Result::<_>::Ok(crate::summarize(&reading.run))
    });
    format!("{}{summary:?}", String::from_utf8(text).unwrap())
}

fn sorted_rows(outcome: &str) -> Vec<&str> {
    let mut rows = Vec::from_iter(outcome.lines());
    rows.pop();
    rows.sort_unstable();
    rows
}

proptest! {
    #![proptest_config(crate::seeded(96))]

    #[test]
    fn threads_chunks_and_pipes_change_nothing(
        seed: u64, faults in 0..12usize, faithful: bool, streaming: bool, batch_size in 2000..20_000usize,
        division in divisions(),
    ) {
        let trace = traces::damaged(&traces::random(seed, 400), seed, faults);
        let rules = if faithful { Rules::Faithful } else { Rules::PjDump };
        let options = Options { rules, user_fields: true, batch_size, ..Options::default() };
        prop_assert_eq!(outcome(&trace, &options, streaming, division), outcome(&trace, &options, streaming, UNDIVIDED));
    }

    #[test]
    fn batches_and_streaming_change_no_row(seed: u64, flatten: bool, batch_size in 300..5000usize, division in divisions()) {
        let trace = traces::random(seed, 400);
        let whole = Options { user_fields: true, flatten, ..Options::default() };
        let (expected, batched) = (outcome(&trace, &whole, false, UNDIVIDED), Options { batch_size, ..whole });
        prop_assert!(expected.contains("Ok(Summary"));
        prop_assert_eq!(&outcome(&trace, &batched, false, division), &expected);
        let streamed = outcome(&trace, &batched, true, division);
        prop_assert_eq!(sorted_rows(&streamed), sorted_rows(&expected));
    }

    /// Only lines that start with their event's id take the fast way.
    #[test]
    fn the_fast_way_agrees_with_the_general_way(seed: u64, faults in 0..12usize) {
        let trace = traces::damaged(&traces::random(seed, 400), seed, faults);
        let indented = trace.replace('\n', "\n ") + "\n";
        let options = Options { user_fields: true, ..Options::default() };
        prop_assert_eq!(outcome(&trace, &options, false, UNDIVIDED), outcome(&indented, &options, false, UNDIVIDED));
    }
}

#[test]
fn streaming_sorts_disorder_within_a_batch_and_refuses_more() {
    let filler = "# a line that only takes up room\n".repeat(40);
    let trace = |distance: usize| {
        traces::with_body(&format!("17 2 E a late\n{}17 1 E a early", filler.repeat(distance)))
    };
    let options = Options { batch_size: filler.len() + 50, ..Options::default() };
    assert!(
        outcome(&trace(1), &options, true, UNDIVIDED)
            .contains("early\nEvent, alpha, Mark, 2.000000000, late")
    );
    assert!(outcome(&trace(4), &options, true, UNDIVIDED).contains("drop -o"));
}
