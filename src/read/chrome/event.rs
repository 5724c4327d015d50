//! The members of one event of Chrome JSON.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::read::json::scan_object;

/// The JSON text of a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Raw<'a>(pub &'a str);

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|value| Self(value.get()))
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    pub ph: Cow<'a, [u8]>,
    #[serde(borrow)]
    pub name: Option<Raw<'a>>,
    pub cat: Option<Raw<'a>>,
    pub pid: Option<Raw<'a>>,
    pub tid: Option<Raw<'a>>,
    pub ts: Option<Raw<'a>>,
    /// Where our own export has moved `ts` for Perfetto's sake.
    #[serde(rename = "ranklensTs")]
    pub exact_ts: Option<Raw<'a>>,
    pub dur: Option<Raw<'a>>,
    pub id: Option<Raw<'a>>,
    /// An id that says whether it is `local` to its process.
    pub id2: Option<Raw<'a>>,
    /// Keeps equal ids apart.
    pub scope: Option<Raw<'a>>,
    /// How far an instant reaches.
    pub s: Option<Raw<'a>>,
    /// The id of a flow that starts or ends in this slice.
    pub bind_id: Option<Raw<'a>>,
    pub flow_in: Option<Raw<'a>>,
    pub flow_out: Option<Raw<'a>>,
    pub args: Option<Raw<'a>>,
    /// The extra field of a counter that we wrote, whose `args` may hold only numbers.
    #[serde(rename = "ranklens")]
    pub extra: Option<Raw<'a>>,
}

impl<'a> Event<'a> {
    /// What serde would give, and the event's length. None also for a null, or a key that comes twice.
    #[inline]
    pub fn scan(text: &'a str) -> Option<(Self, usize)> {
        let (mut event, mut phase) = (Self::default(), None);
        let length = scan_object(text, |key, value| {
            let member = match key {
                b"ph" => &mut phase,
                b"name" => &mut event.name,
                b"cat" => &mut event.cat,
                b"pid" => &mut event.pid,
                b"tid" => &mut event.tid,
                b"ts" => &mut event.ts,
                b"ranklensTs" => &mut event.exact_ts,
                b"dur" => &mut event.dur,
                b"id" => &mut event.id,
                b"id2" => &mut event.id2,
                b"scope" => &mut event.scope,
                b"s" => &mut event.s,
                b"bind_id" => &mut event.bind_id,
                b"flow_in" => &mut event.flow_in,
                b"flow_out" => &mut event.flow_out,
                b"args" => &mut event.args,
                b"ranklens" => &mut event.extra,
                _ => return Some(()),
            };
            (member.replace(Raw(value)).is_none() && value != "null").then_some(())
        })?;
        let [b'"', letter, b'"'] = phase?.0.as_bytes() else { return None };
        event.ph = std::slice::from_ref(letter).into();
        Some((event, length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(members: &str) -> Option<bool> {
        let text = format!("{{{members}}}{:16}", "");
        Event::scan(&text).map(|(event, _)| event == serde_json::from_str(&text).unwrap())
    }

    #[test]
    fn a_scan_gives_every_member_as_serde_does() {
        let keys =
            "name cat pid tid ts ranklensTs dur id id2 scope s bind_id flow_in flow_out args ranklens other";
        let members = String::from_iter(keys.split(' ').map(|key| format!(r#", "{key}": "of {key}""#)));
        assert_eq!(scan(&format!(r#""ph": "X"{members}"#)), Some(true));
        for rare in
            [r#""ph": "X", "ts": null"#, r#""ph": "X", "ts": 1, "ts": 2"#, r#""ph": 123"#, r#""ts": 1"#]
        {
            assert_eq!(scan(rare), None, "{rare}");
        }
    }
}
