//! Reads the files of one run, the ranks in parallel.

use std::collections::BTreeSet;
use std::path::PathBuf;

use foldhash::HashMap;
use rayon::prelude::*;

use super::csmpi::{SiteFinder, Stacks, UNUSABLE};
use super::folder::{MOST_RANKS, RunFiles};
use super::layouts::LATEST_VERSION;
use super::player::{Clock, Played, Setting, Thread, play};
use super::records::SECOND;
use super::sites::Sites;
use super::survey::{Survey, WORLD};
use super::trace::Trace;
use super::{blind, clocks, communicators};
use crate::error::{Error, Result};
use crate::model::{
    Catalog, ContainerId, Kind, NameId, Place, ProblemKind, Problems, Run, States, Tables, TimeUnit, TrackKey,
};
use crate::read::problems::UNREADABLE_FILE;
use crate::read::recording::readable_name;

const NO_TIMES: &ProblemKind =
    &ProblemKind { name: "missing-times", action: "kept only the order of the calls, without failed polls" };
const HALF_FUNCTIONS: &ProblemKind =
    &ProblemKind { name: "unbalanced-call", action: "kept only the calls of MPI" };

pub(super) fn read(files: &RunFiles, mut problems: Problems) -> Result<Run> {
    let (traces, surveys) = read_traces(files, &mut problems)?;
    let ranks = Vec::from_iter(traces.iter().map(|trace| trace.rank));
    let world = world_size(files, &surveys);
    note_missing_ranks(&ranks, world, &mut problems);
    let mut catalog = Catalog::default();
    catalog.forget_span();
    catalog.message_track();
    let clocks = clocks::clocks(&traces, &surveys).unwrap_or_else(|| {
        problems.note(NO_TIMES, Place::End, || "DUMPI's setting `timestamp` left out the wall clock".into());
        catalog.time_unit = TimeUnit::Logical;
        vec![Clock::Logical; traces.len()]
    });
    let made = communicators::resolve(world, &ranks, &surveys);
    let stacks = read_stacks(files, &ranks, &surveys, &mut problems);
    let sites = Sites::new(&surveys, &stacks, &files.folder, &mut catalog.names, &mut problems);

    let (mut tracks, mut settings) = (Vec::new(), Vec::new());
    for (index, stacks) in stacks.into_iter().enumerate() {
        let (trace, survey) = (&traces[index], &surveys[index]);
        let own = add_containers(trace, survey, &mut catalog);
        settings.push(Setting {
            trace,
            survey,
            groups: &made.groups,
            objects: &made.objects[index],
            clock: clocks[index],
            functions: function_names(trace, survey, &mut catalog, &mut problems),
            sites: SiteFinder::new(&sites, index, stacks),
            threads: own
                .iter()
                .zip(survey.threads.values())
                .map(|(track, &records)| Thread::new(track.container, records))
                .collect(),
        });
        tracks.push(own);
    }
    let of_rank = |(setting, tracks): (Setting, Vec<TrackKey>)| {
        let mut played = play(setting);
        let states = played.threads.iter_mut().zip(tracks).map(|(thread, key)| thread.states(key, &sites));
        let states: Vec<States> = states.filter(|states| states.len() > 0).collect();
        (played, states)
    };
    let (mut played, states): (Vec<Played>, Vec<_>) =
        settings.into_par_iter().zip(tracks).with_max_len(1).map(of_rank).unzip();

    let whole = BTreeSet::from_iter(
        ranks.iter().zip(&surveys).filter(|(_, own)| own.is_whole).map(|(&rank, _)| rank),
    );
    let operations = blind::sort_out(&mut played, &ranks, &whole, world);
    let mut tables =
        Tables { states: states.into_iter().flatten().collect(), operations, ..Tables::default() };
    for (own, trace) in played.into_iter().zip(&traces) {
        own.threads
            .into_iter()
            .for_each(|thread| thread.add_counters(&trace.counters, &mut catalog, &mut tables));
        tables.raw_operations.push(own.operations);
        tables.collectives.extend(own.collectives);
        tables.choices.extend(own.choices);
        tables.polls.extend(own.polls);
        problems.merge(own.problems);
    }
    catalog.communicators = (0..).zip(made.described).collect();
    catalog.fit_to(&tables.states);
    catalog.settle_spans();
    let origin = origin(&traces).filter(|_| !catalog.time_unit.is_logical()).unwrap_or(0);
    Ok(Run { origin, ..Run::new("dumpi", catalog, tables, problems) })
}

fn note_missing_ranks(ranks: &[u32], world: u32, problems: &mut Problems) {
    if let Some(first) = (0..world).find(|rank| ranks.binary_search(rank).is_err()) {
        let count = u64::from(world) - ranks.len() as u64;
        problems.note_many(ProblemKind::MISSING_RANK, count, Place::Rank(first), || {
            "its file is gone or has no record".into()
        });
    }
}

/// The earliest date, in nanoseconds since 1970.
fn origin(traces: &[Trace]) -> Option<i64> {
    traces.iter().filter_map(|trace| trace.date?.checked_mul(SECOND)).min().filter(|&date| date > 0)
}

/// Those that have a record, in order of rank.
fn read_traces(files: &RunFiles, problems: &mut Problems) -> Result<(Vec<Trace>, Vec<Survey>)> {
    let read = |(&rank, path): (&u32, &PathBuf)| {
        let mut found = Problems::default();
        let trace = Trace::read(path, rank, files.meta.version.unwrap_or(LATEST_VERSION), &mut found)?;
        let mut survey = Survey::of(&trace);
        if survey.threads.is_empty() {
            return Err(Error::input(
                path.display(),
                "byte 16: it has no whole record; trace the program again",
            ));
        }
        survey.problems.merge(found);
        Ok((trace, survey))
    };
    let (mut readable, mut refusal) = ((Vec::new(), Vec::new()), None);
    for (path, outcome) in files.traces.values().zip(files.traces.par_iter().map(read).collect::<Vec<_>>()) {
        match outcome {
            Ok((trace, mut survey)) => {
                problems.merge(std::mem::take(&mut survey.problems).in_file(path));
                readable.extend([(trace, survey)]);
            }
            Err(error) => {
                problems.note(UNREADABLE_FILE, Place::file(path), || error.to_string());
                refusal.get_or_insert(error);
            }
        }
    }
    let alone = || {
        let cause = "none of the files NAME-0000.bin, NAME-0001.bin, … of this DUMPI run lies beside it; put them there";
        Error::input(files.meta_path.as_ref().unwrap_or(&files.folder).display(), cause)
    };
    if readable.0.is_empty() { Err(refusal.unwrap_or_else(alone)) } else { Ok(readable) }
}

fn world_size(files: &RunFiles, surveys: &[Survey]) -> u32 {
    let told = || {
        surveys
            .iter()
            .find_map(|own| own.told[WORLD].size?.try_into().ok().filter(|&size| size <= MOST_RANKS))
    };
    let named = files.traces.last_key_value().map_or(0, |(rank, _)| rank + 1);
    files.meta.ranks.or_else(told).unwrap_or(0).max(named)
}

/// For each trace.
fn read_stacks(files: &RunFiles, ranks: &[u32], surveys: &[Survey], problems: &mut Problems) -> Vec<Stacks> {
    let of_rank = |(&rank, survey): (&u32, &Survey)| {
        let mut stacks = Stacks::default();
        let cause = match files.stacks.get(&rank) {
            None if files.stacks.is_empty() => return stacks,
            None => "it has no file of CSMPI, as other ranks do",
            Some(_) if files.is_overwritten => "CSMPI's files in its folder are those of a later run",
            Some(path) => return Stacks::read(path, files.symbols.get(&rank).map(AsRef::as_ref), survey),
        };
        stacks.problems.note(UNUSABLE, Place::Rank(rank), || cause.into());
        stacks
    };
    let mut stacks: Vec<Stacks> = ranks.par_iter().zip(surveys).map(of_rank).collect();
    stacks.iter_mut().for_each(|own| problems.merge(std::mem::take(&mut own.problems)));
    stacks
}

/// A rank holds its first thread's calls itself, and its other threads as children. Returns their tracks.
fn add_containers(trace: &Trace, survey: &Survey, catalog: &mut Catalog) -> Vec<TrackKey> {
    let rank = catalog.add_typed_child(ContainerId::ROOT, "Rank", &format!("rank-{}", trace.rank));
    (catalog[rank].rank, catalog[rank].thread) = (Some(trace.rank), Some(0));
    catalog[rank].host = trace.host.as_ref().map(|host| catalog.names.intern(host.as_bytes()));
    let mut tracks = vec![catalog.track(rank, "Call", Kind::State)];
    for number in 1..survey.threads.len() as u32 {
        let thread = catalog.add_typed_child(rank, "Thread", &format!("thread-{number}"));
        catalog[thread].thread = Some(number);
        tracks.push(catalog.track(thread, "Thread call", Kind::State));
    }
    tracks
}

/// By their addresses.
fn function_names(
    trace: &Trace,
    survey: &Survey,
    catalog: &mut Catalog,
    problems: &mut Problems,
) -> HashMap<i64, NameId> {
    if !survey.has_functions() {
        if !survey.addresses.is_empty() {
            problems.note(HALF_FUNCTIONS, Place::file(&trace.path), || {
                "the program's functions are only entered or only left".into()
            });
        }
        return HashMap::default();
    }
    // DUMPI writes the second where it could not look a name up.
    let named = trace.functions.iter().filter(|(_, name)| !["", "(none)"].contains(&name.as_str()));
    let named = HashMap::from_iter(named.map(|(address, name)| (address, name)));
    let name = |&address: &i64| {
        let name = named.get(&address).map_or_else(|| format!("{address:#x}"), |name| readable_name(name));
        (address, catalog.names.intern(name.as_bytes()))
    };
    survey.addresses.iter().map(name).collect()
}
