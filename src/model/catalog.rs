//! What a run's rows refer to: names, the tree of types, the tree of containers, communicators,
//! sampled stacks and the unit of time.

use std::collections::BTreeMap;
use std::iter::successors;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Communicator, FieldColumn, NameId, Names, Setup, StackId, Stacks, TimeUnit};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TypeId(pub u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ContainerId(pub u32);

impl TypeId {
    pub const ROOT: Self = Self(0);
}

impl ContainerId {
    pub const ROOT: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Kind {
    Container,
    State,
    Event,
    Variable,
    Link,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Container => "Container",
            Self::State => "State",
            Self::Event => "Event",
            Self::Variable => "Variable",
            Self::Link => "Link",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Type {
    pub name: NameId,
    /// What the input calls it.
    pub alias: NameId,
    pub kind: Kind,
    pub parent: Option<TypeId>,
    /// The values that it declares or uses, as (alias, name).
    pub values: Vec<(NameId, NameId)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Container {
    pub name: NameId,
    /// What the input calls it.
    pub alias: NameId,
    /// What the input says beside the name of it or of its parent, such as `GPU 2`. Only the page shows it.
    pub label: Option<NameId>,
    pub type_id: TypeId,
    pub parent: Option<ContainerId>,
    pub start: f64,
    pub end: f64,
    /// The MPI rank that it is or belongs to.
    pub rank: Option<u32>,
    pub thread: Option<u32>,
    pub host: Option<NameId>,
    /// The cores of its host on which it may run, such as `0-3,8`.
    pub cores: Option<NameId>,
    /// None unless the run's clocks were aligned.
    pub clock: Option<Clock>,
}

/// A clock whose times were corrected.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Clock {
    /// The same for all containers that use it.
    pub number: u32,
    /// How far it may still be off.
    pub doubt: f64,
}

impl Container {
    /// How far the times of two containers are known to be in doubt against each other. None if they
    /// read one clock.
    pub fn clock_doubt(&self, other: &Self) -> Option<f64> {
        match self.clock.zip(other.clock) {
            Some((own, other)) => (own.number != other.number).then(|| own.doubt.max(other.doubt)),
            None => (self.host.is_none() || self.host != other.host).then_some(0.0),
        }
    }
}

/// The first type of each name, kind and parent.
#[derive(Clone, Debug, Default)]
struct KnownTypes {
    ids: HashMap<(NameId, Kind, Option<TypeId>), TypeId>,
    /// How many types have been looked at.
    indexed: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Catalog {
    pub names: Names,
    pub types: Vec<Type>,
    pub containers: Vec<Container>,
    pub container_fields: FieldColumn,
    /// Those of which the input tells.
    pub communicators: BTreeMap<u32, Communicator>,
    pub stacks: Stacks,
    pub setup: Setup,
    pub time_unit: TimeUnit,
    #[serde(skip)]
    known_types: KnownTypes,
}

impl Default for Catalog {
    /// Only the root type and the root container, both named `0`.
    fn default() -> Self {
        let mut names = Names::default();
        let name = names.intern(b"0");
        let root_type = Type { name, alias: name, kind: Kind::Container, parent: None, values: Vec::new() };
        let root = Container { name, alias: name, ..Container::default() };
        Self {
            names,
            types: vec![root_type],
            containers: vec![root],
            container_fields: FieldColumn::default(),
            communicators: BTreeMap::new(),
            stacks: Stacks::default(),
            setup: Setup::default(),
            time_unit: TimeUnit::default(),
            known_types: Default::default(),
        }
    }
}

impl Catalog {
    pub fn add_type(&mut self, new: Type) -> TypeId {
        self.types.push(new);
        TypeId(self.types.len() as u32 - 1)
    }

    pub fn add_container(&mut self, new: Container) -> ContainerId {
        self.containers.push(new);
        ContainerId(self.containers.len() as u32 - 1)
    }

    /// Adds a type that has no alias.
    pub fn named_type(&mut self, name: &str, kind: Kind, parent: TypeId) -> TypeId {
        let name = self.names.intern(name.as_bytes());
        self.add_type(Type { name, alias: name, kind, parent: Some(parent), values: Vec::new() })
    }

    pub fn container_type(&mut self, name: &str, parent: TypeId) -> TypeId {
        self.named_type(name, Kind::Container, parent)
    }

    fn type_under(&mut self, container: ContainerId, name: &str, kind: Kind) -> TypeId {
        let name = self.names.intern(name.as_bytes());
        self.type_of(name, kind, self[container].type_id)
    }

    fn type_of(&mut self, name: NameId, kind: Kind, parent: TypeId) -> TypeId {
        let parent = Some(parent);
        let KnownTypes { ids, indexed } = &mut self.known_types;
        for own in &self.types[*indexed as usize..] {
            ids.entry((own.name, own.kind, own.parent)).or_insert(TypeId(*indexed));
            *indexed += 1;
        }
        let known = ids.get(&(name, kind, parent)).copied();
        known.unwrap_or_else(|| self.add_type(Type { name, alias: name, kind, parent, values: Vec::new() }))
    }

    /// Joins two catalogs that grew from one, which had all the containers.
    pub fn absorb(&mut self, other: &Self) -> Renaming {
        let mut renaming = Renaming { names: self.names.absorb(&other.names), ..Renaming::default() };
        for (id, theirs) in (0..).map(TypeId).zip(&other.types) {
            let (name, parent) = (renaming.name(theirs.name), theirs.parent);
            let is_shared = self
                .types
                .get(id.0 as usize)
                .is_some_and(|ours| (ours.name, ours.kind, ours.parent) == (name, theirs.kind, parent));
            renaming.types.push(if is_shared {
                id
            } else {
                self.type_of(name, theirs.kind, parent.unwrap_or_default())
            });
        }
        renaming.stacks = self.stacks.absorb(&other.stacks, |name| renaming.name(name));
        other.container_ids().for_each(|id| self.widen(id, (other[id].start, other[id].end)));
        renaming
    }

    /// A container's track of a type, which is added if it is new.
    pub fn track(&mut self, container: ContainerId, type_name: &str, kind: Kind) -> super::TrackKey {
        super::TrackKey { container, type_id: self.type_under(container, type_name, kind) }
    }

    /// The track and the value of all messages, which are added if they are new.
    pub fn message_track(&mut self) -> (super::TrackKey, NameId) {
        (self.track(ContainerId::ROOT, "Message", Kind::Link), self.names.intern(b"message"))
    }

    pub fn add_typed_child(&mut self, parent: ContainerId, type_name: &str, name: &str) -> ContainerId {
        let type_id = self.type_under(parent, type_name, Kind::Container);
        self.add_child(parent, type_id, name)
    }

    /// Makes all containers, also those added from now on, last no time until they are widened.
    pub fn forget_span(&mut self) {
        self.containers.iter_mut().for_each(|own| (own.start, own.end) = (f64::INFINITY, f64::NEG_INFINITY));
    }

    pub fn widen(&mut self, id: ContainerId, (start, end): (f64, f64)) {
        (self[id].start, self[id].end) = (self[id].start.min(start), self[id].end.max(end));
    }

    /// Makes each container hold its children. One that was never widened lasts as its parent does.
    pub fn settle_spans(&mut self) {
        for id in (1..self.containers.len() as u32).rev().map(ContainerId) {
            self.widen(self[id].parent.unwrap_or_default(), (self[id].start, self[id].end));
        }
        for id in self.container_ids() {
            if self[id].start > self[id].end {
                (self[id].start, self[id].end) =
                    self[id].parent.map_or((0.0, 0.0), |parent| (self[parent].start, self[parent].end));
            }
        }
    }

    /// Adds a container with its parent's lifetime, rank and host.
    pub fn add_child(&mut self, parent: ContainerId, type_id: TypeId, name: &str) -> ContainerId {
        let name = self.names.intern(name.as_bytes());
        self.add_container(Container {
            name,
            alias: name,
            type_id,
            parent: Some(parent),
            ..self[parent].clone()
        })
    }

    /// Makes each container that has states last just as long as they and its children do.
    pub fn fit_to(&mut self, tracks: &[super::States]) {
        let mut spans: Vec<Option<(f64, f64)>> = vec![None; self.containers.len()];
        for states in tracks.iter().filter(|states| states.len() > 0) {
            let last = states.lineage(states.len() - 1).last().unwrap_or(0);
            for id in self.lineage(states.key.container).filter(|&id| id != ContainerId::ROOT) {
                let (start, end) = spans[id.index()].unwrap_or((f64::INFINITY, f64::NEG_INFINITY));
                spans[id.index()] = Some((start.min(states.start[0]), end.max(states.end[last])));
            }
        }
        for (container, span) in self.containers.iter_mut().zip(spans) {
            (container.start, container.end) = span.unwrap_or((container.start, container.end));
        }
    }

    /// For each container, the first container of its rank, or itself if it has no rank.
    /// Programs of one workflow have ranks of the same numbers, but under different parents.
    pub fn owners(&self) -> Vec<ContainerId> {
        let (mut owners, mut firsts) = (Vec::from_iter(self.container_ids()), HashMap::default());
        for id in self.preorder() {
            if let Container { rank: Some(rank), parent: Some(parent), .. } = self[id] {
                let is_inherited = self[parent].rank == Some(rank);
                owners[id.index()] = if is_inherited {
                    owners[parent.index()]
                } else {
                    *firsts.entry((parent, rank)).or_insert(id)
                };
            }
        }
        owners
    }

    /// The threads of a run are in the order of these keys.
    pub fn place_among_threads(&self, id: ContainerId) -> impl Ord + use<> {
        (self[id].rank.is_none(), self[id].rank, id)
    }

    /// How many names, types, containers and stacks it has in all.
    pub fn size(&self) -> usize {
        self.names.ids().len() + self.types.len() + self.containers.len() + self.stacks.len()
    }

    pub fn container_ids(&self) -> impl Iterator<Item = ContainerId> + use<> {
        (0..self.containers.len() as u32).map(ContainerId)
    }

    /// The container itself, then its ancestors up to the root.
    pub fn lineage(&self, id: ContainerId) -> impl Iterator<Item = ContainerId> {
        successors(Some(id), |&id| self[id].parent)
    }

    /// The children of each container, in order of creation.
    pub fn children(&self) -> Vec<Vec<ContainerId>> {
        let mut children = vec![Vec::new(); self.containers.len()];
        for id in self.container_ids() {
            if let Some(parent) = self[id].parent {
                children[parent.index()].push(id);
            }
        }
        children
    }

    /// All containers depth first, each before its children.
    pub fn preorder(&self) -> Vec<ContainerId> {
        preorder(&self.children())
    }
}

/// The ids that a catalog has for the names, types and stacks of one that it absorbed.
#[derive(Default)]
pub(crate) struct Renaming {
    names: Vec<NameId>,
    types: Vec<TypeId>,
    stacks: Vec<StackId>,
}

impl Renaming {
    pub fn name(&self, name: NameId) -> NameId {
        self.names[name.0 as usize]
    }

    pub fn stack(&self, stack: StackId) -> StackId {
        self.stacks[stack.index()]
    }

    pub fn track(&self, key: super::TrackKey) -> super::TrackKey {
        super::TrackKey { type_id: self.types[key.type_id.0 as usize], ..key }
    }
}

/// Walks a tree of containers that is given by the children of each.
pub(crate) fn preorder(children: &[Vec<ContainerId>]) -> Vec<ContainerId> {
    let mut order = Vec::with_capacity(children.len());
    let mut stack = vec![ContainerId::ROOT];
    while let Some(id) = stack.pop() {
        order.push(id);
        stack.extend(children[id.index()].iter().rev());
    }
    order
}

macro_rules! index_by {
    ($id:ty, $field:ident, $item:ty) => {
        impl Index<$id> for Catalog {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }

        impl IndexMut<$id> for Catalog {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.0 as usize]
            }
        }
    };
}

index_by!(TypeId, types, Type);
index_by!(ContainerId, containers, Container);
