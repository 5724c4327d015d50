//! What an event id stands for: an action, and the place of each of its fields.

use std::ops::Range;

use crate::model::{Kind, NameId, Side};

/// A change to one track of states, events or variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Op {
    Push,
    Set,
    Pop,
    Reset,
    Mark,
    Assign,
    Add,
    Subtract,
}

impl Op {
    pub fn kind(self) -> Kind {
        match self {
            Self::Push | Self::Set | Self::Pop | Self::Reset => Kind::State,
            Self::Mark => Kind::Event,
            Self::Assign | Self::Add | Self::Subtract => Kind::Variable,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    DefineType(Kind),
    DefineValue,
    Create,
    Destroy,
    Change(Op),
    Link(Side),
    Include,
}

/// The fields that the format gives a meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Time,
    Name,
    Alias,
    Type,
    Container,
    StartContainerType,
    EndContainerType,
    StartContainer,
    EndContainer,
    Value,
    Key,
    Color,
    Filename,
}

impl Role {
    pub const ALL: [(Self, &str); 13] = [
        (Self::Time, "Time"),
        (Self::Name, "Name"),
        (Self::Alias, "Alias"),
        (Self::Type, "Type"),
        (Self::Container, "Container"),
        (Self::StartContainerType, "StartContainerType"),
        (Self::EndContainerType, "EndContainerType"),
        (Self::StartContainer, "StartContainer"),
        (Self::EndContainer, "EndContainer"),
        (Self::Value, "Value"),
        (Self::Key, "Key"),
        (Self::Color, "Color"),
        (Self::Filename, "Filename"),
    ];

    pub fn old_names(self) -> &'static [&'static str] {
        match self {
            Self::Type => &["ContainerType", "EntityType"],
            Self::StartContainerType => &["SourceContainerType"],
            Self::EndContainerType => &["DestContainerType"],
            Self::StartContainer => &["SourceContainer"],
            Self::EndContainer => &["DestContainer"],
            _ => &[],
        }
    }
}

impl Action {
    pub const ALL: [(Self, &str); 19] = [
        (Self::DefineType(Kind::Container), "PajeDefineContainerType"),
        (Self::DefineType(Kind::State), "PajeDefineStateType"),
        (Self::DefineType(Kind::Event), "PajeDefineEventType"),
        (Self::DefineType(Kind::Variable), "PajeDefineVariableType"),
        (Self::DefineType(Kind::Link), "PajeDefineLinkType"),
        (Self::DefineValue, "PajeDefineEntityValue"),
        (Self::Create, "PajeCreateContainer"),
        (Self::Destroy, "PajeDestroyContainer"),
        (Self::Change(Op::Push), "PajePushState"),
        (Self::Change(Op::Set), "PajeSetState"),
        (Self::Change(Op::Pop), "PajePopState"),
        (Self::Change(Op::Reset), "PajeResetState"),
        (Self::Change(Op::Mark), "PajeNewEvent"),
        (Self::Change(Op::Assign), "PajeSetVariable"),
        (Self::Change(Op::Add), "PajeAddVariable"),
        (Self::Change(Op::Subtract), "PajeSubVariable"),
        (Self::Link(Side::Start), "PajeStartLink"),
        (Self::Link(Side::End), "PajeEndLink"),
        (Self::Include, "PajeTraceFile"),
    ];

    pub fn required(self) -> &'static [Role] {
        use Role::*;
        match self {
            Self::DefineType(Kind::Link) => &[Name, Type, StartContainerType, EndContainerType],
            Self::DefineType(_) | Self::DefineValue => &[Name, Type],
            Self::Create => &[Time, Name, Type, Container],
            Self::Destroy => &[Time, Name, Type],
            Self::Change(Op::Pop | Op::Reset) => &[Time, Type, Container],
            Self::Change(_) => &[Time, Type, Container, Value],
            Self::Link(Side::Start) => &[Time, Type, Container, Value, StartContainer, Key],
            Self::Link(Side::End) => &[Time, Type, Container, Value, EndContainer, Key],
            Self::Include => &[Type, Container, Filename],
        }
    }

    /// Whether it changes what names mean, so that it must be applied in the order of the file.
    pub fn is_definition(self) -> bool {
        !matches!(self, Self::Change(_) | Self::Link(_))
    }

    /// Whether its Value field holds a name, as opposed to a number or nothing.
    pub fn has_named_value(self) -> bool {
        matches!(self, Self::Change(Op::Push | Op::Set | Op::Mark) | Self::Link(_))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub action: Action,
    /// The offset of its definition.
    pub defined_at: u64,
    /// How many fields a line has, counting the event id as field 0.
    pub length: usize,
    pub places: [Option<usize>; Role::ALL.len()],
    pub user_fields: Vec<(NameId, usize)>,
    /// The field that holds a message's size.
    pub size_field: Option<usize>,
}

impl Layout {
    #[inline]
    pub fn place(&self, role: Role) -> Option<usize> {
        self.places[role as usize]
    }

    /// The fewest fields with which a line has a meaning.
    pub fn shortest(&self) -> usize {
        self.action.required().iter().filter_map(|&role| self.place(role)).max().map_or(1, |last| last + 1)
    }

    /// How many fields name the track, the value and the peer, if the line starts with the time
    /// and goes on with all of these. Only then can what they resolve to be remembered.
    pub fn leading_names(&self) -> Option<usize> {
        let is_name = |role: &&Role| match role {
            Role::Time | Role::Key => false,
            Role::Value => self.action.has_named_value(),
            _ => true,
        };
        let names = self.action.required().iter().filter(is_name);
        let count = names.clone().count();
        let in_front = names.filter_map(|&role| self.place(role)).all(|place| place < 2 + count);
        (!self.action.is_definition() && self.place(Role::Time) == Some(1) && in_front).then_some(count)
    }
}

/// The fields of one line, under its layout.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub layout: &'a Layout,
    pub text: &'a [u8],
    pub fields: &'a [Range<usize>],
    /// The place of the line in the input.
    pub offset: u64,
}

impl<'a> Record<'a> {
    /// Where a field is in the text; empty if the line or the layout lacks it.
    #[inline]
    pub fn range(&self, role: Role) -> Range<usize> {
        self.layout.place(role).and_then(|place| self.fields.get(place)).cloned().unwrap_or_default()
    }

    #[inline]
    pub fn get(&self, role: Role) -> &'a [u8] {
        &self.text[self.range(role)]
    }

    pub fn field(&self, place: usize) -> &'a [u8] {
        self.fields.get(place).map_or(&[], |range| &self.text[range.clone()])
    }

    /// What later lines call the thing that this line defines.
    pub fn identifier(&self) -> &'a [u8] {
        let alias = self.get(Role::Alias);
        if alias.is_empty() { self.get(Role::Name) } else { alias }
    }

    pub fn user_fields(self) -> impl Iterator<Item = (NameId, &'a [u8])> {
        self.layout.user_fields.iter().map(move |&(name, place)| (name, self.field(place)))
    }
}
