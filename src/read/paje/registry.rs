//! What the trace's words mean: its types, values, containers and tracks.
//!
//! Threads only read it. Every meaning carries the offset of its definition, so a whole batch's
//! definitions can be applied first, and each line still sees the trace as it stood there.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::layout::{Action, Record, Role};
use super::problems::{
    MISPLACED, NAME_FOR_ALIAS, Notes, UNDEFINED_CONTAINER, UNDEFINED_TYPE, WRONG_KIND, quoted,
};
use super::scope::{Found, NOT_YET, Scope};
use crate::model::{Catalog, Container, ContainerId, Kind, NameId, Side, TrackKey, Type, TypeId};

/// A value of a state, event or link type. Using one defines it, under its own text.
#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    /// The offset of the first use without a definition, and the text.
    pub used: Option<(u64, NameId)>,
    /// The offset of the definition, and the name that it gives.
    pub defined: Option<(u64, NameId)>,
}

#[derive(Default)]
pub(super) struct TypeFacts {
    pub values: HashMap<Box<[u8]>, Value>,
    /// The container types at the start and the end of a link type.
    pub link_ends: [Option<TypeId>; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Destruction {
    pub offset: u64,
    pub line: u64,
    pub time: f64,
    /// The line names an ancestor, not the container itself.
    pub inherited: bool,
}

#[derive(Default)]
pub(super) struct Life {
    /// Children that may still be alive.
    pub children: Vec<ContainerId>,
    pub destroyed: Option<Destruction>,
    /// Most containers have one track. Among very many, hashing for it would miss the processor's caches.
    first_track: Option<(TypeId, u32)>,
}

/// What the names of an event line resolve to.
#[derive(Clone, Copy, Default)]
pub(super) struct Target {
    pub track: u32,
    pub value: NameId,
    /// The container at this end of a link.
    pub peer: ContainerId,
}

pub(super) enum Resolution {
    Target(Target),
    /// Its container was destroyed earlier in the trace.
    Destroyed(Target),
    /// The line has no meaning.
    Invalid,
    /// The line is the first to use something: see [`Registry::learn`].
    New,
}

pub(super) struct Registry {
    pub catalog: Catalog,
    pub types: Scope<TypeId>,
    pub containers: Scope<ContainerId>,
    pub type_facts: Vec<TypeFacts>,
    pub lives: Vec<Life>,
    /// How many levels lie below each type, and below each container.
    pub type_heights: Vec<usize>,
    pub container_heights: Vec<usize>,
    pub tracks: IndexSet<TrackKey, RandomState>,
}

impl Default for Registry {
    fn default() -> Self {
        Self {
            catalog: Catalog::default(),
            types: Scope::new(TypeId::ROOT),
            containers: Scope::new(ContainerId::ROOT),
            type_facts: vec![TypeFacts::default()],
            lives: vec![Life::default()],
            type_heights: vec![0],
            container_heights: vec![0],
            tracks: IndexSet::default(),
        }
    }
}

fn kind_of(action: Action) -> Kind {
    match action {
        Action::Change(op) => op.kind(),
        _ => Kind::Link,
    }
}

fn peer_role(action: Action) -> Option<(Role, Side)> {
    match action {
        Action::Link(Side::Start) => Some((Role::StartContainer, Side::Start)),
        Action::Link(Side::End) => Some((Role::EndContainer, Side::End)),
        _ => None,
    }
}

impl Registry {
    /// Looks up the names of an event line.
    pub fn resolve(&self, record: Record, notes: &mut Notes) -> Resolution {
        self.try_resolve(record, notes).unwrap_or(Resolution::New)
    }

    fn try_resolve(&self, record: Record, notes: &mut Notes) -> Option<Resolution> {
        let action = record.layout.action;
        let type_id = self.find_type(record, Role::Type, notes)?;
        if !self.expect_kind(type_id, kind_of(action), notes) {
            return Some(Resolution::Invalid);
        }
        let container = self.find_container(record, Role::Container, self.catalog[type_id].parent, notes)?;
        self.expect_type(container, self.catalog[type_id].parent, type_id, notes);
        let facts = &self.type_facts[type_id.0 as usize];
        let life = &self.lives[container.index()];
        let track = match life.first_track {
            Some((first_type, track)) if first_type == type_id => track,
            _ => self.tracks.get_index_of(&TrackKey { container, type_id })? as u32,
        };
        let mut target = Target { track, ..Target::default() };
        if action.has_named_value() {
            let value = facts.values.get(record.get(Role::Value))?;
            target.value = value.defined.filter(|&(offset, _)| offset < record.offset).or(value.used)?.1;
        }
        if let Some((role, side)) = peer_role(action) {
            target.peer = self.find_container(record, role, facts.link_ends[side as usize], notes)?;
            self.expect_type(target.peer, facts.link_ends[side as usize], type_id, notes);
        }
        let is_destroyed = life.destroyed.is_some_and(|end| end.offset < record.offset);
        Some(if is_destroyed { Resolution::Destroyed(target) } else { Resolution::Target(target) })
    }

    /// Whether an event line's type and containers have a meaning already.
    pub fn knows_all_of(&self, record: Record) -> bool {
        let peer = peer_role(record.layout.action).map(|(role, _)| role);
        let is_container = |role| self.containers.find(record.get(role), record.offset).is_some();
        self.types.find(record.get(Role::Type), record.offset).is_some()
            && is_container(Role::Container)
            && peer.is_none_or(is_container)
    }

    /// Brings into being whatever an event line is the first to use.
    pub fn learn(&mut self, record: Record, time: f64) {
        let action = record.layout.action;
        let owner = self.containers.find(record.get(Role::Container), record.offset);
        let owner_type = owner.map_or(TypeId::ROOT, |(id, _)| self.catalog[id].type_id);
        let type_id = self.assume_type(record, Role::Type, kind_of(action), owner_type);
        let container = self.assume_container(record, Role::Container, self.catalog[type_id].parent, time);
        let (track, _) = self.tracks.insert_full(TrackKey { container, type_id });
        self.lives[container.index()].first_track.get_or_insert((type_id, track as u32));
        if let Some((role, side)) = peer_role(action) {
            let expected = self.type_facts[type_id.0 as usize].link_ends[side as usize];
            self.assume_container(record, role, expected, time);
        }
        if action.has_named_value() {
            let word = record.get(Role::Value);
            let value = self.type_facts[type_id.0 as usize].values.entry(word.into()).or_default();
            if value.defined.is_none_or(|(offset, _)| offset > record.offset) {
                value.used.get_or_insert_with(|| (record.offset, self.catalog.names.intern(word)));
            }
        }
    }

    pub fn find_type(&self, record: Record, role: Role, notes: &mut Notes) -> Option<TypeId> {
        let word = record.get(role);
        let (id, found) = self.types.find(word, record.offset)?;
        match found {
            Found::ByAlias => {}
            Found::ByName => notes.note(NAME_FOR_ALIAS, || format!("the type {} has an alias", quoted(word))),
            Found::BeforeDefinition => {
                notes.note(UNDEFINED_TYPE, || format!("the type {} has not been defined", quoted(word)));
            }
        }
        Some(id)
    }

    /// Old SimGrid gives a network link the root's alias, so the expected type has a say.
    fn look_up(&self, word: &[u8], offset: u64, expected: Option<TypeId>) -> Option<(ContainerId, Found)> {
        if word == b"0" && expected == Some(TypeId::ROOT) {
            return Some((ContainerId::ROOT, Found::ByAlias));
        }
        self.containers.find(word, offset)
    }

    pub fn find_container(
        &self,
        record: Record,
        role: Role,
        expected: Option<TypeId>,
        notes: &mut Notes,
    ) -> Option<ContainerId> {
        let word = record.get(role);
        let (id, found) = self.look_up(word, record.offset, expected)?;
        let cause = |what| format!("the container {} {what}", quoted(word));
        match found {
            Found::ByAlias => {}
            Found::ByName => notes.note(NAME_FOR_ALIAS, || cause("has an alias")),
            Found::BeforeDefinition => notes.note(UNDEFINED_CONTAINER, || cause("has not been created")),
        }
        Some(id)
    }

    /// The type that a field names, or a stand-in that a later definition will complete.
    pub fn assume_type(&mut self, record: Record, role: Role, kind: Kind, parent: TypeId) -> TypeId {
        let word = record.get(role);
        if let Some((id, _)) = self.types.find(word, record.offset) {
            return id;
        }
        let name = self.catalog.names.intern(word);
        let id = self.add_type(Type { name, alias: name, kind, parent: Some(parent), values: Vec::new() });
        self.types.define(word, word, NOT_YET, id);
        id
    }

    /// The container that a field names, or a stand-in that a later creation will complete.
    pub fn assume_container(
        &mut self,
        record: Record,
        role: Role,
        type_id: Option<TypeId>,
        start: f64,
    ) -> ContainerId {
        let word = record.get(role);
        if let Some((id, _)) = self.look_up(word, record.offset, type_id) {
            return id;
        }
        let name = self.catalog.names.intern(word);
        let (type_id, parent) = (type_id.unwrap_or(TypeId::ROOT), Some(ContainerId::ROOT));
        let id = self.add_container(Container {
            name,
            alias: name,
            type_id,
            parent,
            start,
            end: start,
            ..Container::default()
        });
        self.containers.define(word, word, NOT_YET, id);
        id
    }

    pub fn add_type(&mut self, new: Type) -> TypeId {
        self.type_facts.push(TypeFacts::default());
        self.type_heights.push(0);
        self.catalog.add_type(new)
    }

    pub fn add_container(&mut self, new: Container) -> ContainerId {
        self.lives.push(Life::default());
        self.container_heights.push(0);
        self.catalog.add_container(new)
    }

    pub fn expect_kind(&self, type_id: TypeId, expected: Kind, notes: &mut Notes) -> bool {
        let found = self.catalog[type_id].kind;
        if found != expected {
            let (found, expected) = (found.name(), expected.name());
            notes.note(WRONG_KIND, || {
                format!("the type {} is of the kind {found}, not {expected}", self.type_name(type_id))
            });
        }
        found == expected
    }

    /// Checks that `container` has the type that `user` was defined for.
    pub fn expect_type(
        &self,
        container: ContainerId,
        expected: Option<TypeId>,
        user: TypeId,
        notes: &mut Notes,
    ) {
        let found = self.catalog[container].type_id;
        if let Some(expected) = expected.filter(|&expected| expected != found) {
            notes.note(MISPLACED, || {
                let [user, expected, found] = [user, expected, found].map(|id| self.type_name(id));
                let container = self.container_name(container);
                format!("{user} needs a container of type {expected}, but {container} is of type {found}")
            });
        }
    }

    pub fn type_name(&self, id: TypeId) -> String {
        quoted(&self.catalog.names[self.catalog[id].name])
    }

    pub fn container_name(&self, id: ContainerId) -> String {
        quoted(&self.catalog.names[self.catalog[id].name])
    }

    pub fn track_name(&self, key: TrackKey) -> String {
        format!("{} in {}", self.type_name(key.type_id), self.container_name(key.container))
    }
}
