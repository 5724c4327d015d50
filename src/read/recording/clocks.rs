//! Puts the threads' times on the wall clocks of their nodes. Settling mends what is wrong with those.

use foldhash::HashMap;
use rayon::prelude::*;

use super::log::Log;

/// Two readings of one clock's epoch differ by less, in nanoseconds.
const READING_NOISE: u64 = 1_000_000;

/// For each log, nanoseconds since 1970 when its clock was 0. The ranks of a host share a clock, and
/// their separate readings of its epoch would only add noise.
pub(super) fn epochs(logs: &[Log]) -> Vec<i64> {
    let mut of_hosts: HashMap<&str, i64> = HashMap::default();
    let of_log = |Log { header, .. }: &'_ Log, shared: i64| {
        if shared.abs_diff(header.epoch) < READING_NOISE { shared } else { header.epoch }
    };
    logs.iter()
        .map(|log| of_log(log, *of_hosts.entry(&log.header.host).or_insert(log.header.epoch)))
        .collect()
}

pub(super) fn shift(logs: &mut [Log], epochs: &[i64]) {
    logs.par_iter_mut().zip(epochs).for_each(|(log, &epoch)| {
        log.measures.epoch = epoch;
        for call in &mut log.calls {
            (call.enter, call.leave) = (call.enter.wrapping_add(epoch), call.leave.wrapping_add(epoch));
        }
    });
}
