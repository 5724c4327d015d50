//! The second pass over a rank's records, which turns them into rows.

mod accesses;
mod collectives;
mod messages;
mod thread;

use foldhash::{HashMap, HashSet};

use self::accesses::Epoch;
pub(super) use self::messages::Fate;
use self::messages::Mailbox;
pub(super) use self::thread::Thread;
use super::communicators::{Object, View};
use super::csmpi::SiteFinder;
use super::datatypes::{Datatypes, SENT};
use super::groups::Groups;
use super::layouts::{Layout, MPI_FUNCTIONS, Number};
use super::records::Record;
use super::survey::{Handles, Slot, Survey};
use super::trace::Trace;
use crate::model::{
    Act, Choice, Collective, ContainerId, Effect, NameId, Operation, Place, Poll, ProblemKind, Problems,
    Quirk, Role,
};
use crate::read::recording::User;

const UNKNOWN_SIZE: &ProblemKind =
    &ProblemKind { name: "unknown-datatype", action: "counted no bytes for it" };

const SIGNALS_PER_RECORD: usize = 64;

/// From a file's times to the run's.
#[derive(Clone, Copy)]
pub(super) enum Clock {
    /// In nanoseconds: what is added, and the run's time at which the first rank left `MPI_Init`.
    Wall { shift: i64, initialized: i64 },
    /// Counts the records.
    Logical,
}

/// What the run has settled about one rank.
pub(super) struct Setting<'a> {
    pub trace: &'a Trace,
    pub survey: &'a Survey,
    pub groups: &'a Groups,
    pub objects: &'a [Object],
    pub clock: Clock,
    /// The names of the program's functions, by their addresses.
    pub functions: HashMap<i64, NameId>,
    pub sites: SiteFinder<'a>,
    /// In the order of the survey's.
    pub threads: Vec<Thread>,
}

#[derive(Default)]
pub(super) struct Played {
    pub threads: Vec<Thread>,
    /// In the order in which they were posted.
    pub operations: Vec<Operation>,
    /// For each operation.
    pub fates: Vec<Fate>,
    /// Instances are told apart only within a communicator.
    pub collectives: Vec<Collective>,
    pub choices: Vec<Choice>,
    pub polls: Vec<Poll>,
    pub problems: Problems,
}

/// A record, and its place in the run.
struct Call<'a> {
    record: &'a Record<'a>,
    container: ContainerId,
    enter: f64,
    leave: f64,
    user: User,
    site: u32,
}

impl Call<'_> {
    fn operation(&self, act: Act, view: &View) -> Operation {
        Operation {
            communicator: view.id,
            end: self.leave,
            ..Operation::new(act, self.container, self.enter)
        }
    }
}

struct Player<'a> {
    setting: Setting<'a>,
    played: Played,
    handles: Handles,
    datatypes: Datatypes,
    mailbox: Mailbox,
    /// By slot, how many collectives it has had.
    turns: Vec<u32>,
    /// The operations of the open locks and epochs, by window.
    epochs: HashMap<(u32, Epoch), Vec<usize>>,
    /// To how many more peers epochs may be opened. One short record can name the whole world.
    signals_left: usize,
    /// What each thread has polled for in vain.
    missed: HashSet<(ContainerId, u64)>,
}

pub(super) fn play(setting: Setting) -> Played {
    let trace = setting.trace;
    let mut player = Player {
        played: Played::default(),
        handles: Handles::new(),
        datatypes: Datatypes::new(&trace.sizes),
        mailbox: Mailbox::default(),
        turns: vec![0; setting.objects.len()],
        epochs: HashMap::default(),
        signals_left: SIGNALS_PER_RECORD * setting.survey.threads.values().sum::<usize>(),
        missed: HashSet::default(),
        setting,
    };
    player.reserve();
    let (mut records, mut number) = (trace.records(), 0);
    while let Some(record) = records.next() {
        player.take(record, number);
        number += 1;
    }
    player.note_left_out();
    let Player { setting, played, .. } = player;
    Played { threads: setting.threads, problems: played.problems.in_file(&trace.path), ..played }
}

impl<'a> Player<'a> {
    fn reserve(&mut self) {
        let calls = Layout::latest().iter().zip(&self.setting.survey.calls);
        let ends = |layout: &Layout| u64::from(layout.has(Number::To)) + u64::from(layout.has(Number::From));
        let ends = calls.map(|(layout, calls)| ends(layout) * (calls.all - calls.failed)).sum::<u64>();
        self.played.operations.reserve(ends as usize);
    }

    #[inline]
    fn take(&mut self, record: &Record, number: i64) {
        let Setting { survey, threads, clock, functions, sites, .. } = &mut self.setting;
        let index =
            if threads.len() == 1 { 0 } else { survey.threads.get_index_of(&record.thread).unwrap_or(0) };
        let (times, unit) = match (*clock, record.times) {
            // DUMPI starts this call's time only when the work is done, and a late rank would seem to have computed.
            (Clock::Wall { shift, initialized }, Some([enter, leave]))
                if record.layout.effect == Effect::Initialize =>
            {
                ([initialized.min(enter + shift), leave + shift], 1e9)
            }
            (Clock::Wall { shift, .. }, Some(times)) => (times.map(|time| time + shift), 1e9),
            _ => ([2 * number, 2 * number + 1], 1.0),
        };
        let (thread, problems) = (&mut threads[index], &mut self.played.problems);
        let [enter, leave] = thread.in_order(times.map(|time| time as f64 / unit), record, problems);
        thread.read_counters(record, [enter, leave]);
        if record.code > MPI_FUNCTIONS {
            if let Some(&name) = functions.get(&record[Number::Displacement]) {
                thread.add_boundary(record, name, enter, problems);
            }
            return;
        }
        let site = sites.site_of(record, index == 0);
        // Without times, each call counts as a step of the program, and timing must not add any.
        if matches!(clock, Clock::Logical) && record.has_failed() {
            return;
        }
        thread.add_call(site, enter, leave);
        let container = thread.container;
        let user = User { log: index as u32, enter: times[0], leave: times[1] };
        self.act(&Call { record, container, enter, leave, user, site });
        self.handles.follow(record);
        self.datatypes.follow(record);
    }

    #[inline]
    fn act(&mut self, call: &Call) {
        let Layout { function: Some(function), effect, .. } = *call.record.layout else { return };
        if function.quirk == Quirk::Polls {
            self.poll(call);
            if call.record.has_failed() {
                return;
            }
        }
        match effect {
            Effect::Transfer => self.transfer(call, function),
            Effect::Probe => _ = self.probe(call),
            Effect::Start => self.start(call),
            Effect::Complete | Effect::Inspect => self.complete(call, function),
            Effect::Cancel => self.cancel(call),
            Effect::Free => self.free(call),
            Effect::Generalize => self.hand_out(call, None),
            Effect::Initialize | Effect::Finalize | Effect::Join | Effect::JoinMade | Effect::Move(_) => {
                self.join(call, function);
            }
            Effect::Access(access) => self.access(call, function, access),
            Effect::Unfollowed => self.note_unfollowed(call, "communicates with another job"),
            Effect::ReceiveMatched | Effect::Control | Effect::None => {}
        }
    }

    /// The communicator, window or file that a call names.
    #[inline]
    fn object(&mut self, call: &Call) -> Option<(Slot, &'a View)> {
        let objects = self.setting.objects;
        let found = self
            .handles
            .get(call.record[Number::Object])
            .and_then(|slot| Some((slot, objects[slot].view()?)));
        if found.is_none() {
            let cause = "uses a communicator or window of unknown members: DUMPI does not trace the functions of \
                MPI 3, such as MPI_Comm_split_type, or a member's records are lost";
            self.note_unfollowed(call, cause);
        }
        found
    }

    /// None also for `MPI_PROC_NULL`, which is negative.
    #[inline]
    fn peer(&mut self, call: &Call, view: &View, number: Number) -> Option<u32> {
        let peer = self.setting.groups.world_rank(view.peers(), call.record[number]);
        if peer.is_none() && call.record[number] >= 0 {
            self.note_unfollowed(call, "names a rank that its communicator does not have");
        }
        peer
    }

    /// Those of a send or an access.
    #[inline]
    fn bytes(&mut self, call: &Call) -> u64 {
        self.datatypes.block(call.record, SENT, 0).unwrap_or_else(|| {
            self.played.problems.note(UNKNOWN_SIZE, Place::Byte(call.record.offset as u64), || {
                format!("the file does not tell the size of the datatype of an {}", call.record.layout.name)
            });
            0
        })
    }

    #[inline]
    fn add(&mut self, operation: Operation) -> usize {
        self.played.operations.push(operation);
        self.played.fates.push(Fate::Happened);
        self.played.fates.len() - 1
    }

    #[cold]
    fn note_unfollowed(&mut self, call: &Call, cause: &str) {
        self.played.problems.note(ProblemKind::UNFOLLOWED, Place::Byte(call.record.offset as u64), || {
            format!("{} {cause}", call.record.layout.name)
        });
    }

    fn note_left_out(&mut self) {
        for (layout, &count) in Layout::latest().iter().zip(&self.setting.trace.left_out) {
            let is_silent =
                |role| role == Role::Local && !matches!(layout.effect, Effect::Transfer | Effect::Join);
            if count > 0 && layout.function.is_some_and(|function| !is_silent(function.role)) {
                self.played.problems.note_many(ProblemKind::UNFOLLOWED, count as u64, Place::End, || {
                    format!(
                        "DUMPI counted calls of {} that it did not trace, as when it is turned off",
                        layout.name
                    )
                });
            }
        }
    }
}
