//! The events that can be counted, by perf's names. Their numbers are those of `linux/perf_event.h`.

use std::str::FromStr;

use itertools::{Itertools, iproduct};

use crate::error::{Error, Result};
use crate::read::recording::MOST_EVENTS;

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const CACHE: u32 = 3;
const RAW: u32 = 4;

/// Each list is in the order of the kernel's numbers.
const HARDWARE_NAMES: &str = "cycles instructions cache-references cache-misses branches branch-misses bus-cycles \
    stalled-cycles-frontend stalled-cycles-backend ref-cycles";
const SOFTWARE_NAMES: &str = "cpu-clock task-clock page-faults context-switches cpu-migrations minor-faults \
    major-faults alignment-faults emulation-faults";
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
/// For each kind of access, the name of all of them and that of those that miss.
const ACCESSES: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// perf's other names.
const ALIASES: [(&str, &str); 5] = [
    ("cpu-cycles", "cycles"),
    ("branch-instructions", "branches"),
    ("faults", "page-faults"),
    ("cs", "context-switches"),
    ("migrations", "cpu-migrations"),
];
/// They would always count 0 outside the kernel, so they need the right to count within it.
const IN_KERNEL: [&str; 2] = ["context-switches", "cpu-migrations"];
const ALWAYS_WANTED: [&str; 2] = ["cycles", "instructions"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Event {
    pub name: String,
    kind: u32,
    config: u64,
}

fn named_events() -> impl Iterator<Item = Event> {
    let listed = |kind, names: &'static str| {
        (0..).zip(names.split(' ')).map(move |(config, name)| Event { name: name.into(), kind, config })
    };
    let of_cache = |(cache, access, result): (usize, usize, usize)| Event {
        name: format!("{}-{}", CACHES[cache], ACCESSES[access][result]),
        kind: CACHE,
        config: (cache | access << 8 | result << 16) as u64,
    };
    let caches = iproduct!(0..CACHES.len(), 0..ACCESSES.len(), 0..2).map(of_cache);
    listed(HARDWARE, HARDWARE_NAMES).chain(listed(SOFTWARE, SOFTWARE_NAMES)).chain(caches)
}

impl FromStr for Event {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let typed = text.trim().to_lowercase();
        let name = ALIASES.iter().find(|(alias, _)| *alias == typed).map_or(&*typed, |(_, name)| name);
        let raw = || {
            let config = u64::from_str_radix(name.strip_prefix('r')?, 16).ok()?;
            Some(Self { name: format!("r{config:x}"), kind: RAW, config })
        };
        named_events().find(|event| event.name.eq_ignore_ascii_case(name)).or_else(raw).ok_or_else(|| {
            let nearest = named_events().min_by_key(|event| strsim::levenshtein(&event.name.to_lowercase(), name));
            Error::Usage(format!(
                "no event has this name; the nearest is {}, and a processor's own is r and its number, such as r1c2",
                nearest.expect("there are events").name
            ))
        })
    }
}

impl Event {
    /// Those that are always wanted, and then these.
    pub fn with_defaults(named: &[Self]) -> Result<Vec<Self>> {
        let defaults = named_events().filter(|event| ALWAYS_WANTED.contains(&&*event.name));
        let all = Vec::from_iter(defaults.chain(named.iter().cloned()).unique());
        let most = MOST_EVENTS - ALWAYS_WANTED.len();
        (all.len() <= MOST_EVENTS).then_some(all).ok_or_else(|| {
            Error::Usage(format!("--events takes at most {most} besides cycles and instructions"))
        })
    }

    /// As the layer reads it.
    pub(super) fn setting(&self) -> String {
        let Self { name, kind, config } = self;
        format!("{name},{kind},{config},{}", u8::from(IN_KERNEL.contains(&name.as_str())))
    }
}
