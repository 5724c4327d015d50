//! The `%EventDef` blocks, which may stand anywhere in a trace.

use foldhash::HashMap;

use super::layout::{Action, Layout, Role};
use super::problems::{NONSTANDARD_HEADER, Notes, OLD_FIELD_NAMES, REDEFINED, UNUSABLE_DEFINITION, quoted};
use crate::model::Names;

/// Field names that pj_dump knows, and so never prints, but that mean nothing to a simulation.
const RESERVED_FIELDS: [&[u8]; 2] = [b"Line", b"File"];
const SIZE_FIELDS: [&[u8]; 3] = [b"Size", b"MsgSize", b"Volume"];
const HINT_BITS: u32 = 12;

/// A guess at the layout of an event id, good only where the memo confirms it.
#[derive(Clone, Copy, Default)]
pub(super) struct Hint {
    pub layout: u16,
    /// [`Layout::leading_names`] if other fields follow the names, or else 0.
    pub names_before_tail: u8,
}

/// A definition that has not ended yet.
struct Draft {
    name: Vec<u8>,
    id: Vec<u8>,
    fields: Vec<Vec<u8>>,
    line: u64,
    offset: u64,
}

pub(super) struct Header {
    pub layouts: Vec<Layout>,
    by_id: HashMap<Vec<u8>, u32>,
    hints: Box<[Hint; 1 << HINT_BITS]>,
    draft: Option<Draft>,
    expects_old_names: bool,
    /// A field with a standard name is no user-defined field, even where it has no use.
    hides_reserved_fields: bool,
}

#[inline(always)]
fn slot(id: u32) -> usize {
    (id.wrapping_mul(0x9E37_79B1) >> (32 - HINT_BITS)) as usize
}

fn pack(id: &[u8]) -> u32 {
    id.iter().rev().fold(0, |packed, &byte| packed << 8 | u32::from(byte))
}

impl Header {
    pub fn new(expects_old_names: bool, hides_reserved_fields: bool) -> Self {
        let hints = Box::new([Hint::default(); _]);
        let by_id = HashMap::default();
        Self { layouts: Vec::new(), by_id, hints, draft: None, expects_old_names, hides_reserved_fields }
    }

    pub fn find(&self, id: &[u8]) -> Option<&Layout> {
        self.by_id.get(id).map(|&index| &self.layouts[index as usize])
    }

    pub fn is_definition(&self, id: &[u8]) -> bool {
        self.find(id).is_some_and(|layout| layout.action.is_definition())
    }

    /// `id` holds the bytes of an event id, the first one lowest.
    #[inline(always)]
    pub fn hint(&self, id: u32) -> Hint {
        self.hints[slot(id)]
    }

    /// Takes the words that follow the `%` of a line.
    pub fn read_line(&mut self, words: &[&[u8]], offset: u64, names: &mut Names, notes: &mut Notes) {
        let mut is = |keyword: &str| {
            let found = words.first().filter(|word| word.eq_ignore_ascii_case(keyword.as_bytes()));
            if let Some(word) = found.filter(|word| **word != keyword.as_bytes()) {
                notes.note(NONSTANDARD_HEADER, || format!("{} stands for {keyword}", quoted(word)));
            }
            found.is_some()
        };
        let (begins, ends) = (is("EventDef"), is("EndEventDef"));
        match (words, &mut self.draft) {
            ([_, name, id, ..], draft) if begins => {
                if draft.is_some() {
                    notes.note(NONSTANDARD_HEADER, || "%EndEventDef is missing".into());
                    self.end_definition(names, notes);
                }
                let (name, id) = (name.to_vec(), id.to_vec());
                self.draft = Some(Draft { name, id, fields: Vec::new(), line: notes.line, offset });
            }
            (_, Some(_)) if ends => self.end_definition(names, notes),
            ([field, rest @ ..], Some(draft)) if !begins => {
                if rest.is_empty() {
                    notes.note(NONSTANDARD_HEADER, || format!("the field {} has no type", quoted(field)));
                }
                draft.fields.push(field.to_vec());
            }
            _ => notes.note(UNUSABLE_DEFINITION, || "expected %EventDef, an event's name and its id".into()),
        }
    }

    /// Ends the open definition, if any. A line of data does that as well as `%EndEventDef`.
    pub fn end_definition(&mut self, names: &mut Names, notes: &mut Notes) {
        let Some(draft) = self.draft.take() else { return };
        let notes = &mut Notes { problems: notes.problems, line: draft.line };
        if self.by_id.contains_key(&draft.id) {
            return notes.note(REDEFINED, || format!("the event id {} is defined twice", quoted(&draft.id)));
        }
        match self.layout_of(&draft, names, notes) {
            Ok(layout) => self.add(draft.id, layout),
            Err(cause) => notes.note(UNUSABLE_DEFINITION, || cause),
        }
    }

    fn add(&mut self, id: Vec<u8>, layout: Layout) {
        let index = self.layouts.len() as u32;
        if let (Some(names), Ok(short_index), ..=3) = (layout.leading_names(), index.try_into(), id.len()) {
            let names_before_tail = if layout.length > 2 + names { names as u8 } else { 0 };
            self.hints[slot(pack(&id))] = Hint { layout: short_index, names_before_tail };
        }
        self.by_id.insert(id, index);
        self.layouts.push(layout);
    }

    fn layout_of(&self, draft: &Draft, names: &mut Names, notes: &mut Notes) -> Result<Layout, String> {
        let known = Action::ALL.iter().find(|(_, name)| draft.name.eq_ignore_ascii_case(name.as_bytes()));
        let &(action, event) = known.ok_or_else(|| format!("{} is no Paje event", quoted(&draft.name)))?;
        if draft.name != event.as_bytes() {
            notes.note(NONSTANDARD_HEADER, || format!("{} stands for {event}", quoted(&draft.name)));
        }
        let place_of = |wanted: &dyn Fn(&[u8]) -> bool| draft.fields.iter().position(|field| wanted(field));
        let mut places = [None; Role::ALL.len()];
        for (role, name) in Role::ALL {
            let required = action.required().contains(&role);
            let mut place = place_of(&|field| field == name.as_bytes());
            if draft.fields.iter().filter(|field| *field == name.as_bytes()).count() > 1 {
                notes.note(REDEFINED, || format!("{event} has the field {name} twice"));
            }
            if place.is_none() && required {
                place = place_of(&|field| role.old_names().iter().any(|old| field == old.as_bytes()));
                if let Some(place) = place.filter(|_| !self.expects_old_names) {
                    let old = quoted(&draft.fields[place]);
                    notes.note(OLD_FIELD_NAMES, || format!("{event} has the field {old} for {name}"));
                }
            }
            if place.is_none() && (required || role == Role::Alias && action.is_definition()) {
                let stand_in = (action, role) == (Action::Destroy, Role::Name);
                place = place_of(&|field| {
                    field.eq_ignore_ascii_case(name.as_bytes()) || stand_in && field == b"Container"
                });
                if let Some(place) = place {
                    let other = quoted(&draft.fields[place]);
                    notes.note(NONSTANDARD_HEADER, || format!("{event} has the field {other} for {name}"));
                }
            }
            if place.is_none() && required {
                return Err(format!("{event} lacks the field {name}"));
            }
            places[role as usize] = place.map(|place| place + 1);
        }

        let is_user_field = |(field, place): &(&Vec<u8>, usize)| {
            let role = Role::ALL.iter().find(|(role, _)| places[*role as usize] == Some(*place));
            let hidden = role.is_some() || RESERVED_FIELDS.contains(&field.as_slice());
            let used = role.is_some_and(|(role, _)| *role == Role::Alias || action.required().contains(role));
            !(used || hidden && self.hides_reserved_fields)
        };
        let user_fields = draft.fields.iter().zip(1..).filter(is_user_field);
        Ok(Layout {
            action,
            defined_at: draft.offset,
            length: draft.fields.len() + 1,
            places,
            user_fields: user_fields.map(|(field, place)| (names.intern(field), place)).collect(),
            size_field: place_of(&|field| SIZE_FIELDS.contains(&field)).map(|place| place + 1),
        })
    }
}
