//! From a run's times to whole nanoseconds from about 0, as viewers want them, and back.

use super::{Run, TimeUnit};

#[derive(Clone, Copy)]
pub(crate) struct NanosecondClock {
    /// The run's time at the file's 0.
    zero: f64,
    nanoseconds_per_unit: f64,
    /// The file's 0 in nanoseconds since 1970, or 0.
    pub base: i64,
}

impl NanosecondClock {
    pub fn of(run: &Run) -> Self {
        /// Perfetto reads times as floats, which lose nanoseconds not far beyond this many.
        const LATEST_START: f64 = 1e14;
        let nanoseconds_per_unit = match run.time_unit() {
            TimeUnit::Logical => 1e3,
            unit => unit.size_in(TimeUnit::Nanoseconds),
        };
        // Perfetto also drops what lies before 0.
        let start = run.span().0;
        let zero =
            if (0.0..LATEST_START).contains(&(start * nanoseconds_per_unit)) { 0.0 } else { start.floor() };
        let shift = (zero as i64).saturating_mul(nanoseconds_per_unit as i64);
        Self { zero, nanoseconds_per_unit, base: run.origin.saturating_add(shift).max(0) }
    }

    pub fn nanoseconds(self, time: f64) -> i64 {
        /// Sums and differences of two times must not overflow.
        const LARGEST: f64 = 4e18;
        ((time - self.zero) * self.nanoseconds_per_unit).round().clamp(-LARGEST, LARGEST) as i64
    }

    pub fn time(self, nanoseconds: i64) -> f64 {
        self.zero + nanoseconds as f64 / self.nanoseconds_per_unit
    }
}
