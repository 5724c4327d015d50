//! Compiles, launches and records programs under Open MPI and MPICH, on loopback.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use tempfile::TempDir;

use crate::program::{Outcome, RANKLENS, run};

pub const OPEN_MPI: &str = "openmpi";
/// Debian's.
pub const BOTH: [&str; 2] = [OPEN_MPI, "mpich"];
/// conda-forge's, each in a folder of its name within the one that this variable names.
const NEWER: [&str; 2] = ["openmpi-5", "mpich-5"];
const NEWER_FOLDER: &str = "RANKLENS_TEST_MPIS";

/// Goes before a command that uses [`on_two_nodes`], or Open MPI 5.
pub const PRIVATE_NETWORK: &str = "$PROJECT/tests/programs/private-network";

pub fn all() -> impl Iterator<Item = &'static str> {
    BOTH.into_iter().chain(NEWER.into_iter().filter(|_| std::env::var_os(NEWER_FOLDER).is_some()))
}

pub fn is_open_mpi(mpi: &str) -> bool {
    mpi.starts_with(OPEN_MPI)
}

pub fn tool(mpi: &str, name: &str) -> String {
    if NEWER.contains(&mpi) { format!("{}/bin/{name}", prefix(mpi)) } else { format!("{name}.{mpi}") }
}

fn prefix(mpi: &str) -> String {
    format!("{}/{mpi}", std::env::var(NEWER_FOLDER).unwrap())
}

fn mpirun(mpi: &str) -> String {
    let flags = if is_open_mpi(mpi) {
        "--oversubscribe --allow-run-as-root --mca pml ob1"
    } else {
        "-iface lo -genv UCX_TLS self,sm"
    };
    format!("{} {flags}", tool(mpi, "mpirun"))
}

pub fn launcher(mpi: &str, ranks: usize) -> String {
    let flags = match mpi {
        OPEN_MPI => "--mca btl self,vader --mca oob_tcp_if_include lo --mca osc sm",
        _ if is_open_mpi(mpi) => {
            return format!("{PRIVATE_NETWORK} {} --mca btl self,sm --mca osc sm -np {ranks}", mpirun(mpi));
        }
        _ => "-launcher fork -hosts 127.0.0.1",
    };
    format!("{} {flags} -np {ranks}", mpirun(mpi))
}

/// A launcher that puts ranks 2 and 3 on a node of their own.
pub fn on_two_nodes(mpi: &str) -> String {
    let (agent, hosts) = ("$PROJECT/tests/programs/second-node", "localhost:2,127.0.0.2:2");
    let flags = match mpi {
        OPEN_MPI => format!("--mca btl self,tcp --bind-to none --mca plm_rsh_agent {agent} -H {hosts}"),
        _ if is_open_mpi(mpi) => {
            format!("--mca btl self,tcp --bind-to none --prtemca plm_ssh_agent {agent} -H {hosts}")
        }
        _ => format!("-launcher ssh -launcher-exec {agent} -hosts {hosts}"),
    };
    format!("{} {flags}", mpirun(mpi))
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
        // conda-forge's wrappers would look for its own compiler.
        command.envs([
            ("OMPI_CC", "gcc"),
            ("MPICH_CC", "gcc"),
            ("OMPI_CXX", "g++"),
            ("MPICH_CXX", "g++"),
            ("OMPI_FC", "gfortran"),
            ("MPICH_FC", "gfortran"),
        ]);
        // Both launchers obey this, so a job that hangs fails its test.
        command.env("MPIEXEC_TIMEOUT", "300");
        command
    }

    pub fn shell(&self, line: &str) -> Outcome {
        // Ranks spin while they wait, so two jobs at once would only slow each other.
        static ONE_JOB: Mutex<()> = Mutex::new(());
        let _turn = (line.contains("mpirun") || line.contains("job.sh")).then(|| ONE_JOB.lock());
        run(&mut self.command(line), "")
    }

    /// Makes `./app` from a C file of the project.
    pub fn compile(&self, mpi: &str, source: &str) -> &Self {
        self.compile_with(mpi, "mpicc", &format!("-O1 -pthread $PROJECT/{source}"))
    }

    pub fn compile_with(&self, mpi: &str, compiler: &str, arguments: &str) -> &Self {
        let search =
            if NEWER.contains(&mpi) { format!("-Wl,-rpath,{}/lib", prefix(mpi)) } else { String::new() };
        self.shell(&format!("{} {search} -g {arguments} -o app", tool(mpi, compiler))).ok();
        self
    }

    pub fn write_script(&self, name: &str, lines: &str) {
        std::fs::write(self.path(name), format!("#!/bin/sh -e\n{lines}\n")).unwrap();
        std::fs::set_permissions(self.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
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
