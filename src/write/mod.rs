//! Writers: model in, bytes out.

mod file;
mod ordered;
pub(crate) mod pj_dump;

pub(crate) use file::write_file;
