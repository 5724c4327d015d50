//! Aligns the clocks of a run whose slices lie on workers, by the stages of [`crate::settle::clocks`].

use super::Sliced;
use super::steps::SliceWork;
use crate::error::Result;
use crate::model::Run;
use crate::settle::clocks::{Alignment, Bounds, Contradictions, Corrections, Lasting, Pushes};

impl Sliced<'_> {
    /// Also returns the outline with its new times.
    pub(super) fn align(&mut self, contradictions: &Contradictions) -> Result<(Alignment, Run)> {
        let tasks =
            self.depot.ask(&mut self.job.crew, &[], |_, _| Some(SliceWork::Bound(contradictions.clone())))?;
        let (bounds, mut outline) = (self.job.crew.sum::<Bounds>(&tasks)?, self.setting.outline.clone());
        let (corrections, start) =
            (Corrections::new(&outline.catalog, contradictions, bounds), outline.span().0);
        let pushes = self.pushes(&corrections)?;
        corrections.apply(&mut outline);
        Ok((Alignment::complete(&mut outline, start, corrections, pushes), outline))
    }

    /// A task needs what lasts of the pushes before it. Pushes fade soon, so all start at once as if nothing did,
    /// and those that were wrong in that are repeated.
    fn pushes(&mut self, corrections: &Corrections) -> Result<Pushes> {
        let (shared, count) = (self.job.crew.share(corrections)?, self.depot.addresses.len());
        let (mut pushes, mut lasting) = (vec![Pushes::default(); count], vec![Lasting::default(); count + 1]);
        let mut stale = Vec::from_iter(0..count);
        while !stale.is_empty() {
            let work = |index: usize, _| {
                stale.binary_search(&index).is_ok().then(|| SliceWork::Push(lasting[index].clone()))
            };
            let tasks = self.depot.ask(&mut self.job.crew, &[shared], work)?;
            for (index, task) in std::mem::take(&mut stale).into_iter().zip(tasks) {
                let left: Lasting;
                (pushes[index], left) = self.job.crew.get((task, 0))?;
                if left != lasting[index + 1] && index + 1 < count {
                    lasting[index + 1] = left;
                    stale.push(index + 1);
                }
            }
        }
        let mut all = Pushes::default();
        pushes.into_iter().for_each(|own| all.extend(own));
        Ok(all)
    }
}
