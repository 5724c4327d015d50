//! Rows as named fields, and back. Parquet, CSV, Paje and Chrome JSON all store them by these names.

use std::borrow::Cow;
use std::fmt::Debug;

use serde::de::value::{Error as ValueError, StrDeserializer};

use self::Getter::{Flag, Real, Text, Whole};
use super::{
    Catalog, Choice, Clock, Collective, Communicator, Container, ContainerId, Count, Digest, Digests,
    Envelope, Location, NameId, Names, Operation, Phase, Poll, Sample, StackFrame, StackId, Stretch,
    TrackKey, Type, TypeId, Volume, Wildcard,
};

/// The name of the extra field in which Paje and Chrome JSON carry the cells that they have no place for.
pub(crate) const EXTRA_FIELD: &str = "ranklens";
/// Their name for a row that they do not show at all. A file that has it near its start is such a copy.
pub(crate) const HIDDEN_ROW: &str = "ranklensRow";

/// Gives one field of a row. None and NaN stand for no value.
pub(crate) enum Getter<T> {
    Real(fn(&T) -> f64),
    Whole(fn(&T) -> Option<i64>),
    Flag(fn(&T) -> Option<bool>),
    Text(for<'a> fn(&'a T, &'a Catalog) -> Option<Cow<'a, str>>),
}

pub(crate) trait Stored: Sized + 'static {
    /// In the order of their columns, which a later version may only add to.
    const FIELDS: &[(&str, Getter<Self>)];

    /// None if the cells make no sense.
    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self>;
}

/// A row of one of MPI's tables, or of sampling's. It is stored with its `container_id`.
pub(crate) trait Fact: Stored {
    const TABLE: &str;

    fn container(&self) -> ContainerId;

    /// When it begins.
    fn time(&self) -> f64;
}

/// One stored row. A cell that is missing, null or of another type gives None.
pub(crate) trait Cells {
    fn real(&self, name: &str) -> Option<f64>;
    fn whole<N: TryFrom<i64>>(&self, name: &str) -> Option<N>;
    fn flag(&self, name: &str) -> Option<bool>;
    fn text(&self, name: &str) -> Option<&str>;

    fn time(&self, name: &str) -> Option<f64> {
        self.real(name).filter(|time| time.is_finite())
    }

    fn duration(&self, name: &str) -> Option<f64> {
        self.time(name).filter(|&time| time >= 0.0)
    }

    fn below(&self, name: &str, count: usize) -> Option<u32> {
        self.whole(name).filter(|&id: &u32| (id as usize) < count)
    }

    fn name(&self, name: &str, names: &mut Names) -> Option<NameId> {
        Some(names.intern(self.text(name)?.as_bytes()))
    }

    fn container(&self, name: &str, catalog: &Catalog) -> Option<ContainerId> {
        self.below(name, catalog.containers.len()).map(ContainerId)
    }

    fn track(&self, catalog: &Catalog) -> Option<TrackKey> {
        let type_id = TypeId(self.below("type_id", catalog.types.len())?);
        Some(TrackKey { container: self.container("container_id", catalog)?, type_id })
    }
}

fn variant_name(variant: impl Debug) -> Option<Cow<'static, str>> {
    Some(format!("{variant:?}").into())
}

fn variant<T: serde::de::DeserializeOwned>(cells: &impl Cells, name: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<ValueError>::new(cells.text(name)?)).ok()
}

fn saturated(count: u64) -> Option<i64> {
    Some(count.try_into().unwrap_or(i64::MAX))
}

/// The empty stack has the id 0.
fn stack(cells: &impl Cells, name: &str, catalog: &Catalog) -> Option<StackId> {
    cells.below(name, catalog.stacks.len()).map(StackId)
}

/// For a cell that may be null. None if it names a stack that there is not.
fn optional_stack(cells: &impl Cells, name: &str, catalog: &Catalog) -> Option<Option<StackId>> {
    // pandas turns whole numbers into reals where some are null. They must not all pass for null.
    let is_null = cells.whole::<i64>(name).is_none() && cells.real(name).is_none();
    if is_null { Some(None) } else { stack(cells, name, catalog).map(Some) }
}

fn wildcard(cells: &impl Cells) -> Option<Wildcard> {
    Some(Wildcard { source: cells.flag("any_source")?, tag: cells.flag("any_tag")? })
}

fn digests(cells: &impl Cells) -> Digests {
    // pandas turns whole numbers into reals where some are null. A hash is short enough to survive that.
    let number = |name| cells.whole(name).or_else(|| Some(cells.real(name)? as i64));
    let digest = |name| number(name).map(Digest::new).unwrap_or_default();
    Digests { sent: digest("hash_sent"), received: digest("hash_received") }
}

/// Version 1 knows no second thread, so the one that `otherwise` names stands in.
fn thread(cells: &impl Cells, name: &str, otherwise: &str, catalog: &Catalog) -> Option<ContainerId> {
    cells.container(if cells.whole::<i64>(name).is_some() { name } else { otherwise }, catalog)
}

impl Stored for Type {
    const FIELDS: &[(&str, Getter<Self>)] = &[
        ("parent_id", Whole(|own| Some(own.parent?.0.into()))),
        ("name", Text(|own, catalog| Some(catalog.names.text(own.name)))),
        ("kind", Text(|own, _| Some(own.kind.name().into()))),
    ];

    /// It is to follow the types that `catalog` has. Its parent may come later still.
    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        let name = cells.name("name", &mut catalog.names)?;
        let parent = if catalog.types.is_empty() { None } else { Some(TypeId(cells.whole("parent_id")?)) };
        Some(Self { name, alias: name, kind: variant(cells, "kind")?, parent, values: Vec::new() })
    }
}

impl Stored for Container {
    const FIELDS: &[(&str, Getter<Self>)] = &[
        ("rank", Whole(|own| Some(own.rank?.into()))),
        ("parent_id", Whole(|own| Some(own.parent?.0.into()))),
        ("name", Text(|own, catalog| Some(catalog.names.text(own.name)))),
        ("type", Text(|own, catalog| Some(catalog.names.text(catalog[own.type_id].name)))),
        ("type_id", Whole(|own| Some(own.type_id.0.into()))),
        ("start", Real(|own| own.start)),
        ("end", Real(|own| own.end)),
        ("thread", Whole(|own| Some(own.thread?.into()))),
        ("host", Text(|own, catalog| Some(catalog.names.text(own.host?)))),
        ("clock", Whole(|own| Some(own.clock?.number.into()))),
        ("clock_doubt", Real(|own| own.clock.map_or(f64::NAN, |clock| clock.doubt))),
        ("cores", Text(|own, catalog| Some(catalog.names.text(own.cores?)))),
    ];

    /// It is to follow the containers that `catalog` has. Its parent may come later still.
    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        let name = cells.name("name", &mut catalog.names)?;
        let clock = cells.whole("clock").zip(cells.time("clock_doubt"));
        let is_root = catalog.containers.is_empty();
        Some(Self {
            name,
            alias: name,
            label: None,
            type_id: TypeId(cells.below("type_id", catalog.types.len())?),
            parent: if is_root { None } else { Some(ContainerId(cells.whole("parent_id")?)) },
            start: cells.time("start")?,
            end: cells.time("end")?,
            rank: cells.whole("rank"),
            thread: cells.whole("thread"),
            host: cells.name("host", &mut catalog.names),
            cores: cells.name("cores", &mut catalog.names),
            clock: clock.map(|(number, doubt)| Clock { number, doubt }),
        })
    }
}

/// With its id.
impl Stored for (u32, Communicator) {
    const FIELDS: &[(&str, Getter<Self>)] = &[
        ("communicator", Whole(|&(id, _)| Some(id.into()))),
        ("size", Whole(|(_, own)| Some(own.size.into()))),
        ("is_between_groups", Flag(|(_, own)| Some(own.is_between_groups))),
        ("file", Text(|(_, own), _| own.file.as_deref().map(Cow::from))),
    ];

    fn read(cells: &impl Cells, _: &mut Catalog) -> Option<Self> {
        let communicator = Communicator {
            size: cells.whole("size")?,
            is_between_groups: cells.flag("is_between_groups")?,
            file: cells.text("file").map(String::from),
        };
        Some((cells.whole("communicator")?, communicator))
    }
}

fn file_of(location: Location, catalog: &Catalog) -> Option<Cow<'_, str>> {
    location.is_known().then(|| catalog.names.text(location.file))
}

fn line_of(location: Location) -> Option<i64> {
    (location.line > 0).then_some(location.line.into())
}

impl Stored for Location {
    const FIELDS: &[(&str, Getter<Self>)] =
        &[("file", Text(|&own, catalog| file_of(own, catalog))), ("line", Whole(|&own| line_of(own)))];

    #[inline]
    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        let file = cells.name("file", &mut catalog.names).unwrap_or_default();
        Some(Self { file, line: cells.whole("line").unwrap_or(0) })
    }
}

impl Stored for Envelope {
    const FIELDS: &[(&str, Getter<Self>)] = &[
        ("tag", Whole(|own| Some(own.tag.into()))),
        ("communicator", Whole(|own| Some(own.communicator.into()))),
        ("any_source", Flag(|own| Some(own.wildcard?.source))),
        ("any_tag", Flag(|own| Some(own.wildcard?.tag))),
        ("posted", Real(|own| own.posted)),
        ("chosen", Real(|own| own.chosen)),
        ("send_done", Real(|own| own.send_done)),
        ("poster_id", Whole(|own| Some(own.poster.0.into()))),
        ("finisher_id", Whole(|own| Some(own.finisher.0.into()))),
        ("is_one_sided", Flag(|own| Some(own.is_one_sided))),
        ("hash_sent", Whole(|own| own.digests.sent.number())),
        ("hash_received", Whole(|own| own.digests.received.number())),
    ];

    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        Some(Self {
            posted: cells.time("posted")?,
            chosen: cells.time("chosen")?,
            send_done: cells.time("send_done").unwrap_or(f64::NAN),
            poster: thread(cells, "poster_id", "receiver_id", catalog)?,
            finisher: thread(cells, "finisher_id", "sender_id", catalog)?,
            tag: cells.whole("tag")?,
            communicator: cells.whole("communicator")?,
            wildcard: wildcard(cells),
            is_one_sided: cells.flag("is_one_sided").unwrap_or(false),
            digests: digests(cells),
        })
    }
}

impl Stored for Collective {
    const FIELDS: &[(&str, Getter<Self>)] = &[
        ("start", Real(|own| own.start)),
        ("end", Real(|own| own.end)),
        ("instance", Whole(|own| Some(own.instance.into()))),
        ("communicator", Whole(|own| Some(own.communicator.into()))),
        ("member", Whole(|own| Some(own.member.into()))),
        ("pattern", Text(|own, _| variant_name(own.pattern))),
        ("is_root", Flag(|own| Some(own.is_root))),
        ("finisher_id", Whole(|own| Some(own.finisher.0.into()))),
        ("bytes_sent", Whole(|own| own.volume?.sent.try_into().ok())),
        ("bytes_received", Whole(|own| own.volume?.received.try_into().ok())),
        ("hash_sent", Whole(|own| own.digests.sent.number())),
        ("hash_received", Whole(|own| own.digests.received.number())),
        ("reduces", Flag(|own| own.digests.are_recorded().then_some(own.reduces))),
        ("root", Whole(|own| Some(own.root?.into()))),
    ];

    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        let bytes = cells.whole("bytes_sent").zip(cells.whole("bytes_received"));
        Some(Self {
            start: cells.time("start")?,
            end: cells.time("end").unwrap_or(f64::NAN),
            container: cells.container("container_id", catalog)?,
            finisher: thread(cells, "finisher_id", "container_id", catalog)?,
            instance: cells.whole("instance")?,
            communicator: cells.whole("communicator")?,
            member: cells.whole("member")?,
            pattern: variant(cells, "pattern")?,
            is_root: cells.flag("is_root")?,
            root: cells.whole("root"),
            volume: bytes.map(|(sent, received)| Volume { sent, received }),
            digests: digests(cells),
            reduces: cells.flag("reduces").unwrap_or(false),
        })
    }
}

impl Stored for Choice {
    const FIELDS: &[(&str, Getter<Self>)] =
        &[("time", Real(|own| own.time)), ("request", Whole(|own| Some(own.index?.into())))];

    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        let container = cells.container("container_id", catalog)?;
        Some(Self { time: cells.time("time")?, container, index: cells.whole("request") })
    }
}

impl Stored for Poll {
    const FIELDS: &[(&str, Getter<Self>)] = &[
        ("time", Real(|own| own.time)),
        ("since", Real(|own| own.since)),
        ("failures", Whole(|own| saturated(own.failures))),
        ("what", Whole(|own| Some(own.what.cast_signed()))),
        ("has_succeeded", Flag(|own| Some(own.has_succeeded))),
    ];

    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        Some(Self {
            container: cells.container("container_id", catalog)?,
            time: cells.time("time")?,
            since: cells.time("since")?,
            failures: cells.whole("failures")?,
            what: cells.whole::<i64>("what")?.cast_unsigned(),
            has_succeeded: cells.flag("has_succeeded")?,
        })
    }
}

impl Stored for Operation {
    const FIELDS: &[(&str, Getter<Self>)] = &[
        ("act", Text(|own, _| variant_name(own.act))),
        ("start", Real(|own| own.start)),
        ("end", Real(|own| own.end)),
        ("peer", Whole(|own| Some(own.peer?.into()))),
        ("communicator", Whole(|own| Some(own.communicator.into()))),
        ("tag", Whole(|own| Some(own.tag.into()))),
        ("bytes", Whole(|own| saturated(own.bytes))),
        ("displacement", Whole(|own| Some(own.displacement.cast_signed()))),
        ("any_source", Flag(|own| Some(own.wildcard?.source))),
        ("any_tag", Flag(|own| Some(own.wildcard?.tag))),
        ("chosen", Real(|own| own.chosen)),
        ("finisher_id", Whole(|own| Some(own.finisher.0.into()))),
        ("has_gaps", Flag(|own| Some(own.has_gaps))),
        ("operator", Text(|own, _| variant_name(own.operator?))),
        ("hash_sent", Whole(|own| own.digests.sent.number())),
        ("hash_received", Whole(|own| own.digests.received.number())),
    ];

    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        Some(Self {
            act: variant(cells, "act")?,
            container: cells.container("container_id", catalog)?,
            finisher: cells.container("finisher_id", catalog)?,
            peer: cells.whole("peer"),
            communicator: cells.whole("communicator")?,
            tag: cells.whole("tag")?,
            bytes: cells.whole("bytes")?,
            displacement: cells.whole::<i64>("displacement")?.cast_unsigned(),
            has_gaps: cells.flag("has_gaps").unwrap_or(false),
            operator: variant(cells, "operator"),
            digests: digests(cells),
            start: cells.time("start")?,
            chosen: cells.time("chosen")?,
            end: cells.time("end").unwrap_or(f64::NAN),
            wildcard: wildcard(cells),
        })
    }
}

impl Stored for StackFrame {
    const FIELDS: &[(&str, Getter<Self>)] = &[
        ("parent_id", Whole(|own| (own.caller != StackId::EMPTY).then_some(own.caller.0.into()))),
        ("function", Text(|own, catalog| Some(catalog.names.text(own.function)))),
        ("file", Text(|own, catalog| file_of(own.location, catalog))),
        ("line", Whole(|own| line_of(own.location))),
        ("owner", Text(|own, _| variant_name(own.owner))),
    ];

    /// Its caller must be among the stacks that `catalog` has, so there can be no cycle.
    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        Some(Self {
            caller: optional_stack(cells, "parent_id", catalog)?.unwrap_or(StackId::EMPTY),
            function: cells.name("function", &mut catalog.names)?,
            location: Location::read(cells, catalog)?,
            owner: variant(cells, "owner")?,
        })
    }
}

impl Stored for Sample {
    const FIELDS: &[(&str, Getter<Self>)] = &[
        ("time", Real(|own| own.time)),
        ("weight", Real(|own| own.weight)),
        ("state", Text(|own, _| variant_name(own.state))),
        ("stack_id", Whole(|own| Some(own.stack.0.into()))),
    ];

    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        Some(Self {
            time: cells.time("time")?,
            weight: cells.duration("weight")?,
            container: cells.container("container_id", catalog)?,
            stack: stack(cells, "stack_id", catalog)?,
            state: variant(cells, "state")?,
        })
    }
}

impl Stored for Stretch {
    const FIELDS: &[(&str, Getter<Self>)] = &[
        ("start", Real(|own| own.start)),
        ("end", Real(|own| own.end)),
        ("cpu", Real(|own| own.cpu)),
        ("queued", Real(|own| own.queued)),
        ("sleeps", Whole(|own| Some(own.sleeps.into()))),
        ("preemptions", Whole(|own| Some(own.preemptions.into()))),
        ("minor_faults", Whole(|own| Some(own.minor_faults.into()))),
        ("major_faults", Whole(|own| Some(own.major_faults.into()))),
        ("bytes_read", Whole(|own| saturated(own.bytes_read))),
        ("bytes_written", Whole(|own| saturated(own.bytes_written))),
    ];

    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        let start = cells.time("start")?;
        let knows_queued = cells.real("queued").is_some_and(|queued| !queued.is_nan());
        Some(Self {
            start,
            end: cells.time("end").filter(|&end| end >= start)?,
            container: cells.container("container_id", catalog)?,
            cpu: cells.duration("cpu")?,
            queued: if knows_queued { cells.duration("queued")? } else { f64::NAN },
            sleeps: cells.whole("sleeps")?,
            preemptions: cells.whole("preemptions")?,
            minor_faults: cells.whole("minor_faults")?,
            major_faults: cells.whole("major_faults")?,
            bytes_read: cells.whole("bytes_read")?,
            bytes_written: cells.whole("bytes_written")?,
        })
    }
}

impl Stored for Count {
    const FIELDS: &[(&str, Getter<Self>)] = &[
        ("time", Real(|own| own.time)),
        ("event", Text(|own, catalog| Some(catalog.names.text(own.event)))),
        ("value", Whole(|own| saturated(own.value))),
        ("stack_id", Whole(|own| Some(own.stack?.0.into()))),
    ];

    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        Some(Self {
            time: cells.time("time")?,
            container: cells.container("container_id", catalog)?,
            event: cells.name("event", &mut catalog.names)?,
            value: cells.whole("value")?,
            stack: optional_stack(cells, "stack_id", catalog)?,
        })
    }
}

impl Stored for Phase {
    const FIELDS: &[(&str, Getter<Self>)] = &[
        ("name", Text(|own, catalog| Some(catalog.names.text(own.name)))),
        ("start", Real(|own| own.start)),
        ("end", Real(|own| own.end)),
    ];

    fn read(cells: &impl Cells, catalog: &mut Catalog) -> Option<Self> {
        let start = cells.time("start")?;
        Some(Self {
            start,
            end: cells.time("end").filter(|&end| end >= start)?,
            container: cells.container("container_id", catalog)?,
            name: cells.name("name", &mut catalog.names)?,
        })
    }
}

macro_rules! facts {
    ($($row:ty: $table:literal at $time:ident),*) => {$(
        impl Fact for $row {
            const TABLE: &str = $table;

            fn container(&self) -> ContainerId {
                self.container
            }

            fn time(&self) -> f64 {
                self.$time
            }
        }
    )*};
}

facts!(
    Collective: "collectives" at start,
    Choice: "choices" at time,
    Poll: "polls" at time,
    Operation: "operations" at start,
    Sample: "samples" at time,
    Stretch: "stretches" at start,
    Count: "counts" at time,
    Phase: "phases" at start
);
