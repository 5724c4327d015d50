//! What PyTorch's profiler says of one slice that has to do with communication, and of a file's process groups.

use serde_json::Value;

use crate::model::{Pattern, pytorch};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    AllReduce,
    AllGather,
    ReduceScatter,
    AllToAll,
    Barrier,
    Broadcast,
    Scatter,
    Reduce,
    Gather,
    Send,
    Receive,
    Unknown,
}

impl Kind {
    /// Operators, Gloo, NCCL and the profiler each spell these in their own way.
    fn named(name: &str) -> Self {
        // A word comes before those that it contains.
        const WORDS: [(&str, Kind); 12] = [
            ("sendrecv", Kind::Unknown),
            ("allreduce", Kind::AllReduce),
            ("allgather", Kind::AllGather),
            ("reducescatter", Kind::ReduceScatter),
            ("alltoall", Kind::AllToAll),
            ("barrier", Kind::Barrier),
            ("broadcast", Kind::Broadcast),
            ("scatter", Kind::Scatter),
            ("reduce", Kind::Reduce),
            ("gather", Kind::Gather),
            ("send", Kind::Send),
            ("recv", Kind::Receive),
        ];
        let word = name.split('(').next().unwrap_or(name).replace('_', "").to_ascii_lowercase();
        WORDS.into_iter().find(|(known, _)| word.contains(known)).map_or(Self::Unknown, |(_, kind)| kind)
    }

    pub fn pattern(self) -> Option<Pattern> {
        match self {
            Self::AllReduce | Self::AllGather | Self::ReduceScatter | Self::AllToAll => {
                Some(Pattern::AllToAll)
            }
            Self::Barrier => Some(Pattern::Barrier),
            Self::Broadcast | Self::Scatter => Some(Pattern::OneToAll),
            Self::Reduce | Self::Gather => Some(Pattern::AllToOne),
            Self::Send | Self::Receive | Self::Unknown => None,
        }
    }

    pub fn is_message(self) -> bool {
        matches!(self, Self::Send | Self::Receive)
    }

    /// Where its operator has the root or the peer among its inputs.
    fn place_of_rank(self) -> Option<usize> {
        match self {
            Self::Broadcast | Self::Send | Self::Receive => Some(2),
            Self::Reduce | Self::Gather | Self::Scatter => Some(3),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Source {
    /// An operator of the program, which only starts the communication.
    Launch,
    Gloo,
    Nccl,
}

/// A rank, as a slice names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Named {
    Nobody,
    Anyone,
    /// An operator has one, but the profiler did not record its inputs.
    Somebody,
    OfGroup(u32),
    OfWorld(u32),
}

#[derive(Clone, Debug)]
pub(in crate::read::chrome) struct Note {
    pub(super) source: Source,
    pub(super) kind: Kind,
    /// The name of its process group.
    pub(super) group: Option<String>,
    pub(super) group_size: Option<u32>,
    /// Those of the group, as text.
    pub(super) members: Option<String>,
    /// Its root or its peer.
    pub(super) rank: Named,
    pub(super) tag: i32,
    pub(super) bytes: Option<u64>,
}

impl Note {
    /// None for a slice that has nothing to do with communication.
    pub fn of(name: &str, arguments: &str) -> Option<Self> {
        let source = match name.as_bytes() {
            name if pytorch::is_launch(name) => Source::Launch,
            name if pytorch::is_nccl_kernel(name) => Source::Nccl,
            name if pytorch::is_offloaded(name) => Source::Gloo,
            _ => return None,
        };
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
        let kind = Kind::named(arguments["Collective name"].as_str().unwrap_or(name));
        let input = |place: usize| number::<u32>(&arguments["Concrete Inputs"][place]);
        let peer = number(&arguments[if kind == Kind::Send { "Dst Rank" } else { "Src Rank" }]);
        let is_from_anyone = name.contains("any_source") || name.contains("AnySource");
        let rank = match source {
            _ if is_from_anyone => Some(Named::Anyone),
            Source::Launch => {
                kind.place_of_rank().map(|place| input(place).map_or(Named::Somebody, Named::OfGroup))
            }
            _ => peer.map(Named::OfWorld),
        };
        let has_tag = source == Source::Launch && kind.is_message();
        Some(Self {
            source,
            kind,
            group: group_name(&arguments["Process Group Name"]),
            group_size: number(&arguments["Group size"]),
            members: arguments["Process Group Ranks"].as_str().map(String::from),
            rank: rank.unwrap_or(Named::Nobody),
            tag: input(if is_from_anyone { 2 } else { 3 }).filter(|_| has_tag).map_or(0, |tag| tag as i32),
            bytes: bytes(&arguments),
        })
    }
}

/// The profiler writes some numbers as text, and data frames write whole ones with a point.
pub(in crate::read::chrome) fn integer(value: &Value) -> Option<i64> {
    match value {
        Value::Number(number) => {
            number.as_i64().or(number.as_f64().filter(|own| own.fract() == 0.0).map(|own| own as i64))
        }
        Value::String(text) => text.parse().ok(),
        _ => None,
    }
}

fn number<N: TryFrom<i64>>(value: &Value) -> Option<N> {
    integer(value)?.try_into().ok()
}

fn group_name(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| number::<u64>(value).map(|number| number.to_string()))
}

/// Of its input.
fn bytes(arguments: &Value) -> Option<u64> {
    let of_shape = || {
        let mut extents = arguments["Input Dims"][0].as_array()?.iter();
        extents.try_fold(1_u64, |count, extent| count.checked_mul(number(extent)?))
    };
    let count = number::<u64>(&arguments["In msg nelems"]).or_else(of_shape)?;
    count.checked_mul(size_of_type(arguments["dtype"].as_str().or(arguments["Input type"][0].as_str())?)?)
}

/// By PyTorch's name for it, or that of C++.
fn size_of_type(name: &str) -> Option<u64> {
    Some(match &*name.trim_start_matches("c10::").to_ascii_lowercase() {
        "bool" | "byte" | "char" | "signed char" | "unsigned char" => 1,
        "half" | "bfloat16" | "short" | "short int" => 2,
        "float" | "int" => 4,
        "double" | "long" | "long int" | "complexfloat" | "complex<float>" => 8,
        "complexdouble" | "complex<double>" => 16,
        other => other.starts_with("float8").then_some(1)?,
    })
}

/// A file's `distributedInfo`.
#[derive(Clone, Debug, Default)]
pub(in crate::read::chrome) struct World {
    pub(super) size: Option<u32>,
    /// Those of its rank, in the order in which they were made.
    pub(super) groups: Vec<Group>,
}

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub name: String,
    pub has_gloo: bool,
    pub has_nccl: bool,
    pub size: Option<u32>,
    /// In the group's order. Empty if they are not told, as those of the whole world need not be.
    pub ranks: Vec<u32>,
}

/// Of a list as text. A long one is cut to `[0, 2, 4, ..., 126]`, and is known only if its steps are equal.
pub(super) fn listed_ranks(text: &str, size: Option<u32>) -> Option<Vec<u32>> {
    const MOST: u32 = 1 << 20;
    let Some((head, last)) = text.split_once(", ..., ") else { return serde_json::from_str(text).ok() };
    let (head, last): (Vec<u32>, u32) =
        (serde_json::from_str(&format!("{head}]")).ok()?, last.trim_end_matches(']').parse().ok()?);
    let step = head.get(1)?.checked_sub(head[0]).filter(|&step| step > 0)?;
    let size = size.filter(|&size| size <= MOST)?;
    let ranks = Vec::from_iter((head[0]..=last).step_by(step as usize).take(size as usize));
    (ranks.starts_with(&head) && ranks.last() == Some(&last)).then_some(ranks)
}

impl World {
    pub fn of(info: &str) -> Self {
        let info: Value = serde_json::from_str(info).unwrap_or_default();
        let group = |group: &Value| {
            let backends = group["backend_config"].as_str().or(info["backend"].as_str()).unwrap_or_default();
            let size = number(&group["pg_size"]);
            let ranks = match &group["ranks"] {
                Value::String(text) => listed_ranks(text, size),
                Value::Array(ranks) => ranks.iter().map(number::<u32>).collect(),
                _ => None,
            };
            Some(Group {
                size,
                name: group_name(&group["pg_name"])?,
                has_gloo: backends.contains("gloo"),
                has_nccl: backends.contains("nccl"),
                ranks: ranks.unwrap_or_default(),
            })
        };
        let groups = info["pg_config"].as_array().into_iter().flatten().filter_map(group);
        Self { size: number(&info["world_size"]), groups: groups.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_may_be_text_or_have_a_point() {
        for two in ["2", "2.0", r#""2""#] {
            let arguments = format!(r#"{{"Input Dims": [[{two}, 3]], "Input type": ["float"]}}"#);
            assert_eq!(Note::of("gloo:all_reduce", &arguments).unwrap().bytes, Some(24), "{two}");
            let group = format!(r#"{{"pg_name": "1", "pg_size": {two}, "ranks": [0, {two}]}}"#);
            let groups = World::of(&format!(r#"{{"pg_config": [{group}]}}"#)).groups;
            assert_eq!(groups[0].size, Some(2), "{two}");
            assert_eq!(groups[0].ranks, [0, 2], "{two}");
        }
    }

    #[test]
    fn a_fraction_is_no_size() {
        let arguments = r#"{"Input Dims": [[2.5, 3]], "Input type": ["float"]}"#;
        assert_eq!(Note::of("gloo:all_reduce", arguments).unwrap().bytes, None);
    }
}
