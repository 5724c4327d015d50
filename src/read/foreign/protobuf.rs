//! Protobuf has no magic number, so its formats are told by the fields of their first messages.

/// In both formats, the file is a list of messages under this number.
const LIST: u64 = 1;

enum Value<'a> {
    Varint,
    Fixed,
    Bytes(&'a [u8]),
}

struct Field<'a> {
    number: u64,
    value: Value<'a>,
}

/// None at the end of the bytes.
fn varint(bytes: &mut &[u8]) -> Option<u64> {
    const LONGEST: usize = 10;
    let length = 1 + bytes.iter().take(LONGEST).position(|byte| byte & 0x80 == 0)?;
    Some(bytes.split_off(..length)?.iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

/// The fields of a message, of which the last may be cut off. None if it is no message.
fn fields(mut bytes: &[u8]) -> Option<Vec<Field<'_>>> {
    fn take<'a>(bytes: &mut &'a [u8], length: u64) -> &'a [u8] {
        bytes.split_off(..length.min(bytes.len() as u64) as usize).unwrap_or_default()
    }
    let mut fields = Vec::new();
    while let Some(tag) = varint(&mut bytes) {
        let value = match tag & 7 {
            0 => varint(&mut bytes).map(|_| Value::Varint),
            2 => varint(&mut bytes).map(|length| Value::Bytes(take(&mut bytes, length))),
            1 => bytes.split_off(..8).map(|_| Value::Fixed),
            5 => bytes.split_off(..4).map(|_| Value::Fixed),
            _ => return None,
        };
        let Some(value) = value else { break };
        fields.push(Field { number: tag >> 3, value });
    }
    Some(fields)
}

/// The fields of a message in the file's list.
fn item<'a>(field: &Field<'a>) -> Option<Vec<Field<'a>>> {
    match field {
        Field { number: LIST, value: Value::Bytes(bytes) } => fields(bytes),
        _ => None,
    }
}

/// The list's tag is a line feed, so a text that starts with an empty line might pass for one.
fn may_be_list(start: &[u8]) -> bool {
    start.starts_with(b"\n")
        && start.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
}

/// Its first plane has the name of a host or a device.
pub(super) fn is_xplane(start: &[u8]) -> bool {
    const NAME: u64 = 2;
    const PLANES: [&[u8]; 3] = [b"/host:", b"/device:", b"Task Environment"];
    let is_name = |field: &Field| match field {
        Field { number: NAME, value: Value::Bytes(name) } => PLANES.iter().any(|own| name.starts_with(own)),
        _ => false,
    };
    let first_plane = || item(fields(start)?.first()?);
    may_be_list(start) && first_plane().is_some_and(|plane| plane.iter().any(is_name))
}

/// It has nothing but packets, some of which have a time, name their sequence, pack others or describe a track.
pub(super) fn is_perfetto(start: &[u8]) -> bool {
    const TIMESTAMP: u64 = 8;
    const SEQUENCE: u64 = 10;
    const COMPRESSED: u64 = 50;
    const TRACK: u64 = 60;
    let is_mark = |field: &Field| {
        matches!(
            field,
            Field { number: TIMESTAMP | SEQUENCE, value: Value::Varint }
                | Field { number: COMPRESSED | TRACK, value: Value::Bytes(_) }
        )
    };
    let packets = || fields(start)?.iter().map(item).collect::<Option<Vec<_>>>();
    may_be_list(start) && packets().is_some_and(|packets| packets.iter().flatten().any(is_mark))
}
