//! The hashes of `record --contents`, against those of the same data sent plainly.

use std::collections::HashMap;

use crate::mpi::{self, BOTH, Bench, OPEN_MPI};

const SOURCE: &str = "tests/programs/hashed.c";
const NOT_HASHED: &str = "-1";
/// The program's tags.
const GIVEN: &str = "1";
const TAKEN: &str = "2";
const COPY: &str = "3";
const TRUNCATED: &str = "4";

type Row = HashMap<String, String>;

/// The rows of a table of `run`, by their starts.
fn table(bench: &Bench, name: &str) -> Vec<Row> {
    bench.shell("ranklens convert run --to csv --force -o tables").ok();
    let mut reader = csv::Reader::from_path(bench.path(&format!("tables/{name}.csv"))).unwrap();
    let mut rows: Vec<Row> = reader.deserialize().map(Result::unwrap).collect();
    let start = |row: &Row| row["start"].parse::<f64>().unwrap();
    rows.sort_by(|a, b| start(a).total_cmp(&start(b)));
    rows
}

fn hashes<'r>(rows: impl Iterator<Item = &'r Row>, column: &str) -> Vec<&'r str> {
    rows.map(|row| &*row[column]).filter(|hash| !hash.is_empty()).collect()
}

#[test]
#[ignore = "needs a C compiler"]
fn the_hash_tells_bits_apart_however_its_input_is_cut_and_on_either_path() {
    Bench::new().shell("cc -O1 $PROJECT/tests/programs/hash_paths.c -o check && ./check").ok();
}

#[test]
#[ignore = "needs MPI"]
fn a_message_has_the_hash_of_its_packed_data_at_both_ends() {
    for mpi in mpi::all() {
        let bench = Bench::new();
        bench.compile(mpi, SOURCE).record("--contents", mpi, 3, "./app messages").ok();
        let links = table(&bench, "links");
        let own = Vec::from_iter(links.iter().filter(|link| link["sender_id"] == links[0]["sender_id"]));
        assert!(own.len() > 170, "{mpi}: {}", own.len());
        for (index, link) in own.iter().enumerate() {
            let sent = &*link["hash_sent"];
            let received = if link["tag"] == TRUNCATED { NOT_HASHED } else { sent };
            assert!(
                sent.parse::<u64>().is_ok() && link["hash_received"] == received,
                "{mpi}: {index}: {link:?}"
            );
            let is_repeated = index > 0 && own[index - 1]["hash_sent"] == sent;
            assert_eq!(is_repeated, link["tag"] == COPY, "{mpi}: {index}: {link:?}");
        }
    }
}

#[test]
#[ignore = "needs MPI"]
fn each_thread_gets_the_hashes_of_its_own_requests() {
    for mpi in BOTH {
        let bench = Bench::new();
        bench.compile(mpi, SOURCE).record("--contents", mpi, 1, "./app threads").ok();
        let links = table(&bench, "links");
        let [sent, received] = ["hash_sent", "hash_received"].map(|column| hashes(links.iter(), column));
        assert!(sent.len() == 1200 && sent == received, "{mpi}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_collective_has_the_hashes_of_what_entered_and_left_it() {
    for mpi in mpi::all() {
        let bench = Bench::new();
        bench.compile(mpi, SOURCE).record("--contents", mpi, 3, "./app collectives").ok();
        let (links, parts) = (table(&bench, "links"), table(&bench, "collectives"));
        for rank in ["0", "1", "2"] {
            let own = Vec::from_iter(parts.iter().filter(|part| part["rank"] == rank));
            for (tag, column) in [(GIVEN, "hash_sent"), (TAKEN, "hash_received")] {
                let echoes = links
                    .iter()
                    .filter(|link| link["sender_id"] == own[0]["container_id"] && link["tag"] == tag);
                let expected = hashes(echoes, "hash_sent");
                assert!(expected.len() > 50);
                assert_eq!(hashes(own.iter().copied(), column), expected, "{mpi}: {column} of rank {rank}");
            }
        }
    }
}

#[test]
#[ignore = "needs MPI"]
fn memory_of_a_device_is_not_read_and_diff_says_so() {
    for mpi in BOTH {
        let bench = Bench::new();
        let driver = "cc -shared -fPIC $PROJECT/tests/programs/driver.c -o";
        bench.shell(&format!("{driver} libcuda.so.1 && {driver} libhsa-runtime64.so.1")).ok();
        bench.compile(mpi, SOURCE).record("--contents", mpi, 1, "./app devices").ok();
        let parts = table(&bench, "collectives");
        let is_hashed = hashes(parts.iter(), "hash_sent").into_iter().map(|hash| hash != NOT_HASHED);
        assert_eq!(Vec::from_iter(is_hashed), [false, false, false, false, true], "{mpi}");
        let said = bench.shell("ranklens diff --check run run").ok();
        assert!(said.contains("No difference shows") && said.contains("not hashed"), "{said}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn fortran_and_python_get_the_same_hashes_and_nobody_gets_any_unasked() {
    let bench = Bench::new();
    let fortran = "use mpi\ninteger :: e, x(3) = [1, 2, 3]\ncall MPI_Init(e)
        call MPI_Allreduce(MPI_IN_PLACE, x, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)\ncall MPI_Finalize(e)\nend";
    let python = "from mpi4py import MPI\nimport array\nMPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, array.array('i', [1, 2, 3]))";
    std::fs::write(bench.path("sum.f90"), fortran).unwrap();
    std::fs::write(bench.path("sum.py"), python).unwrap();
    let recorded = |flags, mpi, program| {
        bench.record(flags, mpi, 2, program).ok();
        let parts = table(&bench, "collectives");
        ["hash_sent", "hash_received"].map(|column| hashes(parts.iter(), column).join(" "))
    };
    let expected = recorded("--contents", OPEN_MPI, "/usr/bin/python3 sum.py");
    assert!(expected[0] != expected[1] && !expected[0].contains(NOT_HASHED), "{expected:?}");
    for mpi in BOTH {
        bench.compile_with(mpi, "mpif90", "sum.f90");
        assert_eq!(recorded("--contents --no-stacks", mpi, "./app"), expected, "{mpi}");
        assert_eq!(recorded("", mpi, "./app"), ["", ""], "{mpi}");
    }
}
