//! Writers: model in, bytes out.

mod anomaly_list;
mod chrome;
mod csv;
mod file;
mod folder;
mod graphml;
mod ordered;
mod paje;
pub(crate) mod pj_dump;
mod tables;

pub(crate) use anomaly_list::write_anomaly_list;
pub(crate) use chrome::write_chrome;
pub(crate) use file::{check_target, write_file};
pub(crate) use folder::write_tables;
pub(crate) use graphml::write_graphml;
pub(crate) use paje::write_paje;
