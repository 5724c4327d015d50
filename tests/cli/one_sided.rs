//! Puts and gets in the table of messages and in the matrix.

use serde_json::{Value, json};

use crate::mpi::{Bench, OPEN_MPI};
use crate::server::Server;

#[test]
#[ignore = "needs MPI"]
fn puts_and_gets_show_in_the_direction_of_their_data() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, "tests/programs/put_and_get.c").record("", OPEN_MPI, 3, "./app").ok();
    let rank = |path: &Value| path.as_str().unwrap().rsplit('-').next().unwrap().to_owned();
    let row = |pair: &Value| {
        json!([rank(&pair["from"]), rank(&pair["to"]), pair["count"], pair["bytes"], pair["one_sided"]])
    };
    let pairs = Value::from_iter(bench.json("summary run")["messages"].as_array().unwrap().iter().map(row));
    assert_eq!(pairs, json!([["2", "0", 5, 40, 5], ["0", "1", 2, 16, 1]]));
    assert!(bench.shell("ranklens summary run").ok().contains("5 one-sided"));
    let server = Server::of([bench.path("run")]);
    assert_eq!(server.json("api/matrix")["cells"], json!([[0, 1, 2, 16, 1], [2, 0, 5, 40, 5]]));
}
