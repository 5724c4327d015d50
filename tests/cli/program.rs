//! Runs programs, and finds test inputs.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

pub const RANKLENS: &str = env!("CARGO_BIN_EXE_ranklens");
pub const EXAMPLE: &str = "examples/runs/stencil.trace";

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.err);
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails_with(self, status: i32, message: &str) {
        assert!(self.status == Some(status) && self.err.contains(message), "{:?}: {}", self.status, self.err);
    }
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Outcome {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let output = std::thread::scope(|scope| {
        // A program that refuses its input need not read all of it.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Outcome { status: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
}

/// Runs ranklens with arguments that are separated by spaces.
pub fn ranklens(arguments: &str, input: impl AsRef<[u8]>) -> Outcome {
    run(Command::new(RANKLENS).args(arguments.split_whitespace()), input)
}

/// Runs ranklens on a file or a folder.
pub fn ranklens_on(arguments: &str, path: impl AsRef<Path>) -> Outcome {
    run(Command::new(RANKLENS).args(arguments.split_whitespace()).arg(path.as_ref()), "")
}

/// Whether something that another process does comes true. The minute only keeps a failure from hanging.
pub fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let pause = |_: &u32| std::thread::sleep(Duration::from_millis(50));
    (0..1200).inspect(pause).any(|_| holds())
}

/// A path within the public test files, which lie beside the project.
pub fn corpus(path: &str) -> PathBuf {
    Path::new("../shared/corpus").join(path)
}

pub fn items<'a>(list: &'a Value, key: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[key]).collect()
}

/// The rows of a dump but those of containers, joined by `|` and without needless zeros.
pub fn brief(dump: &str) -> String {
    let rows: Vec<&str> = dump.lines().filter(|row| !row.starts_with("Container")).collect();
    rows.join(" | ").replace(".000000", "").replace(", ", " ")
}

/// The content of a file that may be compressed.
pub fn unpacked(path: impl AsRef<Path>) -> Vec<u8> {
    let mut bytes = Vec::new();
    niffler::from_path(path).unwrap().0.read_to_end(&mut bytes).unwrap();
    bytes
}
