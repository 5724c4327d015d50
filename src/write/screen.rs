//! What comes from an input never reaches a terminal as a control sequence.

use std::io::{self, IsTerminal, LineWriter, Write};

/// Shows control characters as escapes.
pub(crate) fn harmless(text: &str) -> String {
    let is_control = |letter: char| {
        letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .map(|letter| if is_control(letter) { letter.escape_default().collect() } else { letter.to_string() })
        .collect()
}

/// `out` as it is, unless it ends on a terminal: then each line is made harmless.
pub(crate) fn for_screen<'a>(
    out: impl Write + Send + 'a,
    destination: &impl IsTerminal,
) -> Box<dyn Write + Send + 'a> {
    if destination.is_terminal() { Box::new(LineWriter::new(Screen(out))) } else { Box::new(out) }
}

struct Screen<W>(W);

impl<W: Write> Write for Screen<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let lines = Vec::from_iter(String::from_utf8_lossy(bytes).split('\n').map(harmless));
        crate::progress::clear_for(|| self.0.write_all(lines.join("\n").as_bytes()))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
