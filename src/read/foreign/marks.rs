//! Tells foreign formats by their first bytes.

use memchr::memmem;

use super::{Kind, protobuf};
use crate::read::input::content;

const MAGICS: [(&[u8], Kind); 22] = [
    (b"NVIDIA Tegra Profiler Report", Kind::NsightSystems),
    (b"NVR\0", Kind::NsightCompute),
    (b"HPCTOOLKITmeta", Kind::HpcToolkitDatabase),
    (b"HPCTOOLKITprof", Kind::HpcToolkitDatabase),
    (b"HPCTOOLKITctxt", Kind::HpcToolkitDatabase),
    (b"HPCTOOLKITtrce", Kind::HpcToolkitDatabase),
    (b"HPCPROF-", Kind::HpcToolkitDatabase),
    (b"HPCRUN-profile____", Kind::HpcToolkitMeasurement),
    (b"HPCRUN-trace______", Kind::HpcToolkitMeasurement),
    (b"PROJECTIONS_ID", Kind::Projections),
    (b"PROJECTIONS-RECORD", Kind::Projections),
    // A string of Java's, after its length.
    (b"\0\x0aSLOG 2.", Kind::Slog2),
    // The definitions start with the library's version, in the short form or the long one.
    (b"DV1.", Kind::Otf),
    (b"DEFVERSION 1.", Kind::Otf),
    (b"PERFILE2", Kind::PerfData),
    (b"2ELIFREP", Kind::PerfData),
    (b"PERFFILE", Kind::PerfData),
    (b"\x89HDF\r\n\x1a\n", Kind::Hdf5),
    (b"SQLite format 3\0", Kind::Sqlite),
    (b"PK\x03\x04", Kind::Zip),
    // An empty archive, and one that may be in several parts.
    (b"PK\x05\x06", Kind::Zip),
    (b"PK\x07\x08", Kind::Zip),
];

type Test = fn(&[u8]) -> bool;

/// The first that holds decides.
const TESTS: [(Test, Kind); 11] = [
    (is_cube_archive, Kind::Cube),
    (is_tar, Kind::Tar),
    (|start| is_xml_with(start, b"<cube version="), Kind::Cube),
    (|start| is_xml_with(start, b"HPCToolkitExperiment"), Kind::HpcToolkitDatabase),
    (is_fxt, Kind::Fxt),
    (is_darshan, Kind::Darshan),
    (is_otf_master, Kind::Otf),
    (is_otf_events, Kind::Otf),
    (is_rocprof_json, Kind::RocprofJson),
    (protobuf::is_xplane, Kind::XPlane),
    (protobuf::is_perfetto, Kind::Perfetto),
];

pub(super) fn kind_of(start: &[u8]) -> Option<Kind> {
    // The tests come first, since a tar archive starts with a file's name, which may be any text.
    let tested = TESTS.iter().find(|(test, _)| test(start)).map(|&(_, kind)| kind);
    tested.or_else(|| MAGICS.iter().find(|(magic, _)| start.starts_with(magic)).map(|&(_, kind)| kind))
}

fn has_at(start: &[u8], offset: usize, mark: &[u8]) -> bool {
    start.get(offset..).is_some_and(|rest| rest.starts_with(mark))
}

/// In POSIX's form, or in GNU's.
fn is_tar(start: &[u8]) -> bool {
    const MAGIC_OFFSET: usize = 257;
    has_at(start, MAGIC_OFFSET, b"ustar\0") || has_at(start, MAGIC_OFFSET, b"ustar  \0")
}

/// A tar archive whose first member is one of CUBE's.
fn is_cube_archive(start: &[u8]) -> bool {
    const HEADER_LENGTH: usize = 512;
    let has_name = [&b"anchor.xml\0"[..], b"remapping.spec\0"].iter().any(|name| start.starts_with(name));
    let has_values = [&b"CUBEX."[..], b"ZCUBEX."].iter().any(|mark| has_at(start, HEADER_LENGTH, mark));
    is_tar(start) && (has_name || has_values)
}

fn is_xml_with(start: &[u8], mark: &[u8]) -> bool {
    content(start).starts_with(b"<?xml") && memmem::find(start, mark).is_some()
}

/// Four bytes name the processor. A block of information follows, which starts with a block of times.
/// A block's header has its size in 64 bits, and then its type and subtype in the processor's byte order.
fn is_fxt(start: &[u8]) -> bool {
    const INFORMATION: (usize, u32) = (12, 1);
    const TIMES: (usize, u32) = (28, 0x10);
    let has_blocks = |bytes: fn(u32) -> [u8; 4]| {
        let is_block = |(offset, kind)| has_at(start, offset, &[bytes(kind), [0; 4]].concat());
        is_block(INFORMATION) && is_block(TIMES)
    };
    start.first() == Some(&0) && (has_blocks(u32::to_le_bytes) || has_blocks(u32::to_be_bytes))
}

/// The magic number follows eight bytes for the version.
fn is_darshan(start: &[u8]) -> bool {
    const MAGIC: u64 = 6_567_223;
    [MAGIC.to_le_bytes(), MAGIC.to_be_bytes()].iter().any(|magic| has_at(start, 8, magic))
}

fn is_otf_number(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Each line has a stream's number and those of its processes, such as `1:1,3`.
fn is_otf_master(start: &[u8]) -> bool {
    let is_stream = |line: &[u8]| {
        let Some(colon) = memchr::memchr(b':', line) else { return false };
        is_otf_number(&line[..colon]) && line[colon + 1..].split(|&byte| byte == b',').all(is_otf_number)
    };
    // The last line may be cut off.
    let whole = &start[..memchr::memrchr(b'\n', start).unwrap_or(0)];
    start.starts_with(b"1:") && whole.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).all(is_stream)
}

/// They start with a line for the time, and one with a star for the process.
fn is_otf_events(start: &[u8]) -> bool {
    let mut lines = start.split(|&byte| byte == b'\n');
    lines.next().is_some_and(is_otf_number)
        && lines.next().and_then(|line| line.strip_prefix(b"*")).is_some_and(is_otf_number)
}

fn is_rocprof_json(start: &[u8]) -> bool {
    let members = content(start).strip_prefix(b"{");
    members.is_some_and(|members| members.trim_ascii_start().starts_with(b"\"rocprofiler-sdk-tool\""))
}
