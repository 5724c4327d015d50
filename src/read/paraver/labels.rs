//! The `.pcf` file: the names of states, of the types of events, and of their values.

use foldhash::HashMap;

#[derive(Default)]
pub(super) struct Labels {
    pub states: HashMap<u64, String>,
    pub types: HashMap<u64, String>,
    /// Several types may share a list of values.
    lists: Vec<HashMap<u64, String>>,
    list_of_type: HashMap<u64, usize>,
}

#[derive(PartialEq)]
enum Section {
    States,
    Types,
    Values,
    Other,
}

fn numbered(line: &str) -> Option<(u64, &str)> {
    let (number, rest) = line.split_once(char::is_whitespace)?;
    Some((number.parse().ok()?, rest.trim()))
}

impl Labels {
    pub fn parse(text: &str) -> Self {
        let (mut labels, mut section) = (Self::default(), Section::Other);
        for line in
            text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            match (numbered(line), &section) {
                (Some((state, name)), Section::States) => _ = labels.states.insert(state, name.into()),
                // The first number of a type is its colour.
                (Some((_, rest)), Section::Types) => {
                    if let Some((number, name)) = numbered(rest) {
                        labels.types.insert(number, name.into());
                        labels.list_of_type.insert(number, labels.lists.len() - 1);
                    }
                }
                (Some((value, name)), Section::Values) => {
                    _ = labels.lists.last_mut().map(|list| list.insert(value, name.into()))
                }
                _ if !line.starts_with(|letter: char| letter.is_ascii_alphabetic()) => {}
                _ => {
                    section = match line.to_ascii_uppercase().as_str() {
                        "STATES" => Section::States,
                        "EVENT_TYPE" => Section::Types,
                        "VALUES" => Section::Values,
                        _ => Section::Other,
                    };
                    labels.lists.extend((section == Section::Types).then(HashMap::default));
                }
            }
        }
        labels
    }

    pub fn value(&self, kind: u64, value: u64) -> Option<&str> {
        self.lists[*self.list_of_type.get(&kind)?].get(&value).map(String::as_str)
    }
}

/// Extrae shortens a long label, and gives the whole after it in brackets.
pub(super) fn unshortened(label: &str) -> &str {
    let whole = label
        .split_once(" [")
        .filter(|(short, _)| short.contains(".."))
        .and_then(|(_, rest)| rest.strip_suffix(']'));
    whole.unwrap_or(label)
}

/// From a label such as `150 (boundary.F90, epoch2d)`.
pub(super) fn file_and_line(label: &str) -> Option<(&str, u32)> {
    let (line, rest) = unshortened(label).split_once(" (")?;
    Some((rest.split([',', ')']).next()?, line.parse().ok().filter(|&line| line > 0)?))
}
