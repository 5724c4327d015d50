//! Writers: model in, bytes out.

mod anomaly_list;
mod csv;
mod file;
mod ordered;
pub(crate) mod pj_dump;

pub(crate) use anomaly_list::write_anomaly_list;
pub(crate) use file::{check_target, write_file};
