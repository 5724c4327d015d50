//! A thread that appears late shares the past of its rank's first thread.

use foldhash::HashMap;

use super::activities::Activities;
use crate::model::Run;
use crate::settle::Mpi;

/// No input tells when a thread was made. It is taken to be when the first one began what it was doing
/// at the new one's first record.
#[derive(Clone, Copy)]
pub(super) struct Fork {
    pub parent: usize,
    pub time: f64,
}

/// For each thread.
pub(super) fn forks(run: &Run, mpi: &Mpi, activities: &[Activities]) -> Vec<Option<Fork>> {
    let (owners, mut firsts) = (run.catalog.owners(), HashMap::default());
    let fork = |(thread, own): (usize, &Activities)| {
        let parent = *firsts.entry(owners[mpi.threads[thread].container.index()]).or_insert(thread);
        let (birth, of_parent) = (own.edges[0], &activities[parent]);
        (birth > of_parent.edges[0]).then(|| Fork { parent, time: of_parent.edges[of_parent.before(birth)] })
    };
    activities.iter().enumerate().map(fork).collect()
}
