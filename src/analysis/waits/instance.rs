//! The one wait or delay that a sum is best seen in.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::model::{ContainerId, Span};

/// Of two, the larger stays, or else the earlier.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Instance {
    /// Its part of the sum.
    pub size: f64,
    pub container: ContainerId,
    pub span: Span,
}

impl AddAssign for Instance {
    fn add_assign(&mut self, later: Self) {
        if later.size > self.size || self.span == Span::default() {
            *self = later;
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Summed {
    pub time: f64,
    pub worst: Instance,
}

impl From<Instance> for Summed {
    fn from(worst: Instance) -> Self {
        Self { time: worst.size, worst }
    }
}

impl AddAssign for Summed {
    fn add_assign(&mut self, later: Self) {
        self.time += later.time;
        self.worst += later.worst;
    }
}
