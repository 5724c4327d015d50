//! What the times of a run count.

use serde::{Deserialize, Serialize};

use super::{Catalog, Kind, Type};

/// What the times of a run, and of every result about it, count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum TimeUnit {
    /// Seconds
    #[default]
    #[serde(rename = "s")]
    Seconds,
    /// Milliseconds
    #[serde(rename = "ms")]
    Milliseconds,
    /// Microseconds
    #[serde(rename = "us")]
    Microseconds,
    /// Nanoseconds
    #[serde(rename = "ns")]
    Nanoseconds,
    /// Ticks, which order events and measure nothing
    #[serde(rename = "logical")]
    Logical,
}

impl TimeUnit {
    /// How the first line of a Paje trace that we wrote starts. The unit's name follows.
    pub(crate) const PAJE_COMMENT: &str = "# ranklens time unit: ";

    /// As flags and files spell it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Seconds => "s",
            Self::Milliseconds => "ms",
            Self::Microseconds => "us",
            Self::Nanoseconds => "ns",
            Self::Logical => "logical",
        }
    }

    /// The unit of this [`Self::name`], in any case.
    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        let all = [Self::Seconds, Self::Milliseconds, Self::Microseconds, Self::Nanoseconds, Self::Logical];
        all.into_iter().find(|unit| name.eq_ignore_ascii_case(unit.name().as_bytes()))
    }

    pub(crate) fn is_logical(self) -> bool {
        self == Self::Logical
    }

    /// A second has ten to this power of the unit. Where a rule needs a length, a tick stands for a second.
    #[inline]
    pub(crate) fn digits(self) -> i32 {
        match self {
            Self::Seconds | Self::Logical => 0,
            Self::Milliseconds => 3,
            Self::Microseconds => 6,
            Self::Nanoseconds => 9,
        }
    }

    /// How many of another unit make one of this.
    pub(crate) fn size_in(self, other: Self) -> f64 {
        10_f64.powi(other.digits() - self.digits())
    }

    /// The unit for a result about several runs: their own if they share it, and else seconds.
    pub(crate) fn common(units: &[Self]) -> Self {
        match units {
            _ if units.contains(&Self::Logical) => Self::Logical,
            [first, others @ ..] if others.iter().all(|other| other == first) => *first,
            _ => Self::Seconds,
        }
    }

    /// The unit of a trace that names none. StarPU writes milliseconds, and is known by its types
    /// of containers: a program has memory nodes, and there are workers.
    pub(crate) fn guess(catalog: &Catalog) -> Self {
        let is = |own: &Type, name: &str| {
            own.kind == Kind::Container && catalog.names[own.name] == *name.as_bytes()
        };
        let is_memory_node = |own: &Type| {
            is(own, "Memory Node") && own.parent.is_some_and(|parent| is(&catalog[parent], "Program"))
        };
        let is_starpu =
            catalog.types.iter().any(is_memory_node) && catalog.types.iter().any(|own| is(own, "Worker"));
        if is_starpu { Self::Milliseconds } else { Self::Seconds }
    }
}
