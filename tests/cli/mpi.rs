//! Compiles, launches and records programs under Debian's two MPIs, on loopback.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use tempfile::TempDir;

use crate::program::{Outcome, RANKLENS, run};

pub const OPEN_MPI: &str = "openmpi";
pub const BOTH: [&str; 2] = [OPEN_MPI, "mpich"];

pub fn launcher(mpi: &str, ranks: usize) -> String {
    let flags = match mpi {
        OPEN_MPI => {
            "--oversubscribe --allow-run-as-root --mca btl self,vader --mca oob_tcp_if_include lo --mca pml ob1 --mca osc sm"
        }
        _ => "-launcher fork -hosts 127.0.0.1 -iface lo -genv UCX_TLS self,sm",
    };
    format!("mpirun.{mpi} {flags} -np {ranks}")
}

/// A folder to build and run in.
pub struct Bench(TempDir);

impl Bench {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A shell command, in which `ranklens` is ours and `$PROJECT` is the project's root.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        let path =
            format!("{}:{}", Path::new(RANKLENS).parent().unwrap().display(), std::env::var("PATH").unwrap());
        command
            .args(["-c", line])
            .current_dir(&self.0)
            .env("PATH", path)
            .env("PROJECT", env!("CARGO_MANIFEST_DIR"));
        command.env("RANKLENS_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/layers"));
        command.envs([("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1")]);
        // Both launchers obey this, so a job that hangs fails its test.
        command.env("MPIEXEC_TIMEOUT", "300");
        command
    }

    pub fn shell(&self, line: &str) -> Outcome {
        // Ranks spin while they wait, so two jobs at once would only slow each other.
        static ONE_JOB: Mutex<()> = Mutex::new(());
        let _turn = line.contains("mpirun").then(|| ONE_JOB.lock());
        run(&mut self.command(line), "")
    }

    /// Makes `./app` from a C file of the project.
    pub fn compile(&self, mpi: &str, source: &str) -> &Self {
        self.shell(&format!("mpicc.{mpi} -g -O1 -pthread $PROJECT/{source} -o app")).ok();
        self
    }

    /// Records into `run`.
    pub fn record(&self, flags: &str, mpi: &str, ranks: usize, program: &str) -> Outcome {
        self.shell(&format!("ranklens record --force -o run {flags} -- {} {program}", launcher(mpi, ranks)))
    }

    pub fn json(&self, arguments: &str) -> serde_json::Value {
        self.shell(&format!("ranklens {arguments} --json")).json()
    }

    /// Makes `matrix`, the input of MUMPS's test program: the Laplacian of a square grid.
    pub fn write_laplacian(&self) {
        const SIDE: i32 = 40;
        let cell = |at: i32| {
            let steps = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]
                .map(|(down, right)| (at / SIDE + down, at % SIDE + right));
            let inside = steps
                .into_iter()
                .filter(|(row, column)| (0..SIDE).contains(row) && (0..SIDE).contains(column));
            inside.map(move |(row, column)| {
                format!(
                    "{} {} {}\n",
                    at + 1,
                    row * SIDE + column + 1,
                    if row * SIDE + column == at { 4 } else { -1 }
                )
            })
        };
        let entries = Vec::from_iter((0..SIDE * SIDE).flat_map(cell));
        let text = format!(
            "{}\n{}\n{}{}",
            SIDE * SIDE,
            entries.len(),
            entries.concat(),
            "1\n".repeat((SIDE * SIDE) as usize)
        );
        std::fs::write(self.path("matrix"), text).unwrap();
    }
}

/// The number of the first line of a file of the project that has this text.
pub fn line_of(source: &str, text: &str) -> usize {
    1 + std::fs::read_to_string(source).unwrap().lines().position(|line| line.contains(text)).unwrap()
}
