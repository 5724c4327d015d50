//! Which threads of a rank share its work, and which only run beside it, as a logger or an unused pool does.

use std::collections::BTreeMap;

use super::{SampleSums, Times};
use crate::analysis::total::ratio;
use crate::model::{Catalog, ContainerId, Owner, Run, StackId, ThreadState};

/// Outside OpenMP, a thread shares the work if it wants to run for this share of its rank's time,
const LEAST_OF_RANK: f64 = 0.02;
/// and for this share of the time that the busiest runs.
const LEAST_OF_BUSIEST: f64 = 0.1;
/// Fewer samples say nothing of how a rank's threads share the work.
const LEAST_SAMPLES: u64 = 20;

/// A thread, or several that lived one after another.
#[derive(Default)]
pub(crate) struct Member {
    pub threads: Vec<ContainerId>,
    pub calls_mpi: bool,
    uses_openmp: bool,
    /// Outside MPI and the OpenMP runtime.
    pub in_program: Times,
    in_openmp: Times,
    in_mpi: Times,
    pub queued_outside_mpi: f64,
}

/// The working threads of one rank.
pub(crate) struct Team {
    pub rank: ContainerId,
    /// Never empty.
    pub members: Vec<Member>,
    uses_openmp: bool,
    /// The samples tell more of its efficiency than its MPI calls do.
    pub is_hybrid: bool,
    /// The longest sampled time outside MPI of a thread that calls MPI.
    pub outside_mpi: f64,
}

/// Those of all ranks that have samples.
pub(crate) struct Teams {
    pub list: Vec<Team>,
    /// For each container.
    is_member: Vec<bool>,
}

impl Teams {
    pub fn of_run(run: &Run, spent: &SampleSums) -> Self {
        Self::of(&run.catalog, spent, run.tables.states.iter().map(|states| states.key.container))
    }

    /// `callers` are the containers that have states.
    pub fn of(catalog: &Catalog, spent: &SampleSums, callers: impl Iterator<Item = ContainerId>) -> Self {
        let mut teams = Self { list: Vec::new(), is_member: vec![false; catalog.containers.len()] };
        if spent.is_empty() {
            return teams;
        }
        let mut threads = sampled_threads(catalog, spent);
        callers.for_each(|id| threads.get_mut(&id).into_iter().for_each(|thread| thread.calls_mpi = true));
        let (owners, mut ranks) = (catalog.owners(), BTreeMap::<ContainerId, Vec<Member>>::new());
        threads
            .into_iter()
            .for_each(|(id, thread)| ranks.entry(owners[id.index()]).or_default().push(thread));
        teams.list.extend(ranks.into_iter().filter_map(|(rank, threads)| Team::of(catalog, rank, threads)));
        let members = teams.list.iter().flat_map(|team| &team.members);
        members.flat_map(|member| &member.threads).for_each(|id| teams.is_member[id.index()] = true);
        teams
    }

    pub fn has(&self, thread: ContainerId) -> bool {
        self.is_member[thread.index()]
    }

    /// A thread beside the work holds up nobody while it sleeps.
    pub fn time_that_counts(&self, thread: ContainerId, times: Times) -> Times {
        if self.has(thread) { times } else { times.without(ThreadState::Blocked) }
    }

    pub fn workers(&self) -> usize {
        self.list.iter().map(|team| team.members.len()).sum()
    }
}

fn sampled_threads(catalog: &Catalog, spent: &SampleSums) -> BTreeMap<ContainerId, Member> {
    let mut threads = BTreeMap::new();
    for (id, stack, times) in spent.iter() {
        let thread = threads.entry(id).or_insert_with(|| Member { threads: vec![id], ..Member::default() });
        let owner = (stack != StackId::EMPTY).then(|| catalog.stacks[stack].owner);
        thread.uses_openmp |= owner == Some(Owner::OpenMp);
        *match owner {
            Some(Owner::Mpi) => &mut thread.in_mpi,
            Some(Owner::OpenMp) => &mut thread.in_openmp,
            _ => &mut thread.in_program,
        } += times;
    }
    for (id, thread) in &mut threads {
        let sampled =
            [thread.in_program, thread.in_openmp].into_iter().sum::<Times>().get(ThreadState::Queued);
        thread.queued_outside_mpi = spent.queued_in_stretches.get(id).map_or(sampled, |exact| exact.time());
    }
    threads
}

impl Member {
    pub fn all(&self) -> Times {
        [self.in_program, self.in_openmp, self.in_mpi].into_iter().sum()
    }

    fn outside_mpi(&self) -> f64 {
        self.in_program.unqueued() + self.in_openmp.unqueued() + self.queued_outside_mpi
    }

    pub fn idle_in_openmp(&self) -> f64 {
        self.in_openmp.get(ThreadState::Idle)
    }

    fn continue_with(&mut self, next: Self) {
        self.threads.extend(next.threads);
        self.uses_openmp |= next.uses_openmp;
        self.in_program += next.in_program;
        self.in_openmp += next.in_openmp;
        self.in_mpi += next.in_mpi;
        self.queued_outside_mpi += next.queued_outside_mpi;
    }
}

/// A program that starts new threads for each step has only as many as live at once.
fn join_successors(catalog: &Catalog, mut threads: Vec<Member>) -> Vec<Member> {
    let start = |thread: &Member| catalog[thread.threads[0]].start;
    let end = |member: &Member| catalog[member.threads[member.threads.len() - 1]].end;
    threads.sort_by(|a, b| b.calls_mpi.cmp(&a.calls_mpi).then(start(a).total_cmp(&start(b))));
    let mut members: Vec<Member> = Vec::new();
    for thread in threads {
        match members.iter_mut().find(|member| !member.calls_mpi && end(member) <= start(&thread)) {
            Some(member) => member.continue_with(thread),
            None => members.push(thread),
        }
    }
    members
}

impl Team {
    fn of(catalog: &Catalog, rank: ContainerId, threads: Vec<Member>) -> Option<Self> {
        let mut members = join_successors(catalog, threads);
        let largest = |of: &dyn Fn(&Member) -> f64| members.iter().map(of).fold(0.0, f64::max);
        // Without the kernel's part, since a pool that yields in a loop spends its time there.
        let running = |member: &Member| member.in_program.get(ThreadState::Running);
        let wanted = |member: &Member| {
            let times = member.in_program;
            running(member) * (1.0 + ratio(times.get(ThreadState::Queued), times.on_cpu(), 0.0))
        };
        let (lifetime, most) = (largest(&|own| own.all().unqueued()), largest(&running));
        let works =
            |own: &Member| wanted(own) > LEAST_OF_RANK * lifetime && running(own) > LEAST_OF_BUSIEST * most;
        let outside_mpi = largest(&|own| if own.calls_mpi { own.outside_mpi() } else { 0.0 });

        let uses_openmp = members.iter().any(|member| member.uses_openmp);
        let has_workers = members.iter().any(|member| !member.calls_mpi && works(member));
        // A main thread that only waits for its workers is none of them.
        let keeps_callers = uses_openmp || !has_workers;
        members.retain(|own| own.uses_openmp || works(own) || (own.calls_mpi && keeps_callers));

        let samples: u64 = members.iter().map(|member| member.in_program.samples).sum();
        let is_shared = has_workers || (uses_openmp && members.len() > 1);
        let is_hybrid = is_shared && catalog.setup.samples_running() && samples >= LEAST_SAMPLES;
        (!members.is_empty()).then_some(Self { rank, members, uses_openmp, is_hybrid, outside_mpi })
    }

    /// The sampled time of the member that has the most.
    pub fn lifetime(&self) -> f64 {
        self.members.iter().map(|member| member.all().all()).fold(0.0, f64::max)
    }

    pub fn mean(&self, of: impl Fn(&Member) -> f64) -> f64 {
        self.members.iter().map(of).sum::<f64>() / self.members.len() as f64
    }

    /// The part of some time outside the runtimes that is work. OpenMP's threads wait for each other in its
    /// runtime, so their other sleeps are work, as those of a rank are. Other threads wait by sleeping.
    pub fn work(&self, times: &Times) -> f64 {
        if self.uses_openmp { times.active() } else { times.on_cpu() }
    }

    /// Each member's useful time, for a rank that spends so long outside MPI.
    ///
    /// A rank without threads is useful while it waits for a core, as if its processor were slower. So too here, but
    /// the work of all members is stretched alike: who happens to get a core says nothing of how work is shared.
    pub fn useful(&self, outside_mpi: f64) -> Vec<f64> {
        let work = |member: &Member| self.work(&member.in_program);
        let Some(busiest) = self.members.iter().max_by(|a, b| work(a).total_cmp(&work(b))) else {
            return Vec::new();
        };
        let queued: f64 = self.members.iter().map(|member| member.queued_outside_mpi).sum();
        let of_all = ratio(queued, self.members.iter().map(work).sum(), 0.0);
        let stretched = work(busiest) + busiest.queued_outside_mpi.max(of_all * work(busiest));
        // Workers may go on while the main thread is in MPI.
        let limit = self.members.iter().filter(|own| !own.calls_mpi).map(work).fold(outside_mpi, f64::max);
        let stretch = ratio(stretched.min(limit), work(busiest), 1.0);
        self.members.iter().map(|member| work(member) * stretch).collect()
    }
}
