//! Chrome JSON that `convert` wrote. Each event says in its extra field where it belongs.

use super::File;
use super::events::{Events, Row, members, text_of};
use super::flows;
use crate::model::{ContainerId, EXTRA_FIELD, NanosecondClock, Run};
use crate::read::stored::Cell::{self, Nanoseconds, Real, Text};
use crate::read::stored::{Misfit, Restorer, Shown};

pub(super) fn restore(File { events, problems, .. }: &File<true>) -> Result<Run, Misfit> {
    let restorer = Restorer::new("chrome", &events.hidden)?;
    let clock = NanosecondClock::of(&restorer.run);
    let (mut rows, mut flow_ends, mut latest) = (Rows { events, restorer }, Vec::new(), i64::MIN);
    for row in events.threads.values().flatten() {
        let (name, time) = (events.names.text(row.name), Nanoseconds(row.time, clock));
        let value = ("value", Text(&name));
        match row.phase {
            b'X' => {
                rows.add("states", &[value, ("start", time), ("end", Nanoseconds(row.end(), clock))], row)?
            }
            b'i' => rows.add("events", &[value, ("time", time)], row)?,
            b'C' => {
                rows.add("variables", &[("value", Real(f64::from_bits(row.detail))), ("start", time)], row)?
            }
            b's' | b'f' => flow_ends.push((*row, ContainerId::ROOT)),
            _ => return Err("one of its events was not written by ranklens".into()),
        }
        latest = latest.max(row.time);
    }
    let mut problems = problems.clone();
    for [(departure, _), (arrival, _)] in flows::arrows(flow_ends, &mut problems) {
        let [start, end] = [departure, arrival].map(|end| Nanoseconds(end.time, clock));
        let name = events.names.text(arrival.name);
        rows.add("links", &[("value", Text(&name)), ("start", start), ("end", end)], &arrival)?;
    }
    let latest = clock.time(latest).max(rows.restorer.run.span().0);
    rows.restorer.finish(latest, &problems)
}

struct Rows<'a> {
    events: &'a Events<true>,
    restorer: Restorer,
}

impl Rows<'_> {
    fn add(&mut self, table: &str, cells: &[(&str, Cell)], row: &Row) -> Result<(), Misfit> {
        let arguments = row.arguments.map(|index| &self.events.arguments[index.get() as usize - 1]);
        let mut arguments = members(arguments.unwrap_or_default());
        let json = arguments.shift_remove(EXTRA_FIELD).map(|extra| extra.get().as_bytes());
        let fields =
            Vec::from_iter(arguments.into_iter().map(|(name, value)| (name.into(), text_of(value.get()))));
        self.restorer.add(table, Shown { cells, fields: &fields }, json)
    }
}
