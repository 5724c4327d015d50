//! Estimates how far one clock is ahead of another, as a line over time.

use serde::{Deserialize, Serialize};

use super::evidence::Order;

/// NTP slews a clock by at most half as much. A steeper line would be fitted to noise.
const STEEPEST_DRIFT: f64 = 1e-3;
/// So many halvings find a drift to within 50 ns a day.
const HALVINGS: usize = 32;

/// How far a clock is ahead of another.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Line {
    offset: f64,
    drift: f64,
}

impl Line {
    /// `time` is the other clock's.
    pub fn at(self, time: f64) -> f64 {
        self.offset + self.drift * time
    }

    /// The other clock's time for one of ours.
    pub fn corrected(self, time: f64) -> f64 {
        (time - self.offset) / (1.0 + self.drift)
    }

    pub fn reversed(self) -> Self {
        Self { offset: self.corrected(0.0), drift: -self.drift / (1.0 + self.drift) }
    }

    /// For a clock that is `further` ahead of ours.
    pub fn then(self, further: Self) -> Self {
        Self {
            offset: self.offset + further.at(self.offset),
            drift: self.drift + further.drift * (1.0 + self.drift),
        }
    }
}

/// An order between two clocks. One that leads outward, from the first to the second, bounds the
/// second's lead from above.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Bound {
    pub order: Order,
    pub is_outward: bool,
}

impl Bound {
    /// On the first clock.
    fn time(&self) -> f64 {
        if self.is_outward { self.order.departure.time } else { self.order.arrival.time }
    }

    /// What is left of its slack once a drift is taken out.
    fn slack(&self, drift: f64) -> f64 {
        self.order.slack() + drift * if self.is_outward { -self.time() } else { self.time() }
    }
}

/// Leaves those that are the tightest of their direction for some drift: the lower hull of slack over time.
pub(super) fn keep_tightest(bounds: &mut Vec<Bound>) {
    let point = |own: &Bound| (own.time(), own.order.slack());
    let is_below = |middle: &Bound, [first, last]: [&Bound; 2]| {
        let [(x0, y0), (x1, y1), (x2, y2)] = [first, middle, last].map(point);
        (y1 - y0) * (x2 - x0) < (y2 - y0) * (x1 - x0)
    };
    bounds.sort_by(|a, b| {
        let by_time = a.is_outward.cmp(&b.is_outward).then(a.time().total_cmp(&b.time()));
        by_time
            .then(a.order.slack().total_cmp(&b.order.slack()))
            .then(a.order.blocked.total_cmp(&b.order.blocked))
    });
    bounds.dedup_by_key(|own| (own.is_outward, own.time()));
    for next in std::mem::take(bounds) {
        while let [.., first, middle] = &bounds[..]
            && first.is_outward == next.is_outward
            && !is_below(middle, [first, &next])
        {
            bounds.pop();
        }
        bounds.push(next);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Fit {
    /// The second clock's lead over the first.
    pub line: Line,
    /// The round trip that it rests on. Infinite if all orders go one way.
    pub doubt: f64,
    /// How far it may be off at the two ends of the run. Tight orders within one phase tell nothing of drift.
    pub slip: f64,
    /// The largest lead, either way.
    pub size: f64,
    /// The times of its first and its last bound, on the first clock.
    pub seen: [f64; 2],
}

/// The least and the greatest.
pub(super) fn range_of(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let widened = |[least, most]: [f64; 2], value| [least.min(value), most.max(value)];
    values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], widened)
}

pub(super) fn fit(bounds: &[Bound], (start, end): (f64, f64)) -> Fit {
    let is_contradicted = bounds.iter().any(|bound| bound.order.slack() < 0.0);
    let (line, doubt) = match RoundTrip::tightest(bounds, 0.0) {
        Some(trip) if !is_contradicted => (Line::default(), trip.length()),
        Some(trip) if trip.length() >= 0.0 => (trip.line(), trip.length()),
        // No one offset fits the whole run.
        Some(trip) => {
            let trip = with_best_drift(bounds, trip);
            (trip.line(), trip.length().abs())
        }
        None => (least_shift(bounds), f64::INFINITY),
    };
    let size = bounds.iter().map(|bound| line.at(bound.time()).abs()).fold(0.0, f64::max);
    let slip = slip_at(start, bounds, line) + slip_at(end, bounds, line);
    Fit { line, doubt, slip, size, seen: range_of(bounds.iter().map(Bound::time)) }
}

/// The room that the bounds leave around a line at a time, if the further ones count for less.
fn slip_at(time: f64, bounds: &[Bound], line: Line) -> f64 {
    let room = |is_outward: bool| {
        let offset = if is_outward { line.offset } else { -line.offset };
        let one_way = bounds.iter().filter(|bound| bound.is_outward == is_outward);
        let rooms = one_way
            .map(|own| (own.slack(line.drift) - offset).abs() + STEEPEST_DRIFT * (own.time() - time).abs());
        rooms.fold(f64::INFINITY, f64::min)
    };
    room(true) + room(false)
}

/// What an order in each direction says of the lead, if the clocks drift by so much.
#[derive(Clone, Copy)]
struct RoundTrip<'a> {
    outward: &'a Bound,
    homeward: &'a Bound,
    drift: f64,
}

impl<'a> RoundTrip<'a> {
    fn tightest(bounds: &'a [Bound], drift: f64) -> Option<Self> {
        let tightest = |is_outward: bool| {
            let one_way = bounds.iter().filter(|bound| bound.is_outward == is_outward);
            one_way.min_by(|a, b| a.slack(drift).total_cmp(&b.slack(drift)))
        };
        Some(Self { outward: tightest(true)?, homeward: tightest(false)?, drift })
    }

    /// The sum of the two slacks, in which the offset cancels out.
    fn length(&self) -> f64 {
        self.outward.slack(self.drift) + self.homeward.slack(self.drift)
    }

    /// The slack lies mostly with the call that did not have to wait. Halving it would halve a load imbalance.
    fn line(&self) -> Line {
        let blocked = self.outward.order.blocked + self.homeward.order.blocked;
        let outward_share = if blocked > 0.0 { self.homeward.order.blocked / blocked } else { 0.5 };
        Line { offset: self.outward.slack(self.drift) - self.length() * outward_share, drift: self.drift }
    }
}

/// The drift that leaves the most room between the bounds of the two directions. That room is concave in
/// the drift, and grows with it while the tightest homeward order is the later one.
fn with_best_drift<'a>(bounds: &'a [Bound], mut trip: RoundTrip<'a>) -> RoundTrip<'a> {
    let mut step = STEEPEST_DRIFT;
    for _ in 0..HALVINGS {
        step /= 2.0;
        let drift = trip.drift + step.copysign(trip.homeward.time() - trip.outward.time());
        trip = RoundTrip::tightest(bounds, drift).unwrap_or(trip);
    }
    trip
}

/// For orders that all go one way.
fn least_shift(bounds: &[Bound]) -> Line {
    let excess = bounds.iter().map(|bound| bound.order.slack()).fold(0.0, f64::min);
    let is_outward = bounds.iter().any(|bound| bound.is_outward);
    Line { offset: if is_outward { excess } else { -excess }, drift: 0.0 }
}
