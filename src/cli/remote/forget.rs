//! `find` and `forget`: their selectors, and the question before anything goes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use serde_json::{Value, json};

use super::client::{Client, ClientError};
use super::people::People;
use super::progress::Job;
use super::{Options, output, print, show};
use crate::inspect::report::{Found, SearchRequest, SelectorRequest};
use crate::inspect::text::{Encoding, count};

/// Without `--json` or `--limit`, this many matches are listed.
const LISTED_FOR_PEOPLE: usize = 50;

/// Whom to look for, and where. A record matches if any selector does.
#[derive(Debug, Args)]
#[command(group = ArgGroup::new("selector").required(true).multiple(true))]
pub struct Selectors {
    /// This text, standing whole, in a key, a value or a header, in any ASCII letter case
    #[arg(long, group = "selector", allow_negative_numbers = true)]
    text: Vec<String>,
    /// A field of JSON or Avro, as in key.id=42, value.after.email=... or header.user=...
    #[arg(long, group = "selector", value_name = "PATH=VALUE")]
    field: Vec<String>,
    /// This exact key, as text unless --hex or --base64 is given
    #[arg(long, group = "selector", allow_negative_numbers = true)]
    key: Vec<OsString>,
    /// Each --key is in hex
    #[arg(long, conflicts_with = "base64", requires = "key")]
    hex: bool,
    /// Each --key is in base64
    #[arg(long, requires = "key")]
    base64: bool,
    /// Only the topics whose whole name matches; --field and --key need it
    #[arg(long, value_name = "REGEX")]
    topics: Option<String>,
    /// Fill {column} in each selector from every row of a CSV file
    #[arg(long, value_name = "FILE.csv")]
    from: Option<PathBuf>,
    /// Take the near matches too, such as 420 for 42, which may be someone else's
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Debug, Args)]
pub struct Find {
    #[command(flatten)]
    pub selectors: Selectors,
    /// List this many matches; all are counted [default: 50, or 1000 with --json]
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
}

#[derive(Debug, Args)]
pub struct Forget {
    #[command(flatten)]
    pub selectors: Selectors,
    /// Kept in the receipt, such as the number of the request
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Do not show what would go, and do not ask
    #[arg(long)]
    yes: bool,
}

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Field,
    Key(Encoding),
}

impl Kind {
    fn selector(self, argument: String, row: Option<u64>) -> SelectorRequest {
        let mut selector = SelectorRequest {
            row,
            ..SelectorRequest::default()
        };
        match self {
            Self::Text => selector.text = Some(argument),
            Self::Field => selector.field = Some(argument),
            Self::Key(encoding) => {
                (selector.key, selector.key_encoding) = (Some(argument), encoding)
            }
        }
        selector
    }
}

impl Selectors {
    fn arguments(&self) -> Vec<(Kind, String)> {
        let keys = self.key.iter().map(|key| {
            let (key, spelled) = Encoding::spell(key.as_bytes());
            let given =
                (self.hex.then_some(Encoding::Hex)).or(self.base64.then_some(Encoding::Base64));
            (Kind::Key(given.unwrap_or(spelled)), key)
        });
        let texts = self.text.iter().map(|it| (Kind::Text, it.clone()));
        let fields = self.field.iter().map(|it| (Kind::Field, it.clone()));
        texts.chain(fields).chain(keys).collect()
    }

    fn request(&self, job: &Job<'_>) -> Result<SearchRequest, ClientError> {
        let arguments = self.arguments();
        let mut request = SearchRequest {
            topics: self.topics.clone(),
            partial: self.partial,
            job: Some(job.name.clone()),
            ..SearchRequest::default()
        };
        let Some(path) = &self.from else {
            let names_column = |it: &str| it.ends_with('}') && People::is_template(it);
            if arguments.iter().any(|(_, it)| names_column(it)) {
                let why = "a selector names a {column}, but there is no --from FILE.csv to fill it";
                return Err(ClientError::Failed(why.into()));
            }
            request.selectors.extend(
                arguments
                    .into_iter()
                    .map(|(kind, it)| kind.selector(it, None)),
            );
            return Ok(request);
        };
        let failed = |why: String| ClientError::Failed(format!("{}: {why}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| failed(error.to_string()))?;
        let templates = Vec::from_iter(arguments.iter().map(|(_, it)| it.as_str()));
        let people = People::read(&bytes, &templates).map_err(failed)?;
        let mut rows = BTreeMap::<u64, bool>::new();
        for (kind, template) in &arguments {
            if !People::is_template(template) {
                request
                    .selectors
                    .push(kind.selector(template.clone(), None));
                continue;
            }
            for (row, argument) in people.fill(template) {
                *rows.entry(row).or_default() |= argument.is_some();
                request
                    .selectors
                    .extend(argument.map(|it| kind.selector(it, Some(row))));
            }
        }
        request
            .skipped_rows
            .extend(rows.iter().filter(|it| !it.1).map(|it| it.0));
        if request.skipped_rows.len() == rows.len() {
            return Err(failed(
                "the cells that the selectors need are empty in every row".into(),
            ));
        } else if !request.skipped_rows.is_empty() {
            eprintln!("warning: {}", show::skipped_rows(&request.skipped_rows));
        }
        Ok(request)
    }
}

impl Find {
    pub fn run(&self, client: &Client) -> Result<bool, ClientError> {
        let (job, options) = (Job::new(client), &self.selectors.options);
        let mut request = self.selectors.request(&job)?;
        request.limit = self.limit.or((!options.json).then_some(LISTED_FOR_PEOPLE));
        let found: Found = job.run("searching", "/api/find", &request)?;
        print(options, &found, show::found)?;
        Ok(found.tally.matching_records + found.tally.matching_offset_metadata > 0)
    }
}

impl Forget {
    pub fn run(&self, client: &Client) -> Result<bool, ClientError> {
        let (job, options) = (Job::new(client), &self.selectors.options);
        let mut request = self.selectors.request(&job)?;
        if !self.yes && !self.is_confirmed(&job, &request)? {
            return Ok(false);
        }
        request.reason = self.reason.clone();
        request.requested_by = ["SUDO_USER", "USER", "LOGNAME"]
            .iter()
            .find_map(|it| std::env::var(it).ok());
        job.cancel_on_interrupt()
            .map_err(|error| ClientError::Failed(error.to_string()))?;
        let receipt: Value = job.run("forgetting", "/api/forget", &request)?;
        print(options, &receipt, show::receipt)?;
        Ok(receipt["complete"] == true)
    }

    /// The question goes to the standard error, since the standard output may be a receipt's file.
    fn is_confirmed(&self, job: &Job<'_>, request: &SearchRequest) -> Result<bool, ClientError> {
        let request = SearchRequest {
            limit: Some(0),
            ..request.clone()
        };
        let found: Found = job.run("searching", "/api/find", &request)?;
        let (options, preview) = (&self.selectors.options, show::preview(&found));
        let unchanged = |why: &str, shown: &str| {
            let reason = format!("Nothing was changed{why}");
            let answer = json!({"complete": false, "reasons": [reason], "found": found});
            print(options, &answer, |_| format!("{shown}{reason}")).map(|()| false)
        };
        let question = match found.tally.matching_records + found.tally.matching_offset_metadata {
            0 => "Record a receipt all the same?".to_owned(),
            matches => format!("Remove {} for good?", count(matches, "match")),
        };
        match output::confirm(&format!("{preview}{question}")) {
            Ok(()) => Ok(true),
            Err(why) if io::stdin().is_terminal() => unchanged(why, ""),
            Err(why) => unchanged(why, &preview),
        }
    }
}
