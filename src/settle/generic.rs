//! Lets states that differ only in a step's number or an object's address lie on one call path.

use foldhash::HashMap;
use rayon::prelude::*;

use crate::model::{Run, pytorch};

pub(super) fn name_states(Run { catalog, tables, .. }: &mut Run) {
    let names = &mut catalog.names;
    let texts = Vec::from_iter(names.ids().filter_map(|id| Some((id, pytorch::generic(&names[id])?))));
    let generic = HashMap::from_iter(texts.into_iter().map(|(id, text)| (id, names.intern(&text))));
    if generic.is_empty() {
        return;
    }
    tables.states.par_iter_mut().for_each(|states| {
        states.generic = states.value.iter().map(|name| *generic.get(name).unwrap_or(name)).collect();
    });
}
