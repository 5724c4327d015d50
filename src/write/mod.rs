//! Writers: model in, bytes out.

mod anomaly_list;
mod chrome;
mod columns;
mod csv;
mod extra;
mod folded;
mod folder;
mod graphml;
pub(crate) mod losses;
mod ordered;
mod paje;
mod parquet;
pub(crate) mod pj_dump;
mod scratch;
mod screen;
pub(crate) mod tables;
mod target;

pub(crate) use anomaly_list::write_anomaly_list;
pub(crate) use chrome::write_chrome;
pub(crate) use columns::UserFields;
pub(crate) use folded::Folded;
pub(crate) use folder::{Folder, Part, Parts};
pub(crate) use graphml::write_graphml;
pub(crate) use paje::write_paje;
pub(crate) use scratch::{Scratch, abandon_output};
pub(crate) use screen::{for_screen, harmless};
pub(crate) use target::{FileTarget, FolderTarget};
