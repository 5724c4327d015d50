//! Cuts a run down to some time, ranks and state types.

use clap::Args;

use super::ranks::Ranks;
use crate::error::{Error, Result};
use crate::model::{ContainerId, Events, Links, Run, TypeId, select};

#[derive(Args, Default)]
#[command(about = None, long_about = None, next_help_heading = "Cutting")]
pub(crate) struct Cut {
    /// Only what ends at TIME or later; states and variables are clipped
    #[arg(long = "start", visible_alias = "from", value_name = "TIME", allow_negative_numbers = true)]
    from: Option<f64>,
    /// Only what starts at TIME or earlier
    #[arg(long = "end", value_name = "TIME", allow_negative_numbers = true)]
    to: Option<f64>,
    /// Only these ranks, such as 0,4-7, and the messages among them
    #[arg(long, value_name = "RANKS")]
    rank: Option<Ranks>,
    /// Only states of the type of this name; may be repeated
    #[arg(long = "type", value_name = "NAME")]
    types: Vec<String>,
}

impl Cut {
    pub fn apply(&self, run: &mut Run) -> Result<()> {
        let Run { catalog, tables, database, .. } = run;
        let (from, to) = (self.from.unwrap_or(f64::NEG_INFINITY), self.to.unwrap_or(f64::INFINITY));
        let is_named = |type_id: TypeId, name: &String| {
            catalog.names[catalog[type_id].name].eq_ignore_ascii_case(name.as_bytes())
        };
        if from.partial_cmp(&to).is_none_or(|order| order.is_gt()) {
            return Err(Error::Usage("--start must not be later than --end".into()));
        } else if let Some(name) = self
            .types
            .iter()
            .find(|name| !tables.states.iter().any(|states| is_named(states.key.type_id, name)))
        {
            return Err(Error::Usage(format!(
                "no state has the type '{name}'; `ranklens summary --json` lists them"
            )));
        } else if self.from.or(self.to).is_none() && self.rank.is_none() && self.types.is_empty() {
            return Ok(());
        }
        let chosen = Ranks::choose(self.rank.as_ref(), catalog)?;
        let keeps = |container: ContainerId, start: f64, end: f64| {
            chosen[container.index()] && start.max(end) >= from && start.min(end) <= to
        };
        let rows = |container, start: &[f64], end: &[f64]| {
            Vec::from_iter((0..start.len()).filter(|&row| keeps(container, start[row], end[row])))
        };
        let clip = |columns: [&mut Vec<f64>; 2]| {
            columns.into_iter().flatten().for_each(|time| *time = time.clamp(from, to))
        };
        tables.states.retain_mut(|states| {
            *states = states.select(&rows(states.key.container, &states.start, &states.end));
            clip([&mut states.start, &mut states.end]);
            states.len() > 0
                && (self.types.is_empty() || self.types.iter().any(|name| is_named(states.key.type_id, name)))
        });
        tables.variables.retain_mut(|steps| {
            *steps = steps.select(&rows(steps.key.container, &steps.start, &steps.end));
            clip([&mut steps.start, &mut steps.end]);
            steps.len() > 0
        });
        tables.events.retain_mut(|events| {
            let rows = rows(events.key.container, &events.time, &events.time);
            *events = Events {
                key: events.key,
                time: select(&events.time, &rows),
                value: select(&events.value, &rows),
                fields: events.fields.select(&rows),
            };
            !rows.is_empty()
        });
        tables.links.retain_mut(|links| {
            let mut kept = Links::new(links.key);
            kept.inferred = links.inferred;
            kept.copy(
                links,
                (0..links.len()).filter(|&row| {
                    keeps(links.from[row], links.start[row], links.start[row])
                        && keeps(links.to[row], links.end[row], links.end[row])
                }),
            );
            *links = kept;
            links.len() > 0
        });
        tables.choices.retain(|choice| keeps(choice.container, choice.time, choice.time));
        tables.collectives.retain(|part| keeps(part.container, part.start, part.end));
        for (instance, parts) in (0..).zip(tables.collectives.chunk_by_mut(|a, b| a.instance == b.instance)) {
            parts.iter_mut().for_each(|part| part.instance = instance);
        }
        for block in database
            .iter_mut()
            .flat_map(|database| &mut std::sync::Arc::make_mut(&mut database.anomalies).blocks)
        {
            block.retain(|anomaly| keeps(anomaly.container, anomaly.start, anomaly.start + anomaly.duration));
        }
        catalog.containers.iter_mut().for_each(|container| {
            (container.start, container.end) =
                (container.start.clamp(from, to), container.end.clamp(from, to))
        });
        Ok(())
    }
}
