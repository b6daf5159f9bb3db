//! Java properties files, such as Kafka's `server.properties`.

use std::path::Path;

use java_properties::{LineContent, PropertiesIter};

use super::Sources;
use crate::config::{ConfigError, Origin};

pub(super) fn read(sources: &mut Sources, path: &Path, text: &str) -> Result<(), ConfigError> {
    let origin = |line| Origin::File {
        path: path.to_owned(),
        line,
    };
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // The mark makes the parser read UTF-8. The line breaks end a last line that asks to go on.
    let input = format!("\u{feff}{text}\n\n");
    let lines: Vec<&str> = text.lines().collect();
    let is_comment = |number: usize| {
        let line = lines.get(number.wrapping_sub(1));
        line.is_some_and(|line| line.trim_start().starts_with(['#', '!']))
    };
    for line in PropertiesIter::new(input.as_bytes()) {
        match line {
            Ok(line) => {
                if let LineContent::KVPair(name, value) = line.content() {
                    sources.set(name, value, origin(line.line_number()));
                }
            }
            // Unlike Java, the parser also unescapes comments, and so trips over `# C:\users`.
            Err(error) if error.line_number().is_some_and(is_comment) => {}
            Err(error) => {
                let reason = "\\u must be followed by four hex digits; write a backslash as \\\\";
                return Err(ConfigError::at(
                    &origin(error.line_number().unwrap_or(1)),
                    reason,
                ));
            }
        }
    }
    Ok(())
}
