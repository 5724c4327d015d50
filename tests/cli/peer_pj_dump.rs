//! ranklens under the name `pj_dump`, against the real one.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::program::{EXAMPLE, Outcome, RANKLENS, run};
use crate::traces::{damaged, random, with_body};

pub const FLAGS: &[&str] = &[
    "",
    "-z",
    "-nzu",
    "-zuh",
    "-zi -u",
    "-z -l 0",
    "-z -l15",
    "-z --float-precision=9",
    "-zq",
    "-zc",
    "-zd",
    "-zcd",
    "-z -a 0.015",
    "-z --stop=7",
    "-zo",
    "-zoiu",
    "-zoh -a 7",
    "-zoc",
    "-z -p Call -l 9",
    "-z -p Load",
    "-z -p Mark -c",
    "-z -p MPI_STATE",
    "-zq --type-hierarchy=types.csv --entity-hierarchy=entities.csv",
    "-z -o -n --user-defined --entity-hierarchy=entities.csv --type-hierarchy=types.csv",
];

/// The outcome, and the files that were written.
fn outcome(command: &mut Command, flags: &str, trace: &[u8]) -> (Outcome, [Option<Vec<u8>>; 2]) {
    let folder = tempfile::tempdir().unwrap();
    let outcome = run(command.args(flags.split_whitespace()).current_dir(&folder), trace);
    (outcome, ["types.csv", "entities.csv"].map(|name| fs::read(folder.path().join(name)).ok()))
}

fn both(flags: &str, trace: &[u8]) -> [(Outcome, [Option<Vec<u8>>; 2]); 2] {
    [&mut Command::new("pj_dump"), Command::new(RANKLENS).arg0("pj_dump")]
        .map(|command| outcome(command, flags, trace))
}

/// Checks that both accept or both refuse, and print the same but for the rows that pj_dump drops
/// at the last instant. Returns whether they accepted.
#[track_caller]
pub fn assert_same(flags: &str, trace: &[u8], name: &str) -> bool {
    let [(theirs, their_files), (ours, our_files)] = both(flags, trace);
    assert_eq!(
        theirs.status == Some(0),
        ours.status == Some(0),
        "{name} {flags}: {} {}",
        theirs.out,
        ours.err
    );
    if theirs.status != Some(0) {
        return false;
    }
    assert!(their_files == our_files, "{name} {flags}: the hierarchies differ");
    let [mut theirs, mut ours] = [&theirs, &ours].map(|outcome| Vec::from_iter(outcome.out.lines()));
    if flags.split(' ').any(|flag| !flag.starts_with("--") && flag.starts_with('-') && flag.contains('o')) {
        theirs.sort_unstable();
        ours.sort_unstable();
    } else if let Some(root) = ours.iter().find_map(|row| row.strip_prefix("Container, 0, 0, 0, ")) {
        let time = |row: &str, column| row.split(", ").nth(column).and_then(|time| time.parse::<f64>().ok());
        let end = time(root, 0).unwrap();
        let mut expected = theirs.iter().peekable();
        let tolerance = if flags.contains("-l 0") { 0.5 } else { 1e-5 * end + 1e-6 };
        ours.retain(|row| {
            expected.next_if_eq(&row).is_some() || time(row, 3).is_none_or(|start| start < end - tolerance)
        });
    }
    let difference = theirs.iter().zip(&ours).find(|(a, b)| a != b);
    assert!(theirs == ours, "{name} {flags}: {} and {} rows, {difference:?}", theirs.len(), ours.len());
    true
}

#[test]
#[ignore = "needs pj_dump"]
fn every_flag_gives_the_same_output() {
    let traces = (0..12).map(|seed| random(seed, 300)).chain([fs::read_to_string(EXAMPLE).unwrap()]);
    let mut accepted_with_p = 0;
    for (seed, trace) in traces.enumerate() {
        for flags in FLAGS {
            let accepted = assert_same(flags, trace.as_bytes(), &seed.to_string());
            // Only `-z` excuses incomplete links, and `-p` cancels it.
            assert!(accepted || flags.is_empty() || flags.contains("-p"));
            accepted_with_p += usize::from(accepted && flags.contains("-p"));
        }
    }
    assert!(accepted_with_p >= 12, "{accepted_with_p}");
}

#[test]
#[ignore = "needs pj_dump"]
fn the_same_damage_is_refused() {
    let accepted = |seed: &u64| {
        let [theirs, ours] =
            both("-zq", damaged(&random(*seed, 60), *seed, 2).as_bytes()).map(|(outcome, _)| outcome);
        assert_eq!(theirs.status == Some(0), ours.status == Some(0), "{seed}: {} {}", theirs.out, ours.err);
        theirs.status == Some(0)
    };
    let count = (0..300).filter(accepted).count();
    assert!((50..250).contains(&count), "the cases are one-sided: {count} were accepted");
}

#[test]
#[ignore = "needs pj_dump"]
fn oddities_are_treated_alike() {
    for body in [
        "12 1 S a x; 12 2 S a y; 13 3 S a; 13 6 S a; 12 4 S a z; 13 7 S a",
        "12 1 S a x; 12 2 S a y; 13 5 S a; 13 4 S a",
        "12 5 S a x; 17 2 E a e; 7 3 P a",
        "12 5 S a x; 7 3 P a",
        "6 0 t T a thread; 12 1 W t x; 7 2 P a; 12 4 W t y; 7 5 T t; 17 9 E b e",
        "12 1 S a x; 17 9 E b y; 7 9 0 0",
        "12 1 S a x; 2 Q P Late",
        "15 5 L 0 v a k; 16 3 L 0 v b k; 15 1 L 0 v a j; 16 4 L 0 v b j",
        "15 5 L 0 v a k; 16 3 L 0 v b k; 15 1 L 0 v a j; 16 5 L 0 v b j; 17 9 E b e",
        "8 1 V a 1.00000005960464477539062501; 8 2 V a 1e50; 8 3 V a 1,5; 8 4,5 V a -0",
        r#"12 1 S a v; 5 w S v "1 1 1""#,
        r#"5 w S v """#,
        "17 1.0409012948439e-10 E a x; 17 901.2140165274309 E a x; 17 10104.643752817988570 E a x",
        "17 120787883869924336.000 E a x; 17 462110316848513792.000 E a x; 17 1700000000123456789 E a x",
        r#"6 0 "" P 0 gamma"#,
        r#"17 1 E a x"y; 17 2 E "a"z; 17 3 E a "open"#,
    ] {
        for flags in ["-l 30", "-i", "-a 2.5 -z"] {
            // With `-a`, pj_dump takes the trace to be sorted.
            if !flags.starts_with("-a") || body.ends_with("7 9 0 0") {
                assert_same(flags, with_body(body).as_bytes(), body);
            }
        }
    }
    assert!(assert_same("", b"", "nothing"));
}
