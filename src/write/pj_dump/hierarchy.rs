//! pj_dump's four listings of types and containers.

use std::io::{self, Write};

use super::pieces::container_order;
use crate::model::{Catalog, Kind, TypeId, preorder};

/// The children of each type, in rising order of alias.
fn child_types(catalog: &Catalog) -> Vec<Vec<TypeId>> {
    let mut ids: Vec<TypeId> = (0..catalog.types.len() as u32).map(TypeId).collect();
    ids.sort_by_key(|&id| &catalog.names[catalog[id].alias]);
    let mut children = vec![Vec::new(); ids.len()];
    for id in ids {
        if let Some(parent) = catalog[id].parent {
            children[parent.0 as usize].push(id);
        }
    }
    children
}

/// Calls `visit` with each type and its children, the latter in falling order of alias.
fn walk_types(
    catalog: &Catalog,
    mut visit: impl FnMut(TypeId, &[TypeId]) -> io::Result<()>,
) -> io::Result<()> {
    let mut children = child_types(catalog);
    let mut stack = vec![TypeId::ROOT];
    while let Some(id) = stack.pop() {
        let own = &mut children[id.0 as usize];
        own.reverse();
        visit(id, own)?;
        stack.append(own);
    }
    Ok(())
}

fn write_line(out: &mut dyn Write, parts: &[&[u8]], separator: &[u8]) -> io::Result<()> {
    out.write_all(&parts.join(separator))?;
    out.write_all(b"\n")
}

/// `--type-hierarchy`
pub(crate) fn write_type_hierarchy(out: &mut dyn Write, catalog: &Catalog) -> io::Result<()> {
    let name = |id: TypeId| &catalog.names[catalog[id].name];
    writeln!(out, "Parent, Name, Nature")?;
    walk_types(catalog, |parent, children| {
        for &child in children {
            write_line(out, &[name(parent), name(child), catalog[child].kind.name().as_bytes()], b", ")?;
            for &(_, value) in &catalog[child].values {
                write_line(out, &[name(child), &catalog.names[value], b"Value"], b", ")?;
            }
        }
        Ok(())
    })
}

/// `--entity-hierarchy`
pub(crate) fn write_entity_hierarchy(out: &mut dyn Write, catalog: &Catalog) -> io::Result<()> {
    let (names, children) = (&catalog.names, child_types(catalog));
    writeln!(out, "Parent, Name, Type, Nature")?;
    for id in container_order(catalog) {
        let container = &catalog[id];
        let (parent, name) = (&names[catalog[container.parent.unwrap_or(id)].name], &names[container.name]);
        write_line(out, &[parent, name, &names[catalog[container.type_id].name], b"Container"], b", ")?;
        for child in children[container.type_id.0 as usize].iter().map(|&child| &catalog[child]) {
            if child.kind != Kind::Container {
                write_line(
                    out,
                    &[name, &names[child.name], &names[child.name], child.kind.name().as_bytes()],
                    b", ",
                )?;
            }
        }
    }
    Ok(())
}

/// `--dot`
pub(crate) fn write_type_graph(out: &mut dyn Write, catalog: &Catalog) -> io::Result<()> {
    let name = |id: TypeId| &catalog.names[catalog[id].name];
    writeln!(out, "digraph PajeTypes {{")?;
    walk_types(catalog, |id, children| {
        let shape: &[u8] = match catalog[id].kind {
            Kind::Container => b"folder",
            Kind::State => b"rectangle",
            Kind::Event => b"oval",
            Kind::Variable => b"plaintext",
            Kind::Link => b"rarrow",
        };
        let alias = &catalog.names[catalog[id].alias];
        write_line(
            out,
            &[b"\"", name(id), b"\" [shape=", shape, b", label=\"", name(id), b" (", alias, b")\"];"],
            b"",
        )?;
        children
            .iter()
            .try_for_each(|&child| write_line(out, &[b"\"", name(id), b"\" -> \"", name(child), b"\";"], b""))
    })?;
    writeln!(out, "}}")
}

/// `--container`. With `-o`, pj_dump has nothing left to list but the root.
pub(crate) fn write_container_tree(
    out: &mut dyn Write,
    catalog: &Catalog,
    only_root: bool,
) -> io::Result<()> {
    let mut children = catalog.children();
    for siblings in &mut children {
        siblings.sort_by_key(|&id| &catalog.names[catalog[id].alias]);
    }
    for id in preorder(&children).into_iter().take(if only_root { 1 } else { usize::MAX }) {
        let (depth, name) = (catalog.lineage(id).count() - 1, &catalog.names[catalog[id].name]);
        write!(out, "reportContainer |{:>depth$.depth$}", "| ")?;
        write_line(out, &[name, b" (", name, b")"], b"")?;
    }
    Ok(())
}
