//! Hashes of the data that was communicated.

use serde::{Deserialize, Serialize};

/// The hash of some data. The default stands for no data, and for a run that has no hashes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digest(i64);

impl Digest {
    /// There was data that could not be read, as on a device.
    pub const NOT_HASHED: Self = Self(-1);

    /// A hash is positive.
    pub fn new(number: i64) -> Self {
        Self(number.max(Self::NOT_HASHED.0))
    }

    pub fn number(self) -> Option<i64> {
        (self.0 != 0).then_some(self.0)
    }
}

/// Those of what was sent or given to a collective, and of what was received or got from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digests {
    pub sent: Digest,
    pub received: Digest,
}

impl Digests {
    pub fn are_recorded(self) -> bool {
        self != Self::default()
    }
}
