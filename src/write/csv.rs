//! CSV that a spreadsheet can open safely.

use std::borrow::Cow;

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
pub(crate) fn inert(text: &str) -> Cow<'_, str> {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}").into() } else { text.into() }
}
