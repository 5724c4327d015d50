//! A small summary of many times, exact to an eighth of an octave, that merges in any order.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::model::TimeBin;

/// The times that share a [`level_of`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cell {
    count: u64,
    min: f64,
    max: f64,
}

impl Default for Cell {
    fn default() -> Self {
        Self { count: 0, min: f64::INFINITY, max: 0.0 }
    }
}

impl Cell {
    #[inline]
    pub fn of(time: f64) -> Self {
        Self { count: 1, min: time, max: time }
    }
}

impl AddAssign for Cell {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            count: self.count + other.count,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        };
    }
}

const LEVEL_SHIFT: u32 = 49;

/// The exponent of a time and the first three bits of its mantissa.
#[inline]
pub(crate) fn level_of(time: f64) -> u16 {
    (time.abs().to_bits() >> LEVEL_SHIFT) as u16
}

/// The shortest time of a level.
pub(super) fn time_of(level: u16) -> f64 {
    f64::from_bits(u64::from(level) << LEVEL_SHIFT)
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Levels {
    cells: BTreeMap<u16, Cell>,
    pub count: u64,
}

impl Levels {
    pub fn add(&mut self, level: u16, cell: Cell) {
        *self.cells.entry(level).or_default() += cell;
        self.count += cell.count;
    }

    /// The time of the `place`-th longest call, counted from 1.
    pub fn longest(&self, place: u64) -> f64 {
        let mut above = place.clamp(1, self.count.max(1)) - 1;
        for cell in self.cells.values().rev() {
            if above < cell.count {
                return cell.max - (cell.max - cell.min) * above as f64 / (cell.count - 1).max(1) as f64;
            }
            above -= cell.count;
        }
        0.0
    }

    /// How many calls lie in cells that begin above a time.
    pub fn count_above(&self, time: f64) -> u64 {
        self.cells.values().rev().take_while(|cell| cell.min > time).map(|cell| cell.count).sum()
    }

    /// The lower one, if there are two.
    pub fn median(&self) -> f64 {
        self.longest(self.count / 2 + 1)
    }

    pub fn bins(&self) -> Vec<TimeBin> {
        let bin = |(&level, cell): (&u16, &Cell)| TimeBin {
            from: time_of(level),
            to: time_of(level + 1),
            count: cell.count,
        };
        self.cells.iter().map(bin).collect()
    }
}
