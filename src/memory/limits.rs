//! How much memory the machine, the job and the user allow.

use std::fmt;
use std::fs;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

use super::LEAST_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Machine,
    Cgroup,
    Data,
    AddressSpace,
    Resident,
    Flag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Limit {
    pub source: Source,
    pub bytes: usize,
    /// What is left of it for our large blocks.
    pub room: usize,
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let source = match self.source {
            Source::Machine => "are available on this machine",
            Source::Cgroup => "the job's cgroup allows",
            Source::Data => "`ulimit -d` allows",
            Source::AddressSpace => "`ulimit -v` allows",
            Source::Resident => "`ulimit -m` allows",
            Source::Flag => "--memory allows",
        };
        write!(out, "the {:.0} MB that {source}", self.bytes as f64 / 1e6)
    }
}

/// What our large blocks take now is room for them. So is the address space that mimalloc has kept from the most they took.
pub(super) fn all(wished: Option<usize>, held: usize, most_held: usize) -> Vec<Limit> {
    let status = text_of(Path::new("/proc/self/status"));
    let of_process = |source, bytes: Option<usize>, usage, ours| {
        Some(Limit::new(source, bytes?, kibibytes(&status, usage).unwrap_or(0), ours))
    };
    let available = kibibytes(&text_of(Path::new("/proc/meminfo")), "MemAvailable:");
    let cgroup = of_cgroups(&text_of(Path::new("/proc/self/cgroup")), Path::new("/sys/fs/cgroup"), held);
    // Slurm sets `ulimit -m` to what its cgroup allows.
    let says_more = |&bytes: &usize| bytes >= LEAST_BYTES && cgroup.is_none_or(|cgroup| bytes < cgroup.bytes);
    let limits = [
        available.map(|bytes| Limit::new(Source::Machine, bytes + held, held, held)),
        cgroup,
        of_process(Source::Data, ulimit(Resource::Data), "VmData:", most_held),
        of_process(Source::AddressSpace, ulimit(Resource::As), "VmSize:", most_held),
        of_process(Source::Resident, ulimit(Resource::Rss).filter(says_more), "VmRSS:", held),
        of_process(Source::Flag, wished, "VmRSS:", held),
    ];
    limits.into_iter().flatten().collect()
}

/// Whether a limit also counts memory that is only reserved. This allocates nothing.
pub(super) fn counts_reservations() -> bool {
    ulimit(Resource::As).or(ulimit(Resource::Data)).is_some()
}

pub(super) fn ulimit(resource: Resource) -> Option<usize> {
    getrlimit(resource).current.and_then(|bytes| bytes.try_into().ok())
}

impl Limit {
    fn new(source: Source, bytes: usize, used: usize, held: usize) -> Self {
        Self { source, bytes, room: bytes.saturating_sub(used.saturating_sub(held)) }
    }
}

/// A file that cannot be read states no limit.
fn text_of(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn number(table: &str, name: &str) -> Option<usize> {
    let value = |line: &str| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok();
    table.lines().find_map(value)
}

fn kibibytes(table: &str, name: &str) -> Option<usize> {
    number(table, name)?.checked_mul(1024)
}

/// Where a version of cgroups has its figures.
struct Hierarchy {
    /// As `/proc/self/cgroup` names it, and as its folder is named.
    controller: &'static str,
    limits: &'static [&'static str],
    /// The line of `memory.stat` with the memory that the kernel cannot take back.
    anonymous: &'static str,
}

const HIERARCHIES: [Hierarchy; 2] = [
    Hierarchy { controller: "", limits: &["memory.max", "memory.high"], anonymous: "anon " },
    Hierarchy { controller: "memory", limits: &["memory.limit_in_bytes"], anonymous: "total_rss " },
];

/// Any group above ours may have the limit. In a container, only the uppermost is there.
fn of_cgroups(memberships: &str, mounts: &Path, held: usize) -> Option<Limit> {
    let mut limits = Vec::new();
    for line in memberships.lines() {
        let [_, controllers, group] = Vec::from_iter(line.splitn(3, ':'))[..] else { continue };
        let is_ours = |hierarchy: &&Hierarchy| controllers.split(',').any(|own| own == hierarchy.controller);
        let Some(hierarchy) = HIERARCHIES.iter().find(is_ours) else { continue };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let read = |name: &str| text_of(&mounts.join(hierarchy.controller).join(group).join(name));
            if let Some(bytes) = hierarchy.limits.iter().filter_map(|name| number(&read(name), "")).min() {
                let used = number(&read("memory.stat"), hierarchy.anonymous).unwrap_or(0);
                limits.push(Limit::new(Source::Cgroup, bytes, used, held));
            }
        }
    }
    limits.into_iter().min_by_key(|limit| limit.room)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_and_room(memberships: &str, files: &[(&str, &str)]) -> Option<[usize; 2]> {
        let mounts = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = mounts.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        of_cgroups(memberships, mounts.path(), 10).map(|limit| [limit.bytes, limit.room])
    }

    #[test]
    fn the_group_with_the_least_room_counts_though_it_is_not_our_own() {
        let files = [
            ("job/memory.max", "1000\n"),
            ("job/memory.stat", "anon_thp 7\nanon 710\nfile 200\n"),
            ("job/step/memory.max", "max\n"),
            ("job/step/memory.high", "500\n"),
            ("job/step/memory.stat", "anon 20\n"),
            ("job/step/task/memory.max", "max\n"),
        ];
        assert_eq!(limit_and_room("0::/job/step/task\n", &files), Some([1000, 300]));
        assert_eq!(limit_and_room("0::/job/step/task\n", &files[2..]), Some([500, 490]));
        assert_eq!(limit_and_room("0::/other\n", &files), None);
    }

    #[test]
    fn a_container_of_version_1_sees_its_limit_at_the_top() {
        let files =
            [("memory/memory.limit_in_bytes", "800\n"), ("memory/memory.stat", "rss 5\ntotal_rss 110\n")];
        assert_eq!(
            limit_and_room("5:cpu,cpuacct:/a\n4:memory:/docker/a:b\n0::/\n", &files),
            Some([800, 700])
        );
    }
}
