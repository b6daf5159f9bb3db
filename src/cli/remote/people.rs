//! The people of `--from`: a CSV file, as spreadsheets save them.
//!
//! A misread cell forgets the wrong person or nobody, so whatever is unclear is refused.

use std::collections::BTreeSet;
use std::ops::Range;

use super::encoding::unicode;

const DELIMITERS: &[u8] = b",;\t|";

/// Added as a last row. A quote that is never closed swallows it, as it does real rows.
const END: &str = "\0";

/// What databases and data frames write for an empty cell. Everybody's records have these in them.
const NULLS: &[&str] = &[
    "",
    "-",
    "null",
    "(null)",
    "[null]",
    "\\n",
    "none",
    "nil",
    "nan",
    "n/a",
    "undefined",
    "unknown",
];

pub struct People {
    /// In lower case.
    header: Vec<String>,
    rows: Vec<Row>,
}

struct Row {
    /// As a spreadsheet shows it.
    number: u64,
    cells: Vec<String>,
}

impl People {
    /// The header is the first row with every `{column}` that `templates` name.
    pub fn read(bytes: &[u8], templates: &[&str]) -> Result<Self, String> {
        let named = templates.iter().flat_map(|template| placeholders(template));
        let columns = BTreeSet::from_iter(named.map(|(_, column)| column));
        if columns.is_empty() {
            return Err("no selector names a column, as --text {email} would".into());
        }
        let text = decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
        let (text, delimiters) = match text.split_once('\n') {
            Some((first, rest)) if let Some(delimiter) = declared_delimiter(first) => {
                (rest, delimiter)
            }
            _ => (text.as_str(), DELIMITERS),
        };
        // The right delimiter finds the most columns. Under a header of one, it splits some row.
        let tables = delimiters.iter().rev().map(|&it| Table::parse(text, it));
        let table = tables.max_by_key(|table| {
            let header = table.header(&columns).map(|row| row.likeness(&columns));
            (header, table.rows.iter().map(|row| row.cells.len()).max())
        });
        let table = table.expect("there is a delimiter");
        if let Some(number) = table.unclosed_row {
            return Err(format!("row {number} opens a quote that is never closed"));
        }
        let header = table.header(&columns).ok_or("the file is empty")?;
        let people = Self {
            header: Vec::from_iter(header.cells.iter().map(|cell| cell.to_lowercase())),
            rows: Vec::new(),
        };
        let needed = columns.iter().map(|column| people.locate(column, header));
        let needed = needed.collect::<Result<Vec<usize>, String>>()?;
        let first = header.number;
        let below = table.rows.into_iter().filter(|row| row.number > first);
        people.with_rows(below, &needed)
    }

    /// Whether `text` names a `{column}`.
    pub fn is_template(text: &str) -> bool {
        placeholders(text).next().is_some()
    }

    /// `template` for each row, or `None` where a cell that it needs is empty.
    pub fn fill(&self, template: &str) -> Vec<(u64, Option<String>)> {
        let places = Vec::from_iter(placeholders(template).filter_map(|(place, column)| {
            Some((place, self.header.iter().position(|name| *name == column)?))
        }));
        let fill = |row: &Row| {
            let mut filled = template.to_owned();
            for (place, index) in places.iter().rev() {
                let cell = row.cells.get(*index).filter(|cell| !is_null(cell))?;
                filled.replace_range(place.clone(), cell);
            }
            Some(filled)
        };
        Vec::from_iter(self.rows.iter().map(|row| (row.number, fill(row))))
    }

    fn locate(&self, column: &str, header: &Row) -> Result<usize, String> {
        let mut found = (0..self.header.len()).filter(|&index| self.header[index] == column);
        match (found.next(), found.next()) {
            (Some(index), None) => Ok(index),
            (Some(_), Some(_)) => Err(format!("row {} has {column:?} twice", header.number)),
            (None, _) => {
                let known = header.filled().take(50).map(|name| format!("{name:.60}"));
                let known = Vec::from_iter(known.map(|name| format!("{name:?}"))).join(", ");
                let hint = match known.contains(char::REPLACEMENT_CHARACTER) {
                    true => "; save the file as CSV UTF-8",
                    false => "",
                };
                let row = header.number;
                Err(format!(
                    "there is no column {column:?}: row {row} has {known}{hint}"
                ))
            }
        }
    }

    fn with_rows(
        mut self,
        rows: impl Iterator<Item = Row>,
        needed: &[usize],
    ) -> Result<Self, String> {
        let width = self.header.len();
        let named = width
            - self
                .header
                .iter()
                .rev()
                .take_while(|it| it.is_empty())
                .count();
        for row in rows {
            let (number, count) = (row.number, row.cells.len());
            // A stray delimiter shifts the cells after it, even if the last of them is empty.
            let is_ragged = match named {
                1 => row.cells[1..].iter().any(|cell| !cell.is_empty()),
                _ => !(named..=width).contains(&count),
            };
            if is_ragged {
                return Err(format!(
                    "row {number} does not fit the header: it has {count} cells for {named} columns"
                ));
            }
            // Files that were joined repeat the header, and "email" is in everybody's records.
            let names = |cell: &String, &index: &usize| cell.to_lowercase() == self.header[index];
            if needed.iter().all(|index| names(&row.cells[*index], index)) {
                continue;
            } else if needed
                .iter()
                .all(|index| row.cells.iter().any(|it| names(it, index)))
            {
                return Err(format!(
                    "row {number} is a second header, with other columns"
                ));
            }
            for &index in needed {
                if let Some(fault) = fault(&row.cells[index]) {
                    let column = &self.header[index];
                    return Err(format!("row {number}, column {column:?}: {fault}"));
                }
            }
            self.rows.push(row);
        }
        match self.rows.is_empty() {
            true => Err("there are no rows under the header".into()),
            false => Ok(self),
        }
    }
}

/// A file as one delimiter splits it, without its blank rows.
struct Table {
    rows: Vec<Row>,
    unclosed_row: Option<u64>,
}

impl Table {
    fn parse(text: &str, delimiter: u8) -> Self {
        let text = format!("{text}\n{END}");
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let (mut rows, mut number) = (Vec::new(), 0);
        for record in reader.records().map_while(Result::ok) {
            // The reader passes over empty lines, which are rows to a spreadsheet.
            let start = record.position().map_or(0, |it| it.byte() as usize);
            let empty = text.as_bytes()[start..]
                .iter()
                .take_while(|&&it| it == b'\n');
            number += 1 + empty.count() as u64;
            let cells = Vec::from_iter(record.iter().map(clean));
            if cells.iter().any(|cell| !cell.is_empty()) {
                rows.push(Row { number, cells });
            }
        }
        let unclosed_row = rows.pop().filter(|last| last.cells != [END]);
        Self {
            rows,
            unclosed_row: unclosed_row.map(|row| row.number),
        }
    }

    /// The first row with all the columns, or else the likeliest.
    fn header(&self, columns: &BTreeSet<String>) -> Option<&Row> {
        let has_all = |row: &Row| row.likeness(columns).0 == columns.len();
        match self
            .rows
            .iter()
            .position(has_all)
            .map(|at| &self.rows[at..])
        {
            // A title that is also the name of a column.
            Some([title, next, ..]) if title.filled().count() == 1 && has_all(next) => Some(next),
            Some(rows) => rows.first(),
            None => (self.rows.iter().rev()).max_by_key(|row| row.likeness(columns)),
        }
    }
}

impl Row {
    fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    /// How many of the columns it names, and how many cells it fills.
    fn likeness(&self, columns: &BTreeSet<String>) -> (usize, usize) {
        let names = BTreeSet::from_iter(self.filled().map(|cell| cell.to_lowercase()));
        (names.intersection(columns).count(), self.filled().count())
    }
}

/// Each `{column}` and its name in lower case. The braces of JSON have a quote or nothing inside.
fn placeholders(template: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    template.match_indices('{').filter_map(|(start, _)| {
        let (name, _) = template[start + 1..].split_once('}')?;
        let is_name = !name.trim().is_empty() && !name.contains(['{', '"']);
        is_name.then(|| (start..start + name.len() + 2, name.trim().to_lowercase()))
    })
}

fn decode(bytes: &[u8]) -> Result<String, String> {
    let text = unicode(bytes);
    match text.contains('\0') {
        true => Err("this is not a CSV file: save the sheet as CSV UTF-8".into()),
        false => Ok(text),
    }
}

/// Excel's first line, `sep=;`. It is not shown as a row.
fn declared_delimiter(line: &str) -> Option<&[u8]> {
    let (word, rest) = line.trim_matches(['"', ' ']).split_at_checked(4)?;
    let delimiter = rest.as_bytes().get(..1).filter(|it| it.is_ascii());
    delimiter.filter(|_| word.eq_ignore_ascii_case("sep="))
}

/// Takes off what cannot be seen, quotes that followed a space, and the `="007"` that keeps zeros.
fn clean(cell: &str) -> String {
    let is_unseen = |c: char| {
        c.is_whitespace()
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{feff}')
    };
    let cell = cell.trim_matches(is_unseen);
    let opened = cell.strip_prefix("=\"").or_else(|| cell.strip_prefix('"'));
    let quoted = opened.and_then(|it| it.strip_suffix('"'));
    let quoted = quoted.filter(|inside| !inside.contains('"'));
    quoted.unwrap_or(cell).trim_matches(is_unseen).into()
}

fn is_null(cell: &str) -> bool {
    NULLS.iter().any(|null| null.eq_ignore_ascii_case(cell))
}

/// Why a cell cannot be what was meant.
fn fault(cell: &str) -> Option<&'static str> {
    let is_number =
        |text: &str| !text.is_empty() && text.chars().all(|c| matches!(c, '0'..='9' | '.' | ','));
    let upper = cell.to_ascii_uppercase();
    let is_rounded = (upper.split_once("E+")).is_some_and(|(a, b)| is_number(a) && is_number(b));
    if is_rounded {
        Some("a spreadsheet has rounded this number; format the column as text and enter it again")
    } else if ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"].contains(&cell) {
        Some("this is a formula's error, not a value")
    } else if cell.contains(char::REPLACEMENT_CHARACTER) {
        Some("a letter is in an unknown encoding, such as Windows-1252; save the file as CSV UTF-8")
    } else if cell.contains('@') && (cell.contains('<') || upper.starts_with("MAILTO:")) {
        Some("the cell has more than the address; leave only that")
    } else if cell.contains('\n') || cell.matches('@').count() > 1 {
        Some("the cell has several lines or addresses; give each value a row of its own")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::People;

    fn emails(file: &[u8]) -> Result<Vec<(u64, Option<String>)>, String> {
        Ok(People::read(file, &["{email}"])?.fill("{email}"))
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
            Vec::from_iter(text.encode_utf16().flat_map(bytes))
        };
        let tabs = "\u{feff}id\temail\r\n1\ta@x.org\r\n2\tb@x.org\r\n";
        let files: &[(&[u8], [u64; 2])] = &[
            (b"id,email\n1,a@x.org\n2,b@x.org", [2, 3]),
            (b"email\na@x.org\nb@x.org\n", [2, 3]),
            (b"email\na@x.org;\nb@x.org;\n", [2, 3]),
            (b"id;email\r\n1,5;a@x.org\r\n2,5;b@x.org\r\n", [2, 3]),
            (b"id|email\r1|a@x.org\r2|b@x.org\r", [2, 3]),
            (b"sep=:\r\nid:email\r\n1:a@x.org\r\n2:b@x.org", [2, 3]),
            (b"\xef\xbb\xbf\"email\",id\na@x.org,1\nb@x.org,2", [2, 3]),
            (b"id , EMail \n1, \"a@x.org\"\n2,b@x.org\xc2\xa0", [2, 3]),
            (b"name,email\nJos\xe9,a@x.org\nZo\xeb,b@x.org", [2, 3]),
            (b"id,email,,\n1,a@x.org\n2,=\"b@x.org\",,", [2, 3]),
            (
                b"\nTo go, May\n,\nid,email\n1,a@x.org\n\n\n2,b@x.org",
                [5, 8],
            ),
            (b"Email,\nname,email\nA,a@x.org\nB,b@x.org\n,\n", [3, 4]),
            (b"note,email\n\"1\n\n2\",a@x.org\nmail,b@x.org", [2, 3]),
            (b"id,email\n1,a@x.org\nid,Email\n2,b@x.org", [2, 4]),
            (&utf16(tabs, u16::to_le_bytes), [2, 3]),
            (&utf16(tabs, u16::to_be_bytes), [2, 3]),
            (&utf16(&tabs[3..], u16::to_le_bytes), [2, 3]),
        ];
        for &(file, [a, b]) in files {
            let expected = vec![(a, Some("a@x.org".into())), (b, Some("b@x.org".into()))];
            assert_eq!(emails(file), Ok(expected), "{}", file.escape_ascii());
        }
    }

    #[test]
    fn what_is_unclear_is_refused_with_its_cause() {
        let files: &[(&[u8], &str)] = &[
            (b"", "the file is empty"),
            (b"email\n\n", "no rows"),
            (b"May\nid;Mail\n1;a", r#"row 2 has "id", "Mail""#),
            (b"email,Email\na,b", r#"row 1 has "email" twice"#),
            (b"name,email\nLee, Ann,a@x.org", "row 2 does not fit"),
            (b"name,email,x\nLee, Ann,a@x.org,", "row 2 does not fit"),
            (b"name,email\nA,a@x.org\nb@x.org", "row 3 does not fit"),
            (b"email\na@x.org;b@x.org", "row 2 does not fit"),
            (b"email,x\na@x.org,\"1\nb@x.org,2", "row 2 opens a quote"),
            (b"email\n\"a@x.org\nb@x.org\"", "several lines"),
            (b"email\n1\n1.23E+11", r#"row 3, column "email": a spread"#),
            (b"id;email\n1;1,23E+11", "has rounded"),
            (b"email,x\na@x.org b@x.org,1", "or addresses"),
            (
                b"name,email\nA,a@x.org\nemail,name\nb@x.org,B",
                "row 3 is a second header",
            ),
            (
                b"Received by,Email\nemail,name\na@x.org,A",
                "row 2 is a second header",
            ),
            (b"email\nAl <a@x.org>", "more than the address"),
            (b"email\n#N/A", "formula's error"),
            (b"email\njos\xe9@x.org", "save the file as CSV UTF-8"),
            (b"PK\x03\x04\x14\0\0\0", "not a CSV file"),
        ];
        for (file, cause) in files {
            let error = emails(file).unwrap_err();
            assert!(error.contains(cause), "{}: {error}", file.escape_ascii());
        }
        let error = People::read(b"a\n1", &["ann", r#"{"a":1}"#]).err();
        assert!(error.unwrap().contains("no selector names a column"));
    }

    #[test]
    fn a_null_is_an_empty_cell() {
        let rows = emails(b"email\nNULL\n\\N\nNaN\nnull@x.org").unwrap();
        assert_eq!(
            rows,
            [
                (2, None),
                (3, None),
                (4, None),
                (5, Some("null@x.org".into()))
            ]
        );
    }

    #[test]
    fn only_columns_are_filled_in() {
        let templates = [r#"{"id":{id},"x":{}}"#, "{First Name} {ID}"];
        let people = People::read(b"id,first name\n7,{id}\n8,", &templates).unwrap();
        let filled = |template| Vec::from_iter(people.fill(template).into_iter().map(|it| it.1));
        assert_eq!(
            filled(templates[0])[1].as_deref(),
            Some(r#"{"id":8,"x":{}}"#)
        );
        assert_eq!(filled(templates[1]), [Some("{id} 7".into()), None]);
    }
}
