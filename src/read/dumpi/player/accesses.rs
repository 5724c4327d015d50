//! One-sided calls, and reads and writes of files.

use super::{Call, Player};
use crate::model::{Access, Act, MpiFunction, Operation, Operator, Quirk};
use crate::read::dumpi::communicators::View;
use crate::read::dumpi::layouts::Number;

const SHARED_LOCK: i64 = 1;

/// By DUMPI's codes, from 1.
const OPERATORS: [Operator; 13] = {
    use Operator::*;
    [Max, Min, Sum, Prod, Land, Band, Lor, Bor, Lxor, Bxor, Minloc, Maxloc, Replace]
};

impl Player<'_> {
    pub(super) fn access(&mut self, call: &Call, function: MpiFunction, access: Access) {
        let view = self.object(call).map(|(_, view)| view);
        if view.is_some() && function.quirk == Quirk::CollectiveOnFile {
            self.join(call, function);
        }
        let operation = view.and_then(|view| match access {
            Access::Put => self.move_data(call, Act::Put, view),
            Access::Get => self.move_data(call, Act::Get, view),
            Access::Accumulate => self.move_data(call, Act::Accumulate, view),
            Access::Read => Some(self.use_file(call, Act::Read, view)),
            Access::Write => Some(self.use_file(call, Act::Write, view)),
            _ => self.synchronize(call, access, view).and(None),
        });
        if function.is_immediate {
            self.hand_out(call, operation);
        } else {
            operation.into_iter().for_each(|operation| _ = self.add(operation));
        }
    }

    fn use_file(&mut self, call: &Call, act: Act, file: &View) -> Operation {
        let offset =
            call.record.layout.has(Number::Displacement).then_some(call.record[Number::Displacement]);
        Operation {
            bytes: self.bytes(call),
            displacement: offset.unwrap_or(0).max(0) as u64,
            ..call.operation(act, file)
        }
    }

    fn move_data(&mut self, call: &Call, act: Act, window: &View) -> Option<Operation> {
        let record = call.record;
        let operator = OPERATORS.get((record[Number::Operator] as usize).wrapping_sub(1));
        Some(Operation {
            peer: Some(self.peer(call, window, Number::To)?),
            bytes: self.bytes(call),
            displacement: record[Number::Displacement].try_into().unwrap_or(Operation::UNKNOWN_PLACE),
            has_gaps: self.datatypes.is_derived(record[Number::Type]),
            operator: operator.copied().filter(|_| act == Act::Accumulate),
            ..call.operation(act, window)
        })
    }

    fn synchronize(&mut self, call: &Call, access: Access, window: &View) -> Option<()> {
        match access {
            Access::Lock => {
                let target = self.peer(call, window, Number::To)?;
                let act = if call.record[Number::Operator] == SHARED_LOCK {
                    Act::SharedLock
                } else {
                    Act::ExclusiveLock
                };
                self.open_epoch(call.operation(act, window), target, Epoch::Lock(target));
            }
            Access::Unlock => {
                let target = self.peer(call, window, Number::To)?;
                self.close_epoch(call, window, Epoch::Lock(target), None);
            }
            Access::Post => self.open_to_group(call, Act::Post, window, Epoch::Exposure)?,
            Access::Start => self.open_to_group(call, Act::Start, window, Epoch::Access)?,
            Access::Wait => self.close_epoch(call, window, Epoch::Exposure, Some(Act::Wait)),
            Access::Complete => self.close_epoch(call, window, Epoch::Access, Some(Act::Complete)),
            _ => {}
        }
        Some(())
    }

    fn open_to_group(&mut self, call: &Call, act: Act, window: &View, epoch: Epoch) -> Option<()> {
        let (groups, objects) = (self.setting.groups, self.setting.objects);
        let group = self.handles.get(call.record[Number::Group]).and_then(|slot| objects[slot].group());
        let Some(group) = group.filter(|&group| groups[group].len() <= self.signals_left) else {
            self.note_unfollowed(call, "names a group of unknown members, or of too many");
            return None;
        };
        self.signals_left -= groups[group].len();
        groups[group].iter().for_each(|&peer| self.open_epoch(call.operation(act, window), peer, epoch));
        Some(())
    }

    fn open_epoch(&mut self, operation: Operation, peer: u32, epoch: Epoch) {
        let index = self.add(Operation { peer: Some(peer), end: f64::NAN, ..operation });
        self.epochs.entry((operation.communicator, epoch)).or_default().push(index);
    }

    /// `signal` is what the call does with each peer of the epoch.
    fn close_epoch(&mut self, call: &Call, window: &View, epoch: Epoch, signal: Option<Act>) {
        for index in self.epochs.remove(&(window.id, epoch)).unwrap_or_default() {
            let opening = &mut self.played.operations[index];
            (opening.end, opening.finisher) = (call.leave, call.container);
            let peer = opening.peer;
            signal
                .into_iter()
                .for_each(|act| _ = self.add(Operation { peer, ..call.operation(act, window) }));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Epoch {
    /// At this target.
    Lock(u32),
    Exposure,
    Access,
}
