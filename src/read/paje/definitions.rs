//! Applies the lines that define types and values, and that create and destroy containers.

use std::iter::successors;

use super::Options;
use super::layout::{Action, Record, Role};
use super::problems::{
    AFTER_DESTROY, BAD_COLOUR, INCLUDED_FILE, NAME_CLASH, Notes, REDEFINED, UNDEFINED_CONTAINER, WRONG_KIND,
    quoted,
};
use super::registry::{Destruction, Registry};
use super::scope::NOT_YET;
use crate::model::{Catalog, Container, ContainerId, Kind, NameId, Place, Problems, Type, TypeId};
use crate::read::limits::DEEPEST_TREE;

/// A value's definition, kept until every use that it may clash with is known.
struct ValueDefinition {
    type_id: TypeId,
    words: [NameId; 2],
    offset: u64,
    line: u64,
}

#[derive(Default)]
pub(super) struct Definitions {
    values: Vec<ValueDefinition>,
}

impl Definitions {
    /// Applies one line. An error is the cause of a refusal.
    pub fn apply(
        &mut self,
        registry: &mut Registry,
        record: Record,
        time: f64,
        options: &Options,
        notes: &mut Notes,
    ) -> Result<(), String> {
        if matches!(record.layout.action, Action::DefineValue | Action::DefineType(Kind::Variable)) {
            check_colour(record, notes);
        }
        match record.layout.action {
            Action::DefineType(kind) => define_type(registry, record, kind, notes)?,
            Action::DefineValue => self.values.extend(define_value(registry, record, notes)),
            Action::Create => create(registry, record, time, options, notes)?,
            Action::Destroy => destroy(registry, record, time, options, notes),
            _ => {}
        }
        let file = record.get(Role::Filename);
        if matches!(record.layout.action, Action::Include | Action::Create) && !file.is_empty() {
            notes.note(INCLUDED_FILE, || format!("it refers to {}", quoted(file)));
        }
        Ok(())
    }

    /// Lists each type's values in the catalog, and reports those whose name or alias was taken.
    pub fn finish(self, registry: &mut Registry, problems: &mut Problems) {
        let catalog = &mut registry.catalog;
        for definition in self.values {
            let values = &registry.type_facts[definition.type_id.0 as usize].values;
            let taken = |word: &&NameId| {
                let meanings = values.get(&catalog.names[**word]).map(|value| [value.used, value.defined]);
                meanings.iter().flatten().flatten().any(|&(offset, _)| offset < definition.offset)
            };
            if let Some(&word) = definition.words.iter().find(taken) {
                let cause = || format!("{} already stands for another value", quoted(&catalog.names[word]));
                problems.note(NAME_CLASH, Place::Line(definition.line), cause);
            }
        }
        for (facts, entry) in registry.type_facts.iter().zip(&mut catalog.types) {
            let mut values: Vec<_> = facts.values.iter().collect();
            values.sort_unstable_by_key(|(alias, _)| *alias);
            for (alias, value) in values {
                let name = value.defined.or(value.used).map(|(_, name)| name);
                entry.values.extend(name.map(|name| (catalog.names.intern(alias), name)));
            }
        }
    }
}

fn check_colour(record: Record, notes: &mut Notes) {
    let colour = record.get(Role::Color);
    let parts = colour.split(|byte| b", ".contains(byte)).filter(|part| !part.is_empty());
    if record.layout.place(Role::Color).is_some() && !(3..=4).contains(&parts.count()) {
        notes.note(BAD_COLOUR, || format!("the colour {} is not three numbers", quoted(colour)));
    }
}

/// The type that a field names, with a note if that is irregular.
fn type_in(registry: &mut Registry, record: Record, role: Role, kind: Kind, notes: &mut Notes) -> TypeId {
    let id = registry.assume_type(record, role, kind, TypeId::ROOT);
    registry.find_type(record, role, notes);
    id
}

/// Makes `child` a child of the first of `ancestors`, for the check of depth. What was used before
/// its definition may have descendants already.
fn nest(heights: &mut [usize], child: usize, ancestors: impl Iterator<Item = usize>) -> Result<(), String> {
    for (height, ancestor) in (heights[child] + 1..).zip(ancestors) {
        if height > DEEPEST_TREE {
            return Err(format!("containers are nested more than {DEEPEST_TREE} deep, which is the limit"));
        }
        heights[ancestor] = heights[ancestor].max(height);
    }
    Ok(())
}

fn type_lineage(catalog: &Catalog, id: TypeId) -> impl Iterator<Item = TypeId> {
    successors(Some(id), |&id| catalog[id].parent)
}

fn define_type(registry: &mut Registry, record: Record, kind: Kind, notes: &mut Notes) -> Result<(), String> {
    let (alias, name) = (record.identifier(), record.get(Role::Name));
    let mut parent = type_in(registry, record, Role::Type, Kind::Container, notes);
    if !registry.expect_kind(parent, Kind::Container, notes) {
        return Ok(());
    }
    let link_ends = [Role::StartContainerType, Role::EndContainerType]
        .map(|role| (kind == Kind::Link).then(|| type_in(registry, record, role, Kind::Container, notes)));
    let stand_in = match registry.types.latest(alias) {
        Some((NOT_YET, id)) if registry.catalog[id].kind == kind => Some(id),
        Some(_) => {
            notes.note(REDEFINED, || format!("the type {} is defined twice", quoted(alias)));
            return Ok(());
        }
        None => None,
    };
    if name == b"0" {
        notes.note(NAME_CLASH, || "the type name '0' is reserved for the root".into());
    }
    if stand_in.is_some_and(|own| type_lineage(&registry.catalog, parent).any(|id| id == own)) {
        parent = TypeId::ROOT;
    }
    let [alias_id, name_id] = [alias, name].map(|word| registry.catalog.names.intern(word));
    let new = Type { name: name_id, alias: alias_id, kind, parent: Some(parent), values: Vec::new() };
    let id = stand_in.unwrap_or_else(|| registry.add_type(new.clone()));
    registry.catalog[id] = new;
    registry.type_facts[id.0 as usize].link_ends = link_ends;
    registry.types.define(alias, name, record.offset, id);
    if kind == Kind::Container {
        let ancestors = type_lineage(&registry.catalog, parent).map(|id| id.0 as usize);
        nest(&mut registry.type_heights, id.0 as usize, ancestors)?;
    }
    Ok(())
}

fn define_value(registry: &mut Registry, record: Record, notes: &mut Notes) -> Option<ValueDefinition> {
    let type_id = type_in(registry, record, Role::Type, Kind::State, notes);
    if matches!(registry.catalog[type_id].kind, Kind::Container | Kind::Variable) {
        notes.note(WRONG_KIND, || format!("the type {} cannot have values", registry.type_name(type_id)));
        return None;
    }
    let alias = record.identifier();
    let value = registry.type_facts[type_id.0 as usize].values.entry(alias.into()).or_default();
    if value.defined.is_some() {
        notes.note(REDEFINED, || format!("the value {} is defined twice", quoted(alias)));
        return None;
    }
    let words = [alias, record.get(Role::Name)].map(|word| registry.catalog.names.intern(word));
    value.defined = Some((record.offset, words[1]));
    Some(ValueDefinition { type_id, words, offset: record.offset, line: notes.line })
}

fn create(
    registry: &mut Registry,
    record: Record,
    time: f64,
    options: &Options,
    notes: &mut Notes,
) -> Result<(), String> {
    let (alias, name) = (record.identifier(), record.get(Role::Name));
    let type_id = type_in(registry, record, Role::Type, Kind::Container, notes);
    if !registry.expect_kind(type_id, Kind::Container, notes) {
        return Ok(());
    }
    let parent_type = registry.catalog[type_id].parent;
    let mut parent = registry.assume_container(record, Role::Container, parent_type, time);
    registry.find_container(record, Role::Container, parent_type, notes);
    registry.expect_type(parent, parent_type, type_id, notes);
    let repeats = |id: ContainerId| {
        let old = &registry.catalog[id];
        registry.lives[id.index()].destroyed.is_none()
            && (old.type_id, old.parent, &registry.catalog.names[old.name]) == (type_id, Some(parent), name)
    };
    let stand_in = match registry.containers.latest(alias) {
        Some((NOT_YET, id)) => Some(id),
        Some((_, id)) if !repeats(id) => {
            notes.note(NAME_CLASH, || format!("{} already stood for another container", quoted(alias)));
            None
        }
        Some(_) => {
            notes.note(REDEFINED, || format!("the container {} is created twice", quoted(alias)));
            return Ok(());
        }
        None => None,
    };
    // What was used before its creation could become its own ancestor.
    if stand_in.is_some_and(|own| registry.catalog.lineage(parent).any(|id| id == own)) {
        parent = ContainerId::ROOT;
    }
    let [alias_id, name_id] = [alias, name].map(|word| registry.catalog.names.intern(word));
    let new = Container {
        name: name_id,
        alias: alias_id,
        type_id,
        parent: Some(parent),
        start: time,
        end: time,
        ..Container::default()
    };
    let id = stand_in.unwrap_or_else(|| registry.add_container(new.clone()));
    registry.catalog[id] = new;
    registry.lives[parent.index()].children.push(id);
    registry.containers.define(alias, name, record.offset, id);
    if options.user_fields {
        registry.catalog.container_fields.add(id.index(), record.user_fields());
    }
    nest(
        &mut registry.container_heights,
        id.index(),
        registry.catalog.lineage(parent).map(ContainerId::index),
    )
}

fn destroy(registry: &mut Registry, record: Record, time: f64, options: &Options, notes: &mut Notes) {
    let name = || quoted(record.get(Role::Name));
    let type_id = type_in(registry, record, Role::Type, Kind::Container, notes);
    let Some(id) = registry.find_container(record, Role::Name, Some(type_id), notes) else {
        return notes.note(UNDEFINED_CONTAINER, || format!("the container {} has not been created", name()));
    };
    registry.expect_type(id, Some(type_id), type_id, notes);
    let time = time.min(options.stop_time_in(id));
    // Destroying a child after its parent is harmless, and common.
    if registry.lives[id.index()].destroyed.is_some_and(|earlier| earlier.time < time) {
        notes.note(AFTER_DESTROY, || format!("the container {} is already destroyed", name()));
    }
    let mut doomed = vec![id];
    while let Some(next) = doomed.pop() {
        let life = &mut registry.lives[next.index()];
        if life.destroyed.is_none() {
            life.destroyed =
                Some(Destruction { offset: record.offset, line: notes.line, time, inherited: next != id });
            doomed.append(&mut life.children);
        }
    }
}
