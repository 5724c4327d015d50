//! The global definitions of an archive, and the local ones of a location.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::codes::{global, local};
use super::records::{Fields, UNDEFINED};
use crate::model::Communicator;

const COMM_LOCATIONS: u8 = 4;
const COMM_SELF: u8 = 6;
pub(super) const MPI: u8 = 4;
/// How the root of a collective on an inter-communicator names itself.
const ROOT_SELF: u64 = u32::MAX as u64 - 1;

pub(super) struct Group {
    kind: u8,
    paradigm: u8,
    /// Events name ranks of the world, not of this group.
    has_global_members: bool,
    members: Vec<u64>,
    /// Its members' processes, once an inter-communicator asks.
    processes: OnceLock<HashSet<u64>>,
}

/// A name, and what it lies in.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub name: u64,
    pub parent: u64,
}

pub(super) struct Region {
    pub name: u64,
    pub file: u64,
    pub role: u8,
    pub paradigm: u8,
}

/// A frame of a call stack.
pub(super) struct Context {
    pub region: u64,
    pub position: u64,
    pub parent: u64,
}

/// A file that a process has open.
pub(super) struct Handle {
    pub name: u64,
    pub file: u64,
    pub communicator: u64,
    /// The handle of the library above, on whose behalf it was opened.
    pub parent: u64,
}

/// A metric's member, and the instance that measures it for another place, if any.
pub(super) type Series = (u64, Option<u64>);

#[derive(Default)]
pub(super) struct Definitions {
    pub ticks_per_second: u64,
    pub first_tick: u64,
    pub origin: i64,
    pub strings: HashMap<u64, Vec<u8>>,
    /// Each with the name of its class.
    pub system_tree: BTreeMap<u64, (Node, u64)>,
    pub processes: BTreeMap<u64, Node>,
    /// Since version 3.0, the process that made each, as a rank makes a GPU's context.
    pub creators: HashMap<u64, u64>,
    pub locations: BTreeMap<u64, Node>,
    pub regions: BTreeMap<u64, Region>,
    pub contexts: BTreeMap<u64, Context>,
    /// Files and lines.
    pub positions: HashMap<u64, (u64, u64)>,
    /// The seconds between the interrupts of each generator that is a timer.
    pub periods: HashMap<u64, f64>,
    pub metric_names: BTreeMap<u64, u64>,
    /// For each class, and each instance of one.
    pub metrics: HashMap<u64, Vec<Series>>,
    /// Their communicators.
    pub windows: BTreeMap<u64, u64>,
    pub file_names: HashMap<u64, u64>,
    pub handles: BTreeMap<u64, Handle>,
    groups: HashMap<u64, Group>,
    /// An inter-communicator has a second.
    groups_of_communicators: HashMap<u64, (u64, Option<u64>)>,
    /// For each paradigm, the location of each of its ranks.
    worlds: HashMap<u8, Vec<u64>>,
}

impl Definitions {
    pub fn take(&mut self, code: u8, mut fields: Fields) -> Option<()> {
        match code {
            global::CLOCK => {
                (self.ticks_per_second, self.first_tick) = (fields.number()?, fields.number()?);
                self.origin =
                    fields.number().and_then(|_length| i64::try_from(fields.number()?).ok()).unwrap_or(0);
            }
            global::STRING => _ = self.strings.insert(fields.number()?, fields.text()?.into()),
            global::SYSTEM_NODE => {
                let [id, name, class, parent] = fields.array()?;
                self.system_tree.insert(id, (Node { name, parent }, class));
            }
            global::PROCESS => {
                let ([id, name], _kind, parent) = (fields.array()?, fields.byte()?, fields.number()?);
                self.processes.insert(id, Node { name, parent });
                self.creators.extend(fields.number().map(|creator| (id, creator)));
            }
            global::LOCATION => {
                let ([id, name], _kind, [_events, parent]) =
                    (fields.array()?, fields.byte()?, fields.array()?);
                self.locations.insert(id, Node { name, parent });
            }
            global::REGION => self.take_region(fields)?,
            global::CALLING_CONTEXT => {
                let [id, region, position, parent] = fields.array()?;
                self.contexts.insert(id, Context { region, position, parent });
            }
            global::SOURCE_POSITION => {
                let [id, file, line] = fields.array()?;
                self.positions.insert(id, (file, line));
            }
            global::INTERRUPT_GENERATOR => self.take_generator(fields)?,
            global::GROUP => self.take_group(fields)?,
            global::METRIC_MEMBER => _ = self.metric_names.insert(fields.number()?, fields.number()?),
            global::METRIC_CLASS => {
                let (id, count) = (fields.number()?, fields.byte()?);
                self.metrics
                    .insert(id, fields.list(count.into())?.into_iter().map(|own| (own, None)).collect());
            }
            global::METRIC_INSTANCE => {
                let [id, class] = fields.array()?;
                let of_class = self.metrics.get(&class).into_iter().flatten();
                self.metrics.insert(id, of_class.map(|&(member, _)| (member, Some(id))).collect());
            }
            global::COMMUNICATOR => {
                let [id, _name, group] = fields.array()?;
                self.groups_of_communicators.insert(id, (group, None));
            }
            global::WINDOW => {
                let [id, _name, communicator] = fields.array()?;
                self.windows.insert(id, communicator);
            }
            global::FILE => _ = self.file_names.insert(fields.number()?, fields.number()?),
            global::HANDLE => {
                let [id, name, file] = fields.array()?;
                let _paradigm = fields.byte()?;
                let [_flags, communicator, parent] = fields.array()?;
                self.handles.insert(id, Handle { name, file, communicator, parent });
            }
            global::INTER_COMMUNICATOR => {
                let [id, _name, first, second] = fields.array()?;
                self.groups_of_communicators.insert(id, (first, Some(second)));
            }
            _ => {}
        }
        Some(())
    }

    fn take_region(&mut self, mut fields: Fields) -> Option<()> {
        let [id, name] = fields.array()?;
        let mut in_full = || {
            let (_description, _old_kind) = (fields.number()?, fields.byte()?);
            let [file, _first_line, _last_line, _canonical_name] = fields.array()?;
            Some(Region { name, file, role: fields.byte()?, paradigm: fields.byte()? })
        };
        self.regions.insert(id, in_full().unwrap_or(Region { name, file: UNDEFINED, role: 0, paradigm: 0 }));
        Some(())
    }

    fn take_generator(&mut self, mut fields: Fields) -> Option<()> {
        const TIMER: u8 = 0;
        const BINARY: u8 = 0;
        /// In seconds. Any other period is no timer's.
        const SENSIBLE: std::ops::RangeInclusive<f64> = 1e-9..=3600.0;
        let ([id, _name], mode, base) = (fields.array()?, fields.byte()?, fields.byte()?);
        let [exponent, period] = fields.array()?;
        let base = if base == BINARY { 2.0_f64 } else { 10.0 };
        // Dividing keeps a period such as 5,000 microseconds exact.
        let seconds = period as f64 / base.powf(-(exponent.cast_signed() as f64));
        if mode == TIMER && SENSIBLE.contains(&seconds) {
            self.periods.insert(id, seconds);
        }
        Some(())
    }

    fn take_group(&mut self, mut fields: Fields) -> Option<()> {
        let ([id, _name], _old_kind, count) = (fields.array()?, fields.byte()?, fields.number()?);
        let (members, kind, paradigm) = (fields.list(count)?, fields.byte()?, fields.byte()?);
        let (has_global_members, processes) = (fields.number()? & 1 != 0, OnceLock::new());
        // EZTrace gives both of the world's groups one id.
        if kind == COMM_LOCATIONS {
            self.worlds.insert(paradigm, members.clone());
        }
        self.groups.insert(id, Group { kind, paradigm, has_global_members, members, processes });
        Some(())
    }

    pub fn text(&self, string: u64) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.strings.get(&string).map_or(&[], Vec::as_slice))
    }

    /// Each process's MPI rank.
    pub fn ranks(&self) -> HashMap<u64, u32> {
        let locations = self.worlds.get(&MPI).into_iter().flatten();
        locations
            .zip(0..)
            .filter_map(|(location, rank)| Some((self.locations.get(location)?.parent, rank)))
            .collect()
    }

    pub fn communicators(&self) -> impl Iterator<Item = u64> {
        self.groups_of_communicators.keys().copied()
    }

    pub fn is_communicator(&self, id: u64) -> bool {
        self.groups_of_communicators.contains_key(&id)
    }

    /// None for a communicator that is not MPI's.
    pub fn describe(&self, communicator: u64) -> Option<Communicator> {
        let size_of = |group: u64| {
            let group = self.groups.get(&group).filter(|group| group.paradigm == MPI)?;
            Some(if group.kind == COMM_SELF { 1 } else { group.members.len() as u32 })
        };
        let &(first, second) = self.groups_of_communicators.get(&communicator)?;
        let size = size_of(first)? + second.map_or(Some(0), size_of)?;
        Some(Communicator { size, is_between_groups: second.is_some(), file: None })
    }

    pub fn world_ranks_of(&self, group: u64) -> impl Iterator<Item = u32> {
        let group = self.groups.get(&group).filter(|group| group.paradigm == MPI);
        group.into_iter().flat_map(|group| {
            let members = (0..).zip(&group.members);
            members.map(|(place, &member)| if group.kind == COMM_LOCATIONS { place } else { member as u32 })
        })
    }

    pub fn is_inter_communicator(&self, communicator: u64) -> bool {
        self.groups_of_communicators.get(&communicator).is_some_and(|groups| groups.1.is_some())
    }

    fn process_in_world(&self, paradigm: u8, rank: u64) -> Option<u64> {
        Some(self.locations.get(self.worlds.get(&paradigm)?.get(rank as usize)?)?.parent)
    }

    /// The group of the process `own` in a communicator, and that of its peers.
    fn sides(&self, communicator: u64, own: Option<u64>) -> Option<[&Group; 2]> {
        let (first, second) = self.groups_of_communicators.get(&communicator)?;
        let first = self.groups.get(first)?;
        let Some(second) = second else { return Some([first; 2]) };
        let (second, own) = (self.groups.get(second)?, own?);
        let holds = |group: &Group| {
            let processes =
                group.members.iter().filter_map(|&rank| self.process_in_world(group.paradigm, rank));
            group.processes.get_or_init(|| processes.collect()).contains(&own)
        };
        let is_first = holds(first) || first.kind == COMM_SELF && !holds(second);
        Some(if is_first { [first, second] } else { [second, first] })
    }

    /// The process that has a rank in a communicator, as seen from the process `own`.
    pub fn process_at(&self, communicator: u64, rank: u64, own: u64) -> Option<u64> {
        let [_, group] = self.sides(communicator, Some(own))?;
        let in_world = match group.kind {
            _ if rank == ROOT_SELF => return Some(own),
            COMM_SELF => return (!self.is_inter_communicator(communicator)).then_some(own),
            COMM_LOCATIONS => rank,
            _ if group.has_global_members => rank,
            _ => *group.members.get(rank as usize)?,
        };
        self.process_in_world(group.paradigm, in_world)
    }

    /// None for a communicator that every process has to itself.
    pub fn rank_in(&self, communicator: u64, world_rank: u32) -> Option<u32> {
        let own = self.process_in_world(MPI, world_rank.into());
        let [group, _] = self.sides(communicator, own).filter(|[group, _]| group.kind != COMM_SELF)?;
        let is_own = |member: &u64| *member == u64::from(world_rank);
        let is_in_place = group.members.get(world_rank as usize).is_some_and(is_own);
        Some(if is_in_place {
            world_rank
        } else {
            group.members.iter().position(is_own).map_or(world_rank, |rank| rank as u32)
        })
    }
}

pub(super) const REGIONS: u8 = 3;
pub(super) const GROUPS: u8 = 4;
pub(super) const METRICS: u8 = 5;
pub(super) const COMMUNICATORS: u8 = 6;
pub(super) const WINDOWS: u8 = 8;
pub(super) const CONTEXTS: u8 = 10;
pub(super) const GENERATORS: u8 = 11;
pub(super) const HANDLES: u8 = 13;

#[derive(Default)]
pub(super) struct Local {
    mappings: HashMap<(u8, u64), u64>,
    /// Ticks, and the offset then.
    offsets: Vec<(u64, i64)>,
}

impl Local {
    pub fn take(&mut self, code: u8, mut fields: Fields) -> Option<()> {
        if code == local::MAPPING {
            let (kind, count, is_dense) = (fields.byte()?, fields.number()?, fields.byte()? == 0);
            for index in 0..count {
                let own = if is_dense { index } else { fields.number()? };
                self.mappings.insert((kind, own), fields.number()?);
            }
        } else if code == local::CLOCK_OFFSET {
            self.offsets.push((fields.full()?, fields.number()? as i64));
        }
        Some(())
    }

    pub fn global(&self, kind: u8, own: u64) -> u64 {
        self.mappings.get(&(kind, own)).copied().unwrap_or(own)
    }

    /// Offsets are linear between their measurements, and beyond the first and the last.
    #[inline]
    pub fn corrected(&self, tick: u64) -> u64 {
        let Some(intervals) = self.offsets.len().checked_sub(1).filter(|&intervals| intervals > 0) else {
            return tick;
        };
        let at = self.offsets[1..intervals].partition_point(|&(end, _)| end < tick);
        let ((start, offset), (end, next)) = (self.offsets[at], self.offsets[at + 1]);
        let slope = next.wrapping_sub(offset) as f64 / end.wrapping_sub(start) as f64;
        tick.wrapping_add_signed(offset)
            .wrapping_add_signed((slope * tick.wrapping_sub(start) as i64 as f64).round_ties_even() as i64)
    }
}
