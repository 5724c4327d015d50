//! A rank's parts in collectives. Its n-th on a communicator is everybody's n-th.

use super::{Call, Player};
use crate::model::{Act, Collective, Effect, Flow, MpiFunction, Operation, Pattern, Quirk, Volume};
use crate::read::dumpi::communicators::View;
use crate::read::dumpi::datatypes::{RECEIVED, SENT};
use crate::read::dumpi::layouts::{Handling, List, Number};
use crate::read::dumpi::records::Record;
use crate::read::dumpi::survey::WORLD;

/// `MPI_ROOT` is this in MPICH and below it in Open MPI. Both have `MPI_PROC_NULL` between it and 0.
const OWN_ROOT: i64 = -3;

/// Without a root, each member is both. A root is its own leaf too, except across two groups.
#[derive(Clone, Copy)]
struct Part {
    is_root: bool,
    is_leaf: bool,
}

impl Player<'_> {
    pub(super) fn join(&mut self, call: &Call, function: MpiFunction) -> Option<()> {
        let (record, objects) = (call.record, self.setting.objects);
        let made = matches!(record.layout.handling, Handling::Makes(_)).then_some(self.handles.next);
        let made = made.and_then(|slot| Some((slot, objects[slot].view()?)));
        let (slot, view) = match record.layout.effect {
            Effect::Initialize | Effect::Finalize => (WORLD, objects[WORLD].view()?),
            Effect::JoinMade => made?,
            _ => self.object(call)?,
        };
        let instance = self.turns[slot];
        self.turns[slot] = instance.wrapping_add(1);

        let pattern = function.pattern.unwrap_or(Pattern::Loose);
        let named = matches!(pattern, Pattern::OneToAll | Pattern::AllToOne).then_some(record[Number::Root]);
        let root = named.and_then(|root| self.setting.groups.world_rank(view.peers(), root));
        let is_root = root == Some(self.setting.trace.rank) || named.is_some_and(|root| root <= OWN_ROOT);
        let part = Part { is_root: is_root || named.is_none(), is_leaf: named.is_none_or(|root| root >= 0) };
        // Across two groups, the others of the root's group take no part.
        if !part.is_root && !part.is_leaf {
            return None;
        }
        self.played.collectives.push(Collective {
            start: call.enter,
            end: call.leave,
            container: call.container,
            finisher: call.container,
            instance,
            communicator: view.id,
            member: view.member,
            pattern,
            is_root,
            root,
            volume: self.volume(record, view, part),
            digests: Default::default(),
            reduces: false,
        });
        if let Some((_, window)) = made.filter(|_| function.quirk == Quirk::CollectiveOnWindow) {
            let unit = record[Number::Length].max(0) as u64;
            self.add(Operation { bytes: unit, ..call.operation(Act::Expose, window) });
        }
        Some(())
    }

    /// No record tells of `MPI_IN_PLACE`. So a member's own block is taken from the side that MPI never ignores.
    fn volume(&self, record: &Record, view: &View, Part { is_root, is_leaf }: Part) -> Option<Volume> {
        let Effect::Move(flow) = record.layout.effect else { return None };
        let one = |buffer, peer: u32| self.datatypes.block(record, buffer, peer as usize);
        let all = |buffer| self.datatypes.blocks(record, buffer, self.setting.groups[view.peers()].len());
        let only_if = |holds: bool, bytes: Option<u64>| if holds { bytes } else { Some(0) };
        let of_leaf = |own, roots| {
            if is_root && view.remote.is_none() {
                one(roots, view.member)
            } else {
                only_if(is_leaf, one(own, 0))
            }
        };
        let (sent, received) = match flow {
            Flow::Broadcast => (only_if(is_root, one(SENT, 0)), only_if(!is_root, one(SENT, 0))),
            Flow::Reduce => (only_if(is_leaf, one(SENT, 0)), only_if(is_root, one(SENT, 0))),
            Flow::Exscan => (one(SENT, 0), only_if(view.member > 0, one(SENT, 0))),
            Flow::Gather => (of_leaf(SENT, RECEIVED), only_if(is_root, all(RECEIVED))),
            Flow::Scatter => (only_if(is_root, all(SENT)), of_leaf(RECEIVED, SENT)),
            Flow::Alltoall if view.remote.is_none() && record.bytes(List::Counts).is_empty() => {
                (all(RECEIVED), all(RECEIVED))
            }
            Flow::Alltoall => (all(SENT), all(RECEIVED)),
            Flow::ReduceScatter => (all(RECEIVED), one(RECEIVED, view.member)),
            Flow::Neighbours { .. } => return None,
        };
        Some(Volume { sent: sent?, received: received? })
    }
}
