//! The calls of a thread that have been entered and not left, for formats in which a leave names its function.

use foldhash::HashMap;

use crate::model::NameId;

#[derive(Clone, Copy)]
pub(super) struct OpenCall {
    pub row: usize,
    pub name: NameId,
}

#[derive(Default)]
pub(super) struct OpenCalls {
    /// A call that was left out of turn leaves a hole. The last place is never one.
    stack: Vec<Option<OpenCall>>,
    depth: usize,
    /// The places of each function in the stack. Only a thread that has left a call out of turn keeps them.
    places: Option<HashMap<NameId, Vec<usize>>>,
}

impl OpenCalls {
    #[inline]
    pub fn depth(&self) -> usize {
        self.depth
    }

    #[inline]
    pub fn innermost(&self) -> Option<OpenCall> {
        self.stack.last().copied().flatten()
    }

    pub fn rows(&self) -> impl Iterator<Item = usize> {
        self.stack.iter().flatten().map(|call| call.row)
    }

    #[inline]
    pub fn enter(&mut self, call: OpenCall) {
        if let Some(places) = &mut self.places {
            places.entry(call.name).or_default().push(self.stack.len());
        }
        self.stack.push(Some(call));
        self.depth += 1;
    }

    #[inline]
    pub fn is_innermost(&self, name: NameId) -> bool {
        self.innermost().is_some_and(|call| call.name == name)
    }

    /// Takes out the innermost call of a function, however far out it is, and returns its row.
    #[inline]
    pub fn leave(&mut self, name: NameId) -> Option<usize> {
        let call = if self.places.is_none() && self.is_innermost(name) {
            self.stack.pop()??
        } else {
            self.take_out(name)?
        };
        self.depth -= 1;
        Some(call.row)
    }

    #[cold]
    fn take_out(&mut self, name: NameId) -> Option<OpenCall> {
        let places = self.places.get_or_insert_with(|| {
            let mut places = HashMap::<_, Vec<_>>::default();
            for (place, call) in self.stack.iter().flatten().enumerate() {
                places.entry(call.name).or_default().push(place);
            }
            places
        });
        let call = self.stack[places.get_mut(&name)?.pop()?].take();
        while self.stack.pop_if(|last| last.is_none()).is_some() {}
        call
    }
}
