//! Types, containers, communicators and stacks.

use std::iter::successors;

use super::StoredRow;
use crate::model::{Catalog, Container, StackFrame, Stored, Type};
use crate::read::limits::DEEPEST_TREE;

/// Types, containers and stacks come in order of id, the types first. A row that makes no sense gives None.
pub(in crate::read) struct CatalogDraft(Catalog);

impl Default for CatalogDraft {
    fn default() -> Self {
        let mut catalog = Catalog::default();
        catalog.types.clear();
        catalog.containers.clear();
        Self(catalog)
    }
}

impl CatalogDraft {
    pub fn add_type(&mut self, row: &impl StoredRow) -> Option<()> {
        let new = Type::read(row, &mut self.0)?;
        (row.whole("type_id") == Some(self.0.types.len())).then_some(())?;
        row.check().map(|()| self.0.types.push(new))
    }

    pub fn add_container(&mut self, row: &impl StoredRow) -> Option<()> {
        let catalog = &mut self.0;
        let new = Container::read(row, catalog)?;
        (row.whole("container_id") == Some(catalog.containers.len())).then_some(())?;
        row.check()?;
        let id = catalog.add_container(new);
        row.add_fields(&mut catalog.container_fields, id.index(), &mut catalog.names);
        Some(())
    }

    pub fn add_communicator(&mut self, row: &impl StoredRow) -> Option<()> {
        let (id, communicator) = Stored::read(row, &mut self.0)?;
        row.check().map(|()| _ = self.0.communicators.insert(id, communicator))
    }

    pub fn add_stack(&mut self, row: &impl StoredRow) -> Option<()> {
        let (frame, next) = (StackFrame::read(row, &mut self.0)?, self.0.stacks.len());
        (row.whole("stack_id") == Some(next)).then_some(())?;
        row.check()?;
        // A stack that is there twice would shift the ids of all later ones.
        (self.0.stacks.intern(frame).index() == next).then_some(())
    }

    /// None unless the types and the containers each make a tree.
    pub fn finish(self) -> Option<Catalog> {
        let Catalog { types, containers, .. } = &self.0;
        let of_types = Vec::from_iter(types.iter().map(|own| own.parent.map(|id| id.0 as usize)));
        let of_containers = Vec::from_iter(containers.iter().map(|own| own.parent.map(|id| id.index())));
        let has_spans = containers.iter().all(|own| own.start <= own.end);
        (is_tree(&of_types) && is_tree(&of_containers) && has_spans).then_some(self.0)
    }
}

fn is_tree(parents: &[Option<usize>]) -> bool {
    // A type of states lies one below the deepest container.
    let reaches_root = |id| successors(Some(id), |&id| parents[id]).nth(DEEPEST_TREE + 2).is_none();
    !parents.is_empty()
        && parents.iter().flatten().all(|&parent| parent < parents.len())
        && (0..parents.len()).all(reaches_root)
}
