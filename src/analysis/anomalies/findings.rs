//! The top anomalies, in plain words.

use super::report::{Describer, FunctionAnomalies};
use super::totals::Leaders;
use crate::analysis::frames::bare;
use crate::analysis::words::{count, percent, shorten};
use crate::findings::Finding;
use crate::model::PathId;

pub(super) fn sentences(
    describer: &Describer,
    leaders: &Leaders,
    functions: &[FunctionAnomalies],
) -> Vec<Finding> {
    let describe = |function: &FunctionAnomalies| {
        Finding::new("anomalies", sentence(describer, leaders, function))
            .with(function.sums.time_lost.or(Some(function.sums.severity)), Some(function.name.clone()))
    };
    functions.iter().map(describe).collect()
}

fn sentence(describer: &Describer, leaders: &Leaders, function: &FunctionAnomalies) -> String {
    let (detection, sums, top_path) = (describer.detection, function.sums, &function.call_paths[0]);
    let unit = describer.run.time_unit();
    let tree = &detection.table.tree;
    let name = tree[top_path.path].name;
    let often = if sums.count == 1 { "once".into() } else { format!("{} times", count(sums.count)) };
    // Chimbuko's detectors also flag calls that are unusually fast.
    let verb = if detection.ranks_by_time_lost() { "slow" } else { "abnormal" };
    let mut text = format!(
        "{} was {verb} {often}, taking {}",
        shorten(bare(&function.name)),
        unit.duration(sums.severity)
    );
    if let Some(lost) = sums.time_lost.filter(|&lost| lost > 0.0) {
        text += &format!(", {} more than usual", unit.duration(lost));
    }
    text += ".";

    let share = |severity: f64| {
        if severity >= sums.severity { "All".into() } else { percent(severity / sums.severity) }
    };
    let ranks = leaders.shares.iter().filter(|(key, _)| key.0 == name);
    let (&(_, owner), tally) =
        ranks.min_by_key(|&(key, tally)| (detection.order(tally), key)).expect("it has anomalies");
    text += &format!(
        " {} of that is on {}",
        share(tally.sums().severity),
        shorten(&describer.containers.of(owner))
    );
    if tree[top_path.path].caller != PathId::ROOT {
        let share = share(top_path.sums.severity).to_lowercase();
        text += &format!(", and {share} along {} ({})", top_path.id, top_path.frames.brief(3));
    }
    let (number, worst) =
        leaders.worst.iter().find(|(_, worst)| tree[worst.path].name == name).expect("it has a worst one");
    let worst = describer.one(*number, worst);
    let (taken, start) = (unit.duration(worst.severity), unit.duration(worst.start));
    let usual =
        worst.usual.map_or(String::new(), |usual| format!(" where {} is usual", unit.duration(usual.into())));
    text + &format!(". The worst is {}: {taken}{usual}, at {start}.", worst.id)
        + &worst.waited_for.as_ref().map_or(String::new(), |whom| format!(" {whom}"))
}
