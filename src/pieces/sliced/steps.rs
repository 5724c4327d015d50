//! What a worker does with whole ranks, or with slices. It holds the rows of one piece or one slice at a time.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::post::{Parcel, Route, unpack};
use crate::analysis::anomalies::causes::{Sightings, Suspects};
use crate::analysis::anomalies::passes::{Histories, judge};
use crate::analysis::anomalies::robust::Baselines;
use crate::analysis::bill::{Tally, Window};
use crate::analysis::contents::messages::Matrix;
use crate::analysis::hang::collectives::{Mismatch, first_mismatch};
use crate::analysis::period::{Caller, callers};
use crate::analysis::slices::{Cuts, Cutter, Meetings, Rows, Slice};
use crate::analysis::total::sum_in_pairs;
use crate::analysis::waits::Subject;
use crate::analysis::waits::sums::Question;
use crate::error::Result;
use crate::findings::gathering::{RankSums, SliceSums};
use crate::findings::growth::tallies;
use crate::model::{CallTree, Outline, Problems, Run};
use crate::pieces::steps::{Bundle, Found, decode, encode, require_unchanged};
use crate::read::pieces::Pieces;
use crate::settle::Calls;
use crate::settle::clocks::{Bounds, Contradictions, Corrections, Lasting, Pushes};

/// What all of these steps share, as their first input.
#[derive(Serialize, Deserialize)]
pub(super) struct Setting {
    pub pieces: Pieces,
    /// With the traits of the run, and with its times as they are once the clocks are aligned.
    #[serde(with = "Outline")]
    pub outline: Run,
    pub tree: CallTree,
    pub baselines: Baselines,
    pub cuts: Cuts,
    /// Empty until the run is cut.
    pub callers: Vec<Caller>,
}

#[derive(Serialize, Deserialize)]
pub(in crate::pieces) enum SlicedStep {
    /// → [`Judged`], and sacks
    Cut(Bundle, Route),
    /// → [`RankSums`] and [`Sightings`]
    Look(Bundle, Suspects),
    /// → a [`Tally`] for each list
    Tell(Bundle, [Vec<Window>; 2]),
    /// Sacks, and no setting → nothing, and sacks
    Sort(Route),
    /// Sacks → what the work says
    OfSlices(Range<usize>, SliceWork),
    /// [`SliceSums`] in order, and no setting → their sum
    Add,
}

#[derive(Serialize, Deserialize)]
pub(in crate::pieces) enum SliceWork {
    /// → [`Soundness`]
    Check,
    /// → [`Bounds`]
    Bound(Contradictions),
    /// With [`Corrections`] before the sacks → [`Pushes`] and [`Lasting`]
    Push(Lasting),
    /// → [`SliceSums`]
    Sum(Vec<Option<Question>>),
}

/// What comes of some ranks when they are cut.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Judged {
    pub anomalies: Found,
    pub callers: Vec<Caller>,
}

/// What shows only once the ends of messages, and the members of collectives, have come together.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Soundness {
    pub contradictions: Contradictions,
    pub traffic: Matrix,
    pub problems: Problems,
    pub mismatch: Option<Mismatch>,
    pub has_cut_collective: bool,
}

impl AddAssign for Soundness {
    fn add_assign(&mut self, later: Self) {
        self.contradictions += later.contradictions;
        self.traffic = std::mem::take(&mut self.traffic).merge(later.traffic);
        self.problems.merge(later.problems);
        self.mismatch = self.mismatch.take().or(later.mismatch);
        self.has_cut_collective |= later.has_cut_collective;
    }
}

impl SlicedStep {
    pub fn perform(self, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let output = match self {
            Self::Cut(bundle, route) => return cut(inputs[0], bundle, &route),
            Self::Sort(route) => return Ok(route.pack(Vec::new(), unpack(inputs)?)),
            Self::Look(bundle, suspects) => {
                let mut sums: (RankSums, Sightings) = Default::default();
                with_ranks(inputs[0], bundle, |setting, _, run| {
                    sums.0 += RankSums::of(run, &setting.callers);
                    sums.1 += Sightings::of(run, &setting.tree, &suspects);
                })?;
                encode(&sums)
            }
            Self::Tell(bundle, windows) => {
                let mut sums: [Tally; 2] = Default::default();
                with_ranks(inputs[0], bundle, |_, _, run| {
                    sums.iter_mut().zip(tallies(run, windows.clone())).for_each(|(sum, own)| *sum += own);
                })?;
                encode(&sums)
            }
            Self::OfSlices(slices, work) => work.perform(&decode(inputs[0])?, slices, &inputs[1..])?,
            Self::Add => encode(&sum_in_pairs(0..inputs.len(), &|place| decode::<SliceSums>(inputs[place]))?),
        };
        Ok(vec![output])
    }
}

/// Hands over each piece with its number, as a run that has the rows of only some ranks.
fn with_ranks(setting: &[u8], bundle: Bundle, mut take: impl FnMut(&Setting, usize, &Run)) -> Result<()> {
    for piece in bundle.pieces() {
        let mut setting: Setting = decode(setting)?;
        let size = setting.pieces.run.catalog.size();
        let tables = setting.pieces.read_ranks(piece)?;
        require_unchanged(
            &setting.pieces.name,
            [size, setting.pieces.run.catalog.size()],
            &mut setting.tree,
            &tables,
        )?;
        take(&setting, piece, &setting.outline.with_rows(tables));
    }
    Ok(())
}

fn cut(setting: &[u8], bundle: Bundle, route: &Route) -> Result<Vec<Vec<u8>>> {
    let (mut judged, mut parcels) = (Judged::default(), Vec::new());
    with_ranks(setting, bundle, |Setting { tree, baselines, cuts, .. }, piece, run| {
        let blocks = judge(&run.tables.states, tree, baselines, &mut Histories::default());
        judged.anomalies.extend(run.tables.states.iter().map(|states| states.key).zip(blocks));
        judged.callers.extend(callers(run));
        let cutter = Cutter::new(Meetings::stated(run), cuts);
        parcels.extend((0..cuts.slices()).map(|slice| (slice, piece, encode(&cutter.rows(slice)))));
    })?;
    let parcels = parcels.iter().map(|(slice, piece, rows)| Parcel {
        slice: *slice,
        piece: *piece,
        rows: Bytes::new(rows),
    });
    Ok(route.pack(encode(&judged), parcels))
}

impl SliceWork {
    fn perform(self, setting: &Setting, slices: Range<usize>, inputs: &[&[u8]]) -> Result<Vec<u8>> {
        let (shared, sacks) = inputs.split_at(usize::from(matches!(self, Self::Push(_))));
        let rows =
            BTreeMap::from_iter(unpack(sacks)?.into_iter().map(|own| ((own.slice, own.piece), own.rows)));
        let slice = |number: usize| -> Result<Slice> {
            let mut all = Rows::default();
            for (_, own) in rows.range((number, 0)..(number + 1, 0)) {
                all += decode(own)?;
            }
            Ok(Slice::new(&setting.outline, all, number, setting.cuts.slices()))
        };
        Ok(match self {
            Self::Check => {
                encode(&sum_in_pairs(slices, &|number| slice(number).map(|own| check(setting, &own.run)))?)
            }
            Self::Bound(contradictions) => encode(&sum_in_pairs(slices, &|number| {
                slice(number).map(|own| Bounds::of(&own.run, &contradictions))
            })?),
            Self::Push(mut lasting) => {
                let (corrections, mut pushes) = (decode::<Corrections>(shared[0])?, Pushes::default());
                for number in slices {
                    let mut run = slice(number)?.run.into_owned();
                    corrections.apply(&mut run);
                    pushes.extend(Pushes::of(&run, &mut lasting));
                }
                encode(&(pushes, lasting))
            }
            Self::Sum(questions) => {
                let subject = Subject::new(&setting.outline, &setting.tree, &setting.callers)?;
                encode(&SliceSums::of(&subject, &questions, |place| slice(slices.start + place))?)
            }
        })
    }
}

fn check(setting: &Setting, run: &Run) -> Soundness {
    Soundness {
        contradictions: Contradictions::of(run),
        traffic: Matrix::of(&run.tables.links),
        problems: setting.pieces.unmatched(&run.tables.operations),
        mismatch: first_mismatch(run),
        has_cut_collective: !Calls::of(run).cut_off().is_empty(),
    }
}
