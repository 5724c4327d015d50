//! MPI's functions, and what each does. A name that the standard does not have is the program's own.

mod namesakes;
mod signature;
mod table;
mod unrecorded;

use std::sync::LazyLock;

use foldhash::HashMap;
use rayon::prelude::*;

pub(crate) use self::namesakes::Namesakes;
pub(crate) use self::signature::{Access, Effect, Flow, Signature, Since};
use super::{Catalog, NameId, Names, Pattern, States, pytorch};

/// What a call does for messages and collectives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Also one that starts persistent requests.
    Send {
        is_blocking: bool,
    },
    Receive,
    PostsReceive,
    Exchange,
    /// A wait or a test.
    Complete,
    /// One that blocks.
    Probe,
    Collective(Pattern),
    /// One-sided communication.
    Window,
    File,
    /// It may wait for other processes, in a way that no input shows.
    Unfollowed,
    Local,
}

impl Role {
    pub fn sends(self) -> bool {
        matches!(self, Self::Send { .. } | Self::Exchange)
    }

    pub fn receives(self) -> bool {
        matches!(self, Self::Receive | Self::Exchange | Self::Complete)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirk {
    None,
    /// It returns at once if it finds nothing.
    Polls,
    /// Each member has a count of its own, and one without data need not be waited for.
    MaySkipMembers,
    /// All members of the parent communicator call it, or else those of the new one.
    MakesCommunicator,
    CollectiveOnWindow,
    CollectiveOnFile,
    /// It moves the pointer that all members of a file share, in no fixed order.
    SharesPointer,
    /// It leaves its message in the program's buffer.
    Buffers,
    /// It returns once the messages in that buffer have gone.
    EmptiesBuffer,
    /// It ends the job.
    Aborts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MpiFunction {
    pub role: Role,
    /// That of the collective which it runs, or prepares as a persistent one.
    pub pattern: Option<Pattern>,
    pub quirk: Quirk,
    /// It only begins its work, and returns a request.
    pub is_immediate: bool,
    /// What it does to a window or a file.
    pub access: Option<Access>,
    pub decision: Option<Decision>,
    /// Its collective computes what it returns.
    pub reduces: bool,
    /// It is PyTorch's, and its calls are those of a [course](crate::model::CallTable::courses).
    pub is_offloaded: bool,
}

/// What timing decides about the requests of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    WhichComplete,
    WhetherCancelled,
}

/// What bindings add to a name: for large counts, and for Fortran.
const SUFFIXES: [&str; 6] = ["_f08ts", "_f08", "_fts", "_f", "_cptr", "_c"];

/// By their names in lower case, without a prefix.
static FUNCTIONS: LazyLock<HashMap<String, MpiFunction>> = LazyLock::new(|| {
    let recorded = Signature::all().filter_map(|signature| {
        let is_immediate = signature.has("request") || signature.effect == Effect::Start;
        let access = if let Effect::Access(access) = signature.effect { Some(access) } else { None };
        let reduces =
            matches!(signature.effect, Effect::Move(Flow::Reduce | Flow::Exscan | Flow::ReduceScatter));
        let function = MpiFunction {
            is_immediate,
            access,
            decision: signature.decision(),
            reduces,
            ..signature.function
        };
        Some((signature.name.strip_prefix("MPI_")?.to_lowercase(), function))
    });
    recorded.chain(unrecorded::all()).collect()
});

impl MpiFunction {
    const fn of(role: Role) -> Self {
        let pattern = if let Role::Collective(pattern) = role { Some(pattern) } else { None };
        Self {
            role,
            pattern,
            quirk: Quirk::None,
            is_immediate: false,
            access: None,
            decision: None,
            reduces: false,
            is_offloaded: false,
        }
    }

    const fn with(self, quirk: Quirk) -> Self {
        Self { quirk, ..self }
    }

    /// Takes a name as any tracer spells it, such as `PMPI_Send`, `mpi_send_` or `MPI_Send()`.
    pub fn named(name: &[u8]) -> Option<Self> {
        Spelling::of(name).map(|spelling| spelling.function)
    }
}

/// A name that may stand for one of MPI's functions.
#[derive(Clone, Copy)]
struct Spelling {
    function: MpiFunction,
    /// The same for all spellings of the function.
    key: &'static str,
    /// As in the C binding, so that no function of a program can have it.
    is_reserved: bool,
}

impl Spelling {
    fn of(name: &[u8]) -> Option<Self> {
        let split = |prefix: &str| {
            name.split_at_checked(prefix.len())
                .filter(|(start, _)| start.eq_ignore_ascii_case(prefix.as_bytes()))
        };
        let (prefix, rest) = ["mpi_", "pmpi_", "mpix_", "pmpix_"].into_iter().find_map(split)?;
        let length =
            rest.iter().take_while(|letter| letter.is_ascii_alphanumeric() || **letter == b'_').count();
        let (word, rest) = rest.split_at(length);
        // A module, a class or a template may have any name.
        if rest.starts_with(b"::") || rest.starts_with(b"<") {
            return None;
        }
        let lower = str::from_utf8(word).ok()?.to_ascii_lowercase();
        let bare = SUFFIXES
            .iter()
            .fold(lower.trim_end_matches('_'), |word, suffix| word.strip_suffix(suffix).unwrap_or(word));
        let (key, &function) = FUNCTIONS.get_key_value(bare)?;
        let is_reserved = !prefix.iter().any(u8::is_ascii_lowercase)
            && word.iter().rposition(u8::is_ascii_uppercase) == Some(0)
            && !word.ends_with(b"_");
        Some(Self { function, key, is_reserved })
    }
}

/// A type that EZTrace 1 defines along with its states for MPI. Unlike their aliases, every copy keeps it.
const EZTRACE_LINKS: &str = "MPI point to point communication";
/// Its names for three of these states, and the functions that their aliases name.
const EZTRACE_STATES: [(&str, &str); 3] =
    [("Sending", "MPI_Send"), ("Receiving", "MPI_Recv"), ("SendRecv", "MPI_Sendrecv")];

/// Which of a run's names are MPI's functions.
#[derive(Clone, Debug)]
pub(crate) struct Functions(Vec<Option<MpiFunction>>);

impl Functions {
    pub fn of(catalog: &Catalog, tracks: &[States]) -> Self {
        let namesakes = Namesakes::among(&catalog.names, catalog.names.ids());
        let own: Vec<_> = tracks.par_iter().flat_map_iter(|states| namesakes.own_in(states)).collect();
        Self::by_name(catalog).without(own)
    }

    /// For where no states are at hand. It takes a function of the program's for the one that it is named after.
    pub fn by_name(Catalog { names, types, .. }: &Catalog) -> Self {
        let mut functions = Vec::from_iter(names.ids().map(|name| MpiFunction::named(&names[name])));
        if types.iter().any(|own| &names[own.name] == EZTRACE_LINKS.as_bytes()) {
            for (state, function) in EZTRACE_STATES {
                if let Some(name) = names.find(state.as_bytes()) {
                    functions[name.0 as usize] = MpiFunction::named(function.as_bytes());
                }
            }
        }
        Self(functions)
    }

    /// Adds PyTorch's communication. One call of it may begin one transfer and end others, of any kind.
    pub fn with_offloaded(mut self, names: &Names) -> Self {
        for name in names.ids().filter(|&name| pytorch::is_offloaded(&names[name])) {
            let quirk = if pytorch::is_pairwise(&names[name]) { Quirk::MaySkipMembers } else { Quirk::None };
            self.0[name.0 as usize] =
                Some(MpiFunction { is_offloaded: true, ..MpiFunction::of(Role::Exchange).with(quirk) });
        }
        self
    }

    pub fn without(mut self, own: impl IntoIterator<Item = NameId>) -> Self {
        own.into_iter().for_each(|name| self.0[name.0 as usize] = None);
        self
    }

    #[inline]
    pub fn get(&self, name: NameId) -> Option<MpiFunction> {
        self.0[name.0 as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_known_in_any_spelling_and_a_users_is_not() {
        let role = |name: &str| MpiFunction::named(name.as_bytes()).map(|function| function.role);
        for name in ["MPI_Recv", "PMPI_Recv_c", "mpi_recv__", "MPI_RECV", "MPI_Recv() C", "MPI_Recv_c_f08ts"]
        {
            assert_eq!(role(name), Some(Role::Receive), "{name}");
        }
        for name in [
            "mpi_worker",
            "MPI_Send_halo",
            "mpi_utils::solve",
            "mpi_barrier::enter",
            "mpi_send<double>",
            "MPI_",
            "recv",
        ] {
            assert_eq!(role(name), None, "{name}");
        }
        assert_eq!(["MPI_Test_cancelled", "MPIX_Bcast_init"].map(role), [Some(Role::Local); 2]);
    }

    #[test]
    fn no_function_is_listed_twice() {
        let recorded = Signature::all().map(|signature| signature.symbol().to_lowercase());
        let all = recorded.chain(unrecorded::all().map(|(name, _)| format!("mpi_{name}")));
        assert_eq!(Vec::from_iter(itertools::Itertools::duplicates(all)), [""; 0]);
    }
}
