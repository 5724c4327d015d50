//! Brings what each piece has for each slice to the tasks of the slices.
//!
//! All pieces have something for all slices, and the scheduler has a cost for each handover. So parcels are
//! sorted in rounds, in which each task takes from a few and gives to a few.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::steps::SlicedStep;
use crate::error::Result;
use crate::pieces::steps::{Step, decode, encode};
use crate::pieces::workers::{Crew, FAN, Handle};

/// A task that sends parcels has its own result before them.
const FIRST_SACK: usize = 1;

/// The rows that one piece has for one slice.
#[derive(Serialize, Deserialize)]
pub(super) struct Parcel<'a> {
    pub slice: usize,
    pub piece: usize,
    #[serde(borrow)]
    pub rows: &'a Bytes,
}

pub(super) fn unpack<'a>(sacks: &[&'a [u8]]) -> Result<Vec<Parcel<'a>>> {
    let sacks: Vec<Vec<Parcel>> = sacks.iter().map(|sack| decode(sack)).collect::<Result<_>>()?;
    Ok(sacks.into_iter().flatten().collect())
}

/// How a task sorts its parcels, which are all for these slices.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::pieces) struct Route {
    slices: Range<usize>,
    /// So many slices share a sack.
    width: usize,
}

/// Neighbouring slices that one task takes, and the sacks with their parcels.
pub(super) struct Address {
    pub slices: Range<usize>,
    pub sacks: Vec<Handle>,
}

impl Route {
    /// For the pieces, if a task is to take `size` slices in the end.
    pub(super) fn first(slices: usize, size: usize) -> Self {
        let mut width = size;
        while width * FAN < slices {
            width *= FAN;
        }
        Self { slices: 0..slices, width }
    }

    fn sacks(&self) -> impl Iterator<Item = Range<usize>> {
        self.slices.clone().step_by(self.width).map(|first| first..self.slices.end.min(first + self.width))
    }

    /// A task's outputs.
    pub(super) fn pack<'a>(
        &self,
        result: Vec<u8>,
        parcels: impl IntoIterator<Item = Parcel<'a>>,
    ) -> Vec<Vec<u8>> {
        let mut sacks = Vec::from_iter(self.sacks().map(|_| Vec::new()));
        parcels.into_iter().for_each(|own| sacks[(own.slice - self.slices.start) / self.width].push(own));
        [result].into_iter().chain(sacks.iter().map(encode)).collect()
    }

    fn addresses(&self, senders: &[usize]) -> Vec<Address> {
        let sacks = |place: usize| senders.iter().map(|&task| (task, place)).collect();
        (FIRST_SACK..)
            .zip(self.sacks())
            .map(|(place, slices)| Address { slices, sacks: sacks(place) })
            .collect()
    }

    /// `senders` have packed by this route. Returns the addresses, each of `size` slices, and the tasks that hold
    /// their sacks.
    pub(super) fn deliver(
        &self,
        crew: &mut Crew,
        mut senders: Vec<usize>,
        size: usize,
    ) -> Result<(Vec<Address>, Vec<usize>)> {
        let (mut addresses, mut width) = (self.addresses(&senders), self.width);
        while width > size {
            width /= FAN;
            let route = |own: &Address| Self { slices: own.slices.clone(), width };
            let sort = |own: &Address| {
                let step = || Step::Sliced(SlicedStep::Sort(route(own)));
                Vec::from_iter(own.sacks.chunks(FAN).map(|sacks| (step(), sacks.to_vec())))
            };
            let sorters = crew.run(addresses.iter().flat_map(sort))?;
            crew.forget(&senders)?;
            let by_address = sorters.chunks(sorters.len() / addresses.len());
            addresses = addresses
                .iter()
                .zip(by_address)
                .flat_map(|(own, tasks)| route(own).addresses(tasks))
                .collect();
            senders = sorters;
        }
        Ok((addresses, senders))
    }
}
