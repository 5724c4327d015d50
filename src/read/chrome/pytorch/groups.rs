//! Finds the process group of each collective.
//!
//! NCCL's kernels name theirs. Gloo's slices do not, but each group has two threads of its own, which were made in the
//! order of the groups. Where not all groups were used, the times tell which were.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;

use super::notes::{Group, Source, listed_ranks};
use super::{Deed, Rank, order};
use crate::model::Communicator;

/// The members of a group.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Team {
    pub size: u32,
    /// In the group's order. Empty for the whole world.
    ranks: Arc<[u32]>,
}

impl Team {
    pub fn rank_of(&self, member: u32) -> Option<u32> {
        if self.ranks.is_empty() { Some(member) } else { self.ranks.get(member as usize).copied() }
    }

    pub fn member_of(&self, rank: u32) -> Option<u32> {
        if self.ranks.is_empty() {
            Some(rank)
        } else {
            Some(self.ranks.iter().position(|&own| own == rank)? as u32)
        }
    }
}

/// A group's use of one backend. A name is not unique: the groups of one split may share theirs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Key {
    pub source: Source,
    pub name: String,
    pub team: Team,
}

pub(super) struct Communicators {
    world: Team,
    keys: IndexSet<Key>,
}

impl Communicators {
    pub fn new(ranks: &[Rank]) -> Self {
        let size =
            ranks.iter().map(|rank| rank.world.size.unwrap_or(0).max(rank.number.saturating_add(1))).max();
        Self { world: Team { size: size.unwrap_or(0), ranks: [].into() }, keys: IndexSet::new() }
    }

    pub fn id(&mut self, key: Key) -> u32 {
        self.keys.insert_full(key).0 as u32
    }

    /// It stands for all that cannot be told.
    pub fn unknown(&mut self) -> u32 {
        self.id(self.of_world(Source::Launch, String::new()))
    }

    fn of_world(&self, source: Source, name: String) -> Key {
        Key { source, name, team: self.world.clone() }
    }

    /// If its members are not known, the rank stands alone in it, and so finds no partner.
    fn of_group(&self, rank: &Rank, source: Source, Group { name, size, ranks, .. }: &Group) -> Key {
        let size = size.unwrap_or(if ranks.is_empty() { self.world.size } else { ranks.len() as u32 });
        let team = if size == self.world.size && (ranks.is_empty() || ranks.iter().copied().eq(0..size)) {
            self.world.clone()
        } else if ranks.len() == size as usize && ranks.contains(&rank.number) {
            Team { size, ranks: ranks[..].into() }
        } else {
            Team { size: size.max(2), ranks: [rank.number].into() }
        };
        Key { source, name: name.clone(), team }
    }

    /// A rank's groups of a backend. Older profilers list none; then there is that of all ranks.
    pub fn of_rank(&self, rank: &Rank, source: Source) -> Vec<Key> {
        let has_backend =
            |group: &&Group| if source == Source::Gloo { group.has_gloo } else { group.has_nccl };
        let keys =
            rank.world.groups.iter().filter(has_backend).map(|group| self.of_group(rank, source, group));
        let keys = Vec::from_iter(keys);
        if keys.is_empty() { vec![self.of_world(source, String::new())] } else { keys }
    }

    /// The group that a deed names.
    pub fn named(&self, rank: &Rank, Deed { note, .. }: &Deed) -> Option<Key> {
        let name = note.group.as_ref()?;
        let listed = rank.world.groups.iter().find(|group| group.name == *name).cloned();
        let group = listed.unwrap_or_else(|| Group {
            name: name.clone(),
            has_gloo: false,
            has_nccl: true,
            size: note.group_size,
            ranks: note
                .members
                .as_ref()
                .and_then(|text| listed_ranks(text, note.group_size))
                .unwrap_or_default(),
        });
        Some(self.of_group(rank, note.source, &group))
    }

    pub fn into_table(self) -> BTreeMap<u32, Communicator> {
        (0..)
            .zip(self.keys.iter().map(|key| Communicator { size: key.team.size, ..Communicator::default() }))
            .collect()
    }
}

/// The collectives of one group.
pub(super) struct Party<'a> {
    pub communicator: u32,
    pub team: Team,
    /// The members whose files have any, each with its place in the group.
    pub members: Vec<(u32, Vec<&'a Deed>)>,
}

/// By group and rank.
type Seats<'a> = BTreeMap<Key, BTreeMap<u32, Vec<&'a Deed>>>;

/// Also gives the collectives whose group cannot be told.
pub(super) fn parties<'a>(
    ranks: &'a [Rank],
    communicators: &mut Communicators,
) -> (Vec<Party<'a>>, Vec<&'a Deed>) {
    let (mut seats, mut unmatched) = (Seats::new(), Vec::new());
    for source in [Source::Gloo, Source::Nccl] {
        let mut guesses = Vec::new();
        for rank in ranks {
            let own =
                rank.deeds.iter().filter(|deed| deed.note.source == source && !deed.note.kind.is_message());
            let (mut named, mut nameless) = (HashMap::default(), Vec::new());
            for deed in own {
                match &deed.note.group {
                    _ if deed.note.kind.pattern().is_none() => unmatched.push(deed),
                    None => nameless.push(deed),
                    Some(name) => named.entry(name).or_insert_with(Vec::new).push(deed),
                }
            }
            for deeds in named.into_values() {
                if let Some(key) = communicators.named(rank, deeds[0]) {
                    seats.entry(key).or_default().insert(rank.number, deeds);
                }
            }
            guesses.push(Guess::new(rank, source, nameless, communicators));
        }
        seat_nameless(&mut guesses, &mut seats);
        unmatched.extend(guesses.into_iter().flat_map(|guess| guess.crews).flatten());
    }
    let party = |(key, members): (Key, BTreeMap<u32, Vec<&'a Deed>>)| {
        let team = key.team.clone();
        let members = members.into_iter().map(|(rank, deeds)| (team.member_of(rank).unwrap_or(rank), deeds));
        Party { members: members.collect(), team, communicator: communicators.id(key) }
    };
    (seats.into_iter().map(party).collect(), unmatched)
}

/// One rank's collectives that name no group, and the groups that they may be of. Both are in the order of making.
struct Guess<'a> {
    rank: u32,
    /// Those of the threads, or the stream, of one group. Empty once that is found.
    crews: Vec<Vec<&'a Deed>>,
    groups: Vec<Key>,
    /// Each listed group has a crew, so the order tells which.
    is_forced: bool,
}

impl<'a> Guess<'a> {
    fn new(rank: &Rank, source: Source, deeds: Vec<&'a Deed>, communicators: &Communicators) -> Self {
        let (mut groups, are_listed) = (communicators.of_rank(rank, source), !rank.world.groups.is_empty());
        let threads = deeds.iter().copied().into_group_map_by(|deed| deed.thread);
        let threads = Vec::from_iter(threads.into_iter().sorted_by_key(|own| own.0).map(|own| own.1));
        let crews = match source {
            Source::Gloo => in_pairs(threads),
            _ if are_listed && groups.len() == 1 && !deeds.is_empty() => vec![deeds],
            _ => threads,
        };
        let is_forced = crews.len() == groups.len() && (groups.len() == 1 || source == Source::Gloo);
        let unlisted =
            (groups.len()..crews.len()).map(|number| communicators.of_world(source, format!(" {number}")));
        groups.extend(unlisted);
        Self { rank: rank.number, crews, groups, is_forced }
    }

    /// The crews that are left, and that the order allows for a group.
    fn candidates(&self, group: usize, source: Source) -> impl Iterator<Item = usize> {
        let unused = self.groups.len() - self.crews.len();
        let is_in_order =
            move |crew: usize| (crew..=crew + unused).contains(&group) || source == Source::Nccl;
        (0..self.crews.len()).filter(move |&crew| !self.crews[crew].is_empty() && is_in_order(crew))
    }
}

/// Joins the threads whose numbers are nearest. One stays alone if its group ran a single collective.
fn in_pairs(mut threads: Vec<Vec<&Deed>>) -> Vec<Vec<&Deed>> {
    let number = |thread: usize| threads[thread][0].thread.unwrap_or(0);
    let seconds = (1..threads.len()).sorted_by_key(|&second| number(second) - number(second - 1));
    let mut is_paired = vec![false; threads.len()];
    for second in seconds {
        if !is_paired[second - 1] && !is_paired[second] {
            is_paired[second - 1..=second].fill(true);
            let deeds = std::mem::take(&mut threads[second]);
            threads[second - 1].extend(deeds);
        }
    }
    threads.retain(|deeds| !deeds.is_empty());
    threads
}

/// The largest groups choose first, since their collectives would also fit each group within them.
fn seat_nameless<'a>(guesses: &mut [Guess<'a>], seats: &mut Seats<'a>) {
    // For each group, its ranks' guesses and its place in them.
    let mut members = BTreeMap::<Key, Vec<(usize, usize)>>::new();
    for (index, guess) in guesses.iter().enumerate().filter(|(_, guess)| !guess.crews.is_empty()) {
        for (place, key) in guess.groups.iter().enumerate() {
            members.entry(key.clone()).or_default().push((index, place));
        }
    }
    // Ranks that keep pace may fit a group that they never used. Their true partners then have fewer groups to choose from.
    let options = Vec::from_iter(
        members.iter().map(|(key, own)| crews_of(guesses, own, key.source).unwrap_or_default()),
    );
    let choices = options.iter().flatten().counts();
    let urgency = |(key, crews): &(&Key, &Vec<_>)| {
        (Reverse(key.team.size), crews.iter().map(|crew| choices[crew]).min())
    };
    for (key, _) in members.keys().zip(&options).sorted_by_key(urgency) {
        let members = &members[key];
        let Some(crews) = crews_of(guesses, members, key.source) else { continue };
        for (index, crew) in crews {
            let seat = seats.entry(key.clone()).or_default().entry(guesses[index].rank);
            seat.or_default().append(&mut guesses[index].crews[crew]);
        }
    }
}

/// For each member of a group, a crew that ran its collectives together with the others'. Where the order
/// leaves a member no choice, it is left out if its crew did not.
fn crews_of(guesses: &[Guess], members: &[(usize, usize)], source: Source) -> Option<Vec<(usize, usize)>> {
    let &(first, place) = members.iter().min_by_key(|(index, _)| !guesses[*index].is_forced)?;
    let leader = &guesses[first];
    leader.candidates(place, source).find_map(|leading| {
        let mut crews = Vec::new();
        for &(index, place) in members {
            let own = &guesses[index];
            let fits =
                |&crew: &usize| order::ran_together(&leader.crews[leading], &own.crews[crew], own.is_forced);
            match if index == first { Some(leading) } else { own.candidates(place, source).find(fits) } {
                Some(crew) => crews.push((index, crew)),
                None if own.is_forced => {}
                None => return None,
            }
        }
        // A rank that waits long overlaps with many. The one that comes last is the better witness.
        let crew = |&(index, crew): &(usize, usize)| &guesses[index].crews[crew];
        let time = |deeds: &[&Deed]| deeds.iter().map(|deed| deed.end - deed.start).sum::<f64>();
        let last = crews.iter().map(crew).min_by(|a, b| time(a).total_cmp(&time(b)))?;
        let agree = || crews.len() > 1 && crews.iter().all(|own| order::ran_together(last, crew(own), false));
        (leader.is_forced || agree()).then_some(crews)
    })
}
