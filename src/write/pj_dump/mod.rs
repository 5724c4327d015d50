//! The outputs of PajeNG's `pj_dump`, byte for byte.

mod global_states;
mod hierarchy;
mod number;
mod pieces;
mod rows;

pub(crate) use global_states::write_global_states;
pub(crate) use hierarchy::{
    write_container_tree, write_entity_hierarchy, write_type_graph, write_type_hierarchy,
};
pub(crate) use rows::{RowOptions, RowWriter};
