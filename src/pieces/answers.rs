//! `summary` and `waits` with a cluster. A run that cannot be cut into slices is read whole, by the client.

use std::path::Path;

use super::jobs::Job;
use super::sliced::{Obstacle, Sliced};
use super::workers::Workers;
use crate::error::Result;
use crate::findings::inquiry::{find_waits, summarize};
use crate::findings::summary::Summary;
use crate::findings::waits::Waits;
use crate::model::{Run, TimeUnit};
use crate::read;

/// A run, and how it is to be read.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub path: &'a Path,
    pub strict: bool,
    pub unit: Option<TimeUnit>,
}

/// With a warning if the cluster was of no use.
pub(crate) type Answer<T> = Result<(T, Option<String>)>;

impl Request<'_> {
    pub fn summary(self, workers: &mut dyn Workers) -> Answer<Summary> {
        let job = Job::on_cluster(self.path, self.strict, self.unit, workers)?;
        if !job.pieces.run.has_all_calls() {
            return Ok((job.summary_of_database()?, None));
        }
        self.answer(job, Sliced::summary, |run| Ok(summarize(run)))
    }

    pub fn waits(self, workers: &mut dyn Workers) -> Answer<Waits> {
        let job = Job::on_cluster(self.path, self.strict, self.unit, workers)?;
        self.answer(job, |mut sliced| Ok(sliced.studied()?.waits), find_waits)
    }

    fn answer<'a, T>(
        self,
        job: Job<'a>,
        there: fn(Sliced<'a>) -> Result<T>,
        here: fn(&Run) -> Result<T>,
    ) -> Answer<T> {
        let warning = match Sliced::new(job)? {
            Ok(sliced) => return Ok((there(sliced)?, None)),
            Err(Obstacle::Small) => None,
            Err(Obstacle::Other(cause)) => Some(format!(
                "{}: {cause}; so the client read it whole, without the workers.",
                self.path.display()
            )),
        };
        Ok((here(&read::open_checked(self.path, self.strict, self.unit)?)?, warning))
    }
}
