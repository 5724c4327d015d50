//! What a worker does with a bundle of pieces of a run. It holds the rows of one piece at a time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use super::diff::DiffStep;
use super::sliced::steps::SlicedStep;
use crate::analysis::anomalies::passes::{Histories, Learner, judge};
use crate::analysis::anomalies::report::Describer;
use crate::analysis::anomalies::robust::Baselines;
use crate::analysis::anomalies::selection::{Filter, Selection};
use crate::analysis::anomalies::totals::{Census, Leaders, Totals};
use crate::analysis::anomalies::{Detection, Detector};
use crate::analysis::contents::Contents;
use crate::analysis::cut::{Cut, Scissors};
use crate::analysis::slices::{Junctions, Meetings};
use crate::error::{Error, Result};
use crate::model::{
    Anomaly, AnomalyTable, CallTree, Catalog, ContainerId, NameId, Operation, Problems, States, Tables,
    TrackKey, Traits,
};
use crate::read::pieces::{Ends, Pieces};
use crate::write::tables::{OF_ROWS, Tabulator};
use crate::write::{Part, Parts, UserFields};

/// Neighbouring pieces that one task takes, since a scheduler has a cost for each task.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Bundle {
    pub number: usize,
    /// The number of pieces in each but the last.
    pub size: usize,
    pub all_pieces: usize,
}

impl Bundle {
    pub fn pieces(self) -> Range<usize> {
        self.number * self.size..self.all_pieces.min((self.number + 1) * self.size)
    }
}

/// Each is given with its inputs and outputs. [`Step::Judge`] also gives the bundles for
/// which it has [`Operation`]s as output [`TARGETS`], and those ends from [`FIRST_ENDS`] on.
#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    /// → these bytes
    Keep(#[serde(with = "serde_bytes")] Vec<u8>),
    /// [`Pieces`] → [`Survey`]
    Survey {
        bundle: Bundle,
        for_slices: bool,
    },
    /// Surveys, in order → their sum
    Merge,
    /// [`Brief`] → [`Headcount`], [`Found`]
    Judge {
        bundle: Bundle,
    },
    /// [`Brief`], ends → their problems
    Pair,
    /// [`Brief`], [`Headcount`], [`Found`] → what the query says
    Describe {
        bundle: Bundle,
        query: Query,
    },
    Sliced(SlicedStep),
    Diff(DiffStep),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Query {
    /// → nothing, and a part of the table of anomalies
    Export,
    Totals(Selection),
    Leaders(Selection, Vec<NameId>),
}

/// Places among the outputs of [`Step::Judge`].
pub(super) const FOUND: usize = 1;
pub(super) const TARGETS: usize = 2;
pub(super) const FIRST_ENDS: usize = 3;

/// What the first pass learns. It has fields only for tables, and contents only for slices.
#[derive(Serialize, Deserialize)]
pub(super) struct Survey {
    pub pieces: Pieces,
    pub contents: Contents,
    pub learner: Learner,
    pub fields: UserFields,
    pub ranks: OfRanks,
}

/// What it takes to cut a run into slices.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct OfRanks {
    pub junctions: Junctions,
    pub traits: Traits,
    /// Those of states.
    pub tracks: Vec<TrackKey>,
}

impl Survey {
    fn of(mut pieces: Pieces, piece: usize) -> Result<Self> {
        let (mut learner, mut fields): (Learner, UserFields) = Default::default();
        pieces.read(piece, &mut |_, tables| {
            rayon::join(|| learner.learn(&tables.states), || fields.add(&tables));
            Ok(())
        })?;
        Ok(Self { pieces, learner, fields, contents: Contents::default(), ranks: OfRanks::default() })
    }

    fn for_slices(mut pieces: Pieces, piece: usize) -> Result<Self> {
        let (mut contents, mut learner): (Contents, Learner) = Default::default();
        let tables = pieces.read_ranks(piece)?;
        let run = pieces.run.with_rows(tables);
        contents.add(&run.catalog.names, &run.tables);
        learner.learn(&run.tables.states);
        let ranks = OfRanks {
            junctions: Junctions::of(&Meetings::stated(&run)),
            traits: Traits::of(&run),
            tracks: run.tables.states.iter().map(|states| states.key).collect(),
        };
        Ok(Self { pieces, contents, learner, fields: UserFields::default(), ranks })
    }

    /// Takes that of later pieces.
    fn merge(mut self, Self { pieces, contents, learner, fields, ranks }: Self) -> Self {
        let renaming = self.pieces.merge(pieces);
        self.contents.merge(contents, &renaming);
        self.learner.merge(learner, &renaming);
        self.fields.merge(fields, &renaming);
        self.ranks.junctions = self.ranks.junctions.join(ranks.junctions);
        self.ranks.traits.merge(ranks.traits, &renaming);
        self.ranks.tracks.extend(ranks.tracks.into_iter().map(|key| renaming.track(key)));
        self
    }
}

/// For each bundle: its pieces with their encoded ends, in the order in which those were read.
#[derive(Default)]
struct Mail(BTreeMap<usize, Vec<(usize, ByteBuf)>>);

impl Mail {
    fn add(&mut self, ends: Ends, Bundle { size, .. }: Bundle) {
        for (piece, ends) in ends {
            self.0.entry(piece / size).or_default().push((piece, encode(&ends).into()));
        }
    }

    fn after(self, outputs: [Vec<u8>; TARGETS]) -> Vec<Vec<u8>> {
        let targets = encode(&Vec::from_iter(self.0.keys()));
        outputs.into_iter().chain([targets]).chain(self.0.into_values().map(|ends| encode(&ends))).collect()
    }
}

/// What all later steps share.
#[derive(Serialize, Deserialize)]
pub(super) struct Brief {
    pub pieces: Pieces,
    pub tree: CallTree,
    pub baselines: Baselines,
    pub fields: UserFields,
    pub export: Option<(Parts, Cut)>,
}

/// Anomalies in the order of their numbers: by track, or for a database by piece.
pub(super) type Found = BTreeMap<TrackKey, Vec<Anomaly>>;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Headcount {
    census: Census,
    counts: BTreeMap<TrackKey, u64>,
}

impl Headcount {
    pub fn merge(mut self, mut other: Self) -> Self {
        self.counts.append(&mut other.counts);
        Self { census: self.census.merge(other.census), counts: self.counts }
    }
}

impl Brief {
    /// Numbers some anomalies as they are numbered among all.
    pub fn detection(&self, all: &Headcount, found: Found) -> Detection {
        let firsts = all
            .counts
            .iter()
            .scan(1, |next, (key, count)| Some((key, std::mem::replace(next, *next + count))));
        let first_numbers =
            firsts.filter(|(key, _)| found.contains_key(key)).map(|(_, first)| first).collect();
        let (run, table) = (
            &self.pieces.run,
            AnomalyTable { tree: self.tree.clone(), blocks: found.into_values().collect() },
        );
        let detector = run.database.is_none().then_some(Detector::Robust);
        Detection::of_some(run, Arc::new(table), detector, first_numbers, &all.census)
    }
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("plain data")
}

pub(super) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    rmp_serde::from_slice(bytes)
        .map_err(|error| Error::Usage(format!("do all workers have this version of ranklens? ({error})")))
}

/// Does the work of a [`Task`](super::Task), and returns its outputs.
pub fn perform(step: &[u8], inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
    match decode(step)? {
        Step::Keep(bytes) => Ok(vec![bytes]),
        Step::Survey { bundle, for_slices } => {
            let survey = if for_slices { Survey::for_slices } else { Survey::of };
            Ok(vec![encode(&sum_of(bundle.pieces().map(|piece| survey(decode(inputs[0])?, piece)))?)])
        }
        Step::Merge => Ok(vec![encode(&sum_of(inputs.iter().map(|input| decode(input)))?)]),
        Step::Judge { bundle } => judge_bundle(inputs[0], bundle),
        Step::Pair => Ok(vec![encode(&pair_bundle(inputs[0], &inputs[1..])?)]),
        Step::Describe { bundle, query } => {
            let brief: Brief = decode(inputs[0])?;
            describe(&brief, &brief.detection(&decode(inputs[1])?, decode(inputs[2])?), bundle, query)
        }
        Step::Sliced(step) => step.perform(inputs),
        Step::Diff(step) => step.perform(inputs),
    }
}

fn sum_of(mut surveys: impl Iterator<Item = Result<Survey>>) -> Result<Survey> {
    let first = surveys.next().expect("no bundle is empty")?;
    surveys.try_fold(first, |sum, later| Ok(sum.merge(later?)))
}

/// Refuses rows of a later pass that have new call paths, or that have made the catalog grow from one size to another.
pub(super) fn require_unchanged(
    name: &str,
    sizes: [usize; 2],
    tree: &mut CallTree,
    tables: &Tables,
) -> Result<()> {
    let paths = tree.len();
    tree.absorb(&CallTree::of(&tables.states), |name| name);
    if tree.len() > paths || sizes[1] > sizes[0] {
        return Err(Error::input(name, "it changed while it was read; try again when it is complete"));
    }
    Ok(())
}

/// Writes a piece's rows as its parts of the tables.
struct Exporter<'a> {
    tabulator: Tabulator<'a>,
    scissors: Option<Scissors>,
    parts: [Part; OF_ROWS.len()],
}

impl<'a> Exporter<'a> {
    fn new(
        export: &Option<(Parts, Cut)>,
        catalog: &'a Catalog,
        fields: &'a UserFields,
        number: usize,
    ) -> Result<Option<Self>> {
        let Some((parts, cut)) = export else { return Ok(None) };
        let parts = OF_ROWS.map(|table| parts.part(table, number));
        Ok(Some(Self { tabulator: Tabulator::new(catalog, fields), scissors: cut.scissors(catalog)?, parts }))
    }

    fn add(&mut self, mut tables: Tables) -> Result<()> {
        tables.states.par_iter_mut().for_each(States::drop_open);
        self.scissors.iter().for_each(|scissors| scissors.cut_tables(&mut tables));
        let parts = self.parts.par_iter_mut().zip(OF_ROWS).with_max_len(1);
        Ok(parts.try_for_each(|(part, table)| {
            self.tabulator.write_rows(table, &tables, &mut |batch| part.add(batch))
        })?)
    }

    fn close(self) -> Result<()> {
        Ok(self.parts.into_par_iter().try_for_each(Part::close)?)
    }
}

fn judge_bundle(brief: &[u8], bundle: Bundle) -> Result<Vec<Vec<u8>>> {
    let (mut all, mut found, mut mail): (Headcount, Found, Mail) = Default::default();
    for piece in bundle.pieces() {
        let mut judged = judge_piece(decode(brief)?, piece)?;
        all = all.merge(judged.headcount);
        found.append(&mut judged.found);
        mail.add(judged.ends, bundle);
    }
    Ok(mail.after([encode(&all), encode(&found)]))
}

struct Judged {
    headcount: Headcount,
    found: Found,
    ends: Ends,
}

fn judge_piece(
    Brief { mut pieces, mut tree, baselines, fields, export }: Brief,
    piece: usize,
) -> Result<Judged> {
    let (catalog, paths, name) = (pieces.run.catalog.clone(), tree.len(), pieces.name.clone());
    let mut exporter = Exporter::new(&export, &catalog, &fields, piece)?;
    let (mut found, mut histories) = (Found::new(), Histories::default());
    let rest = pieces.read(piece, &mut |own, tables| {
        require_unchanged(&name, [catalog.size(), own.size()], &mut tree, &tables)?;
        for (states, block) in
            tables.states.iter().zip(judge(&tables.states, &tree, &baselines, &mut histories))
        {
            found.entry(states.key).or_default().extend(block);
        }
        exporter.as_mut().map_or(Ok(()), |exporter| exporter.add(tables))
    })?;
    if pieces.run.database.is_some() {
        found.insert(
            TrackKey { container: ContainerId(piece as u32), ..TrackKey::default() },
            rest.stored_anomalies,
        );
    }
    if let Some(exporter) = exporter {
        if let Some(scissors) = &exporter.scissors {
            let is_trace = pieces.run.database.is_none();
            found
                .iter_mut()
                .for_each(|(key, block)| scissors.cut_anomalies(block, is_trace.then_some(key.type_id)));
        }
        exporter.close()?;
    }
    let ends = if export.is_some() { rest.ends } else { Ends::new() };
    let counts = found.iter().map(|(&key, block)| (key, block.len() as u64)).collect();
    let (keys, blocks): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    let census = Census::of(&blocks, paths);
    let found = Found::from_iter(keys.into_iter().zip(blocks));
    Ok(Judged { headcount: Headcount { census, counts }, found, ends })
}

/// `mail` has what each bundle of the second pass had for this one.
fn pair_bundle(brief: &[u8], mail: &[&[u8]]) -> Result<Problems> {
    let mut ends = BTreeMap::<usize, Vec<&[u8]>>::new();
    for input in mail {
        for (piece, encoded) in decode::<Vec<(usize, &Bytes)>>(input)? {
            ends.entry(piece).or_default().push(encoded);
        }
    }
    let mut problems = Problems::default();
    for (&piece, ends) in &ends {
        problems.merge(pair_piece(decode(brief)?, piece, ends)?);
    }
    Ok(problems)
}

fn pair_piece(
    Brief { mut pieces, fields, export, .. }: Brief,
    piece: usize,
    ends: &[&[u8]],
) -> Result<Problems> {
    let ends: Vec<Vec<Operation>> = ends.iter().map(|ends| decode(ends)).collect::<Result<_>>()?;
    let (tables, problems) = pieces.pair(&ends);
    if let Some(mut exporter) = Exporter::new(&export, &pieces.run.catalog, &fields, pieces.count() + piece)?
    {
        exporter.add(tables)?;
        exporter.close()?;
    }
    Ok(problems)
}

fn describe(brief: &Brief, detection: &Detection, bundle: Bundle, query: Query) -> Result<Vec<Vec<u8>>> {
    let run = &brief.pieces.run;
    let (describer, filter) =
        (Describer::new(run, detection), |selection| Filter::new(run, detection, selection));
    Ok(vec![match &query {
        Query::Totals(selection) => encode(&Totals::of(&describer, &filter(selection)?, selection.bins)),
        Query::Leaders(selection, functions) => {
            encode(&Leaders::of(&describer, &filter(selection)?, functions))
        }
        Query::Export => {
            let (parts, _) = brief.export.as_ref().expect("a conversion has its parts");
            let mut part = parts.part("anomalies", bundle.number);
            Tabulator::new(&run.catalog, &brief.fields).write(
                "anomalies",
                &run.tables,
                detection,
                &mut |batch| part.add(batch),
            )?;
            encode(&part.close()?)
        }
    }])
}
