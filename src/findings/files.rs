//! Where the time in I/O went, in words.

use itertools::Itertools;

use super::evidence::{Evidence, Row, Sight};
use crate::analysis::checks::files::{Io, Share, Target};
use crate::analysis::total::ratio;
use crate::analysis::words::{bytes, count, counted, percent, shorten};
use crate::model::TimeUnit;

/// The largest share, and the next if it has a fifth of the time.
pub(super) fn in_words(io: &Io, unit: TimeUnit) -> String {
    let joined = with_files_as_one(io);
    let io = joined.as_ref().unwrap_or(io);
    let second = io.shares.get(1).filter(|own| own.time >= io.time / 5.0);
    let mut text = io.shares[..1].iter().chain(second).map(|own| of_share(own, io, unit)).join("; ");
    if matches!(io.shares[0].target, Target::Function(..)) {
        text += &traffic_outside_mpi(io, unit);
    }
    text
}

/// With a file for each rank, no single one matters. None if the files are few, or a share stands out.
fn with_files_as_one(io: &Io) -> Option<Io> {
    let (files, others): (Vec<_>, Vec<_>) =
        io.shares.iter().partition(|own| matches!(own.target, Target::File(_)));
    let are_alike = files.len() > 2 && io.shares[0].time < io.time / 2.0;
    let Target::File(path) = &files.first().filter(|_| are_alike)?.target else { return None };
    let sum = |of: fn(&Share) -> u64| files.iter().copied().map(of).fold(0, u64::saturating_add);
    let all = Share {
        target: Target::File(format!(
            "{} files like {}",
            count(files.len() as u64),
            path.rsplit('/').next()?
        )),
        time: files.iter().map(|own| own.time).sum(),
        read: sum(|own| own.read),
        written: sum(|own| own.written),
        accesses: sum(|own| own.accesses),
    };
    let shares = others.into_iter().cloned().chain([all]).sorted_by(|a, b| b.time.total_cmp(&a.time));
    Some(Io { shares: shares.collect(), ..io.clone() })
}

/// Such as `1.00 GB written` and `at 250 MB/s per rank`.
fn traffic([read, written]: [u64; 2], time: f64, unit: TimeUnit) -> Option<(String, String)> {
    /// Less is a line of a log beside the data.
    const NEGLIGIBLE: u64 = 100;
    let all = read.saturating_add(written);
    let amounts =
        [(read, "read"), (written, "written")].into_iter().filter(|&(amount, _)| amount > all / NEGLIGIBLE);
    let rate = bytes(ratio(all as f64, time * unit.size_in(TimeUnit::Seconds), 0.0) as u64);
    (all > 0).then(|| {
        (
            amounts.map(|(amount, verb)| format!("{} {verb}", bytes(amount))).join(" and "),
            format!("at {rate}/s per rank"),
        )
    })
}

pub(super) fn traffic_outside_mpi(io: &Io, unit: TimeUnit) -> String {
    let sampled =
        io.shares.iter().filter(|own| matches!(own.target, Target::Function(..))).map(|own| own.time).sum();
    traffic(io.outside_mpi, sampled, unit)
        .map(|(amounts, rate)| format!(", with {amounts}, {rate}"))
        .unwrap_or_default()
}

fn of_share(Share { target, time, read, written, accesses }: &Share, io: &Io, unit: TimeUnit) -> String {
    let detail = match target {
        Target::File(name) => {
            let size = bytes(read.saturating_add(*written) / accesses);
            let moved = traffic([*read, *written], *time, unit).map(|(amounts, rate)| {
                format!(", with {amounts} in {} of {size}, {rate}", counted(*accesses, "call"))
            });
            format!("on {}{}", shorten(name), moved.unwrap_or_default())
        }
        Target::Call(site) => format!("in {}", site.brief()),
        Target::Function(name, at) => format!("in {}", at.after(name)),
    };
    format!("{} {detail}", percent(time / io.time))
}

pub(super) fn evidence(io: &Io) -> Evidence {
    let row = |Share { target, time, .. }: &Share| {
        let (what, sight) = match target {
            Target::File(name) => (name.clone(), Sight::File(name.clone())),
            Target::Call(site) => (site.brief(), Sight::Site(site.clone(), io.ranks.clone())),
            Target::Function(name, at) => (at.after(name), Sight::Io(name.clone())),
        };
        Row { what, time: *time, sight }
    };
    Evidence::summed(row(&io.shares[0]).sight, "time in I/O", io.shares.iter().map(row))
}
