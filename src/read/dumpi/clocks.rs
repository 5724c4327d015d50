//! Puts the ranks' times on one axis. DUMPI reads a clock that counts from the boot of its node, so nodes are
//! joined where `MPI_Init` ends. Settling mends what that leaves.

use foldhash::HashMap;

use super::player::Clock;
use super::records::SECOND;
use super::survey::Survey;
use super::trace::Trace;

/// A file without a header names no host. It has the clock of another rank if their `MPI_Init` end this close.
const SAME_CLOCK: u64 = SECOND as u64 / 10;

/// For each trace. None unless all have times.
pub(super) fn clocks(traces: &[Trace], surveys: &[Survey]) -> Option<Vec<Clock>> {
    let firsts: Vec<i64> = surveys.iter().map(|survey| survey.first_time).collect::<Option<_>>()?;
    let marks = Vec::from_iter(
        surveys.iter().zip(&firsts).map(|(survey, &first)| survey.initialized.unwrap_or(first)),
    );
    let reference = traces.iter().position(|trace| trace.host.is_some()).unwrap_or(0);
    // Each clock is known by its first trace.
    let (mut of_hosts, mut earliest) = (HashMap::default(), marks.clone());
    let owner = |(index, trace): (usize, &'_ Trace)| match &trace.host {
        Some(host) => *of_hosts.entry(host.clone()).or_insert(index),
        None if marks[index].abs_diff(marks[reference]) < SAME_CLOCK => reference,
        None => index,
    };
    let owners = Vec::from_iter(traces.iter().enumerate().map(owner));
    owners.iter().zip(&marks).for_each(|(&owner, &mark)| earliest[owner] = earliest[owner].min(mark));
    let start = firsts.iter().zip(&owners).map(|(first, &owner)| first - earliest[owner]).min()?;
    let clock = |(trace, owner): (&Trace, usize)| Clock::Wall {
        shift: trace.zero - earliest[owner] - start,
        initialized: -start,
    };
    Some(traces.iter().zip(owners).map(clock).collect())
}
