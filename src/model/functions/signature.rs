//! A function that communicates, as a C program calls it.

use super::table::{ROWS, Row};
use super::{Decision, MpiFunction, Quirk, Role};

/// What a call does with its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Initialize,
    Finalize,
    /// Marks a phase.
    Control,
    /// Sends `to` a rank, receives `from` one, or both. A matching probe counts as a receive.
    Transfer,
    Probe,
    ReceiveMatched,
    Start,
    Cancel,
    Free,
    /// Makes a request that the program itself completes.
    Generalize,
    Complete,
    /// Finds requests complete, and leaves them.
    Inspect,
    /// A collective without data, on a communicator, a window or a file.
    Join,
    /// A collective of the members of the communicator that it makes.
    JoinMade,
    Move(Flow),
    Access(Access),
    /// It communicates in a way that ranklens does not follow.
    Unfollowed,
    /// It may take time.
    None,
}

/// Which members of a collective give and take which blocks. Without a `root`, each member is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Broadcast,
    Reduce,
    Exscan,
    Gather,
    Scatter,
    Alltoall,
    ReduceScatter,
    Neighbours {
        /// All neighbours get the same block.
        gathers: bool,
    },
}

/// What a call does to a window or a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Put,
    Get,
    Accumulate,
    Fetch,
    Lock,
    Unlock,
    Post,
    Start,
    Complete,
    Wait,
    Flush,
    Read,
    Write,
}

/// Where a function first appeared. Nothing older than MPI 3 is told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Since {
    Mpi3,
    /// Open MPI 4 has the persistent collectives of MPI 4, with the prefix `MPIX_`.
    OpenMpiExtension,
    Mpi4,
    Mpi41,
}

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    /// With its prefix. A form for large counts has the name of the plain one.
    pub name: String,
    pub parameters: Vec<String>,
    pub effect: Effect,
    pub since: Since,
    pub has_large_counts: bool,
    pub(super) function: MpiFunction,
}

impl Signature {
    /// Every form of every function in the table.
    pub fn all() -> impl Iterator<Item = Self> {
        ROWS.iter().flat_map(|row| row.names.split(' ').flat_map(|marked| Self::forms(row, marked)))
    }

    /// The name in the library.
    pub fn symbol(&self) -> String {
        format!("{}{}", self.name, if self.has_large_counts { "_c" } else { "" })
    }

    pub fn has(&self, parameter: &str) -> bool {
        self.parameters.iter().any(|own| own == parameter)
    }

    /// Whether its request can be started many times.
    pub fn is_persistent(&self) -> bool {
        self.name.ends_with("_init")
    }

    pub(super) fn decision(&self) -> Option<Decision> {
        match self.effect {
            Effect::Cancel => Some(Decision::WhetherCancelled),
            Effect::Complete if self.has("index") => Some(Decision::WhichComplete),
            _ => None,
        }
    }

    pub fn polls(&self) -> bool {
        self.function.quirk == Quirk::Polls
    }

    pub fn is_collective_on_file(&self) -> bool {
        self.function.quirk == Quirk::CollectiveOnFile
    }

    fn forms(row: &Row, marked: &str) -> Vec<Self> {
        let name = marked.trim_end_matches(['*', '+', '!']);
        let plain = Self {
            name: format!("MPI_{name}"),
            parameters: parameters(row.parameters),
            effect: row.effect,
            since: [Since::Mpi3, Since::Mpi4, Since::Mpi41][marked.matches('!').count()],
            has_large_counts: false,
            function: row.function,
        };
        let mut forms = vec![plain.clone()];
        if marked.contains('+') {
            forms.push(plain.extended(format!("MPI_I{}", name.to_lowercase()), &["request"]));
            forms.push(plain.persistent(format!("MPI_{name}_init"), Since::Mpi4));
        }
        if marked.contains('*') {
            let large =
                |form: Self| Self { since: form.since.max(Since::Mpi4), has_large_counts: true, ..form };
            forms.extend(forms.clone().into_iter().map(large));
        }
        if marked.contains('+') {
            forms.push(plain.persistent(format!("MPIX_{name}_init"), Since::OpenMpiExtension));
        }
        forms
    }

    fn extended(&self, name: String, more: &[&str]) -> Self {
        let mut form = Self { name, ..self.clone() };
        form.parameters.extend(more.iter().map(|&parameter| parameter.into()));
        form
    }

    /// It only prepares its collective.
    fn persistent(&self, name: String, since: Since) -> Self {
        let function = MpiFunction { role: Role::Local, ..self.function };
        Self { since, function, ..self.extended(name, &["info", "request"]) }
    }
}

/// Gives names to the parameters that the table only counts.
fn parameters(words: &str) -> Vec<String> {
    let mut names = Vec::new();
    for word in words.split_whitespace() {
        match word.parse::<usize>() {
            Ok(count) => names.extend((names.len()..names.len() + count).map(|at| format!("other{at}"))),
            Err(_) => names.push(word.into()),
        }
    }
    names
}
