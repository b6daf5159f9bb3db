//! Whom to look for, and where: a request that has passed its checks. No error repeats a selector.

use std::sync::Arc;

use parking_lot::Mutex;
use regex_lite::{Regex, RegexBuilder};

use super::scope::{EVERY_TOPIC, Withheld};
use crate::auth::acl::Operation;
use crate::catalog::Topic;
use crate::inspect::report::{SearchRequest, SelectorRequest};
use crate::inspect::{InspectError, Inspector};
use crate::selector::{Matcher, Schemas, Selector};
use crate::store::{Control, Partition, StorageError};

const SELECTORS_MAX: usize = 100_000;
const PATTERN_BYTES_MAX: usize = 1024 * 1024;
const SCHEMAS_TOPIC: &str = "_schemas";

pub struct Order {
    pub(super) selectors: Vec<Selector>,
    /// The CSV row of each selector.
    pub(super) rows: Vec<Option<u64>>,
    pub(super) partial: bool,
    pub(super) matcher: Arc<Matcher>,
    pub(super) pattern: TopicPattern,
    /// In the order of their topics' names.
    pub(super) targets: Vec<Target>,
    pub(super) withheld: Withheld,
}

pub(super) struct Target {
    pub partition: Arc<Partition>,
    /// Where it ended when the job began.
    pub end_offset: Result<i64, StorageError>,
}

#[derive(Clone)]
pub(super) struct TopicPattern {
    pub text: String,
    whole: Regex,
}

impl TopicPattern {
    pub fn new(text: &str) -> Result<Self, InspectError> {
        let build = |text: &str| {
            RegexBuilder::new(text)
                .size_limit(PATTERN_BYTES_MAX)
                .build()
        };
        // Alone too, since a stray parenthesis could pair with one of ours.
        let whole = build(text).and_then(|_| build(&format!("^(?:{text})$")));
        let invalid = |error| format!("the topics are not a regular expression: {error}");
        Ok(Self {
            text: text.to_owned(),
            whole: whole.map_err(|error| InspectError::Invalid(invalid(error)))?,
        })
    }

    pub fn matches(&self, topic: &str) -> bool {
        self.whole.is_match(topic)
    }

    /// Without its schema nobody's record can be read, so a wildcard does not remove one.
    pub fn spares(&self, topic: &str) -> bool {
        topic == SCHEMAS_TOPIC && !self.text.contains(SCHEMAS_TOPIC)
    }
}

fn selector(request: &SelectorRequest, has_topics: bool) -> Result<Selector, String> {
    let selector = match (&request.text, &request.field, &request.key) {
        (Some(text), None, None) => Selector::Text(text.trim().to_owned()),
        (None, Some(field), None) => {
            let (path, value) = field
                .split_once('=')
                .ok_or("a field is written PATH=VALUE")?;
            let (path, value) = (path.trim().to_owned(), value.trim().to_owned());
            Selector::Field { path, value }
        }
        (None, None, Some(key)) if key.is_empty() => return Err("the key is empty".into()),
        (None, None, Some(key)) => Selector::Key(request.key_encoding.decode(key)?),
        _ => return Err("a selector has exactly one of text, field and key".into()),
    };
    if !has_topics && request.text.is_none() {
        return Err(
            "a field or a key needs --topics, since the same id in another topic is \
                    often someone else's"
                .into(),
        );
    }
    selector.check().map_err(|error| error.to_string())?;
    Ok(selector)
}

impl Inspector {
    pub(super) async fn order(
        &self,
        request: &SearchRequest,
        right: Operation,
    ) -> Result<Order, InspectError> {
        if !(1..=SELECTORS_MAX).contains(&request.selectors.len()) {
            let limits = format!("give from 1 to {SELECTORS_MAX} selectors");
            return Err(InspectError::Invalid(limits));
        }
        let (mut selectors, mut rows) = (Vec::new(), Vec::new());
        for it in &request.selectors {
            let row = it.row.map(|row| format!("row {row}: ")).unwrap_or_default();
            let selector = selector(it, request.topics.is_some());
            selectors.extend(
                selector
                    .map_err(|why| InspectError::Invalid(row + &why))?
                    .spellings(),
            );
            rows.resize(selectors.len(), it.row);
        }
        let pattern = TopicPattern::new(request.topics.as_deref().unwrap_or(EVERY_TOPIC))?;
        let mut topics = self.broker.catalog.topics();
        // A schema's id is nobody's id.
        let has_texts = request.selectors.iter().any(|it| it.text.is_some());
        topics.retain(|it| pattern.matches(&it.name) && (has_texts || !pattern.spares(&it.name)));
        let withheld = self.restrict(&mut topics, &pattern, right)?;
        if topics.is_empty() && request.topics.is_some() {
            return Err(InspectError::NotFound(format!(
                "no topic's whole name matches {:?}. It is a regular expression, such as \
                 \"users|orders\" or \"shop.*\"",
                pattern.text
            )));
        }
        topics.sort_by(|a, b| a.name.cmp(&b.name));
        let order = self
            .order_of(selectors, request.partial, pattern, &topics)
            .await?;
        Ok(Order {
            rows,
            withheld,
            ..order
        })
    }

    pub(in crate::inspect) async fn order_of_key(
        &self,
        topic: &Arc<Topic>,
        key: &[u8],
    ) -> Result<Order, InspectError> {
        let pattern = TopicPattern::new(&regex_lite::escape(&topic.name))?;
        let selectors = vec![Selector::Key(key.to_vec())];
        (self.order_of(selectors, false, pattern, std::slice::from_ref(topic))).await
    }

    async fn order_of(
        &self,
        selectors: Vec<Selector>,
        partial: bool,
        pattern: TopicPattern,
        topics: &[Arc<Topic>],
    ) -> Result<Order, InspectError> {
        let mut targets = Vec::new();
        for partition in topics.iter().flat_map(|topic| &topic.partitions) {
            targets.push(Target {
                partition: partition.clone(),
                end_offset: partition.offsets().await.map(|it| it.high_watermark),
            });
        }
        // After the end offsets, so that every record below them has its schema.
        let schemas = match selectors.iter().all(|it| matches!(it, Selector::Key(_))) {
            true => Arc::default(),
            false => schemas_of(&[self]).await,
        };
        let build = move || (Matcher::new(&selectors, partial, schemas), selectors);
        let (matcher, selectors) = tokio::task::spawn_blocking(build).await?;
        Ok(Order {
            rows: vec![None; selectors.len()],
            selectors,
            partial,
            matcher: Arc::new(matcher.map_err(|it| InspectError::Invalid(it.to_string()))?),
            pattern,
            targets,
            withheld: Withheld::default(),
        })
    }
}

/// A schema that cannot be read leaves its records undecoded, and the answer counts those.
pub(super) async fn schemas_of(brokers: &[&Inspector]) -> Arc<Schemas> {
    let schemas = Arc::new(Mutex::new(Schemas::default()));
    for inspector in brokers {
        let topic = inspector.broker.catalog.topic(SCHEMAS_TOPIC);
        for partition in topic.iter().flat_map(|topic| &topic.partitions) {
            let _counted_as_undecoded = partition.read_schemas(&schemas).await;
        }
    }
    Arc::new(std::mem::take(&mut schemas.lock()))
}

impl Order {
    /// Only texts are looked for in the metadata of offsets.
    pub(super) fn has_texts(&self) -> bool {
        self.selectors
            .iter()
            .any(|it| matches!(it, Selector::Text(_)))
    }

    pub(super) async fn announce_size(&self, control: &Control) {
        for Target { partition, .. } in &self.targets {
            control.expect(partition.status().await.map_or(0, |it| it.size_bytes));
        }
    }
}
