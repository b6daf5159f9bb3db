//! Any answer as a tree of named fields, and the differences between two such trees.
//!
//! The tree is read from the message's `Debug` form, so a field that the protocol crate gains is
//! compared without anyone listing it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

/// Kafka lists most things in the order of a hash table. So the items of a list are matched by the
/// first of these fields that they fill, and by position only if they have none.
const IDENTITIES: [&str; 17] = [
    "name",
    "topic",
    "topic_name",
    "topic_id",
    "resource_name",
    "partition_index",
    "partition_id",
    "partition",
    "index",
    "api_key",
    "group_id",
    "transactional_id",
    "member_id",
    "producer_id",
    "key",
    "user",
    "mechanism",
];

/// Lists whose order has a meaning.
const ORDERED: [&str; 2] = [".synonyms", ".aborted_transactions"];

#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    Value(String),
    Fields(Vec<(String, Tree)>),
    List(Vec<Tree>),
}

/// One field on which the brokers disagree.
#[derive(Debug, PartialEq)]
pub struct Difference {
    pub path: String,
    pub kafka: String,
    pub lastword: String,
}

impl Tree {
    pub fn of(message: &impl Debug) -> Tree {
        let text = format!("{message:#?}");
        let mut lines = text.lines().map(str::trim);
        let first = lines.next().unwrap();
        Tree::parse(first, &mut lines)
    }

    fn parse<'a>(first: &str, lines: &mut impl Iterator<Item = &'a str>) -> Tree {
        let opening = first.chars().next_back();
        if !matches!(opening, Some('{' | '[' | '(')) {
            return match first.trim_end_matches(',') {
                "None" => Tree::Value("null".to_owned()),
                "[]" => Tree::List(Vec::new()),
                value => Tree::Value(value.to_owned()),
            };
        }
        let (mut fields, mut items) = (Vec::new(), Vec::new());
        while let Some(line) = lines.next().filter(|it| !it.starts_with(['}', ']', ')'])) {
            if opening == Some('{') {
                let (name, rest) = line.split_once(": ").unwrap();
                fields.push((name.to_owned(), Tree::parse(rest, lines)));
            } else {
                items.push(Tree::parse(line, lines));
            }
        }
        match opening {
            Some('{') => Tree::Fields(fields),
            Some('(') if items.len() == 1 => items.remove(0),
            _ => Tree::List(items),
        }
    }

    /// Calls `visit` with each value and the name of the field that holds it.
    pub fn visit_values(&mut self, field: &str, visit: &mut impl FnMut(&str, &mut String)) {
        match self {
            Tree::Value(value) => visit(field, value),
            Tree::List(items) => items
                .iter_mut()
                .for_each(|it| it.visit_values(field, visit)),
            Tree::Fields(fields) => {
                for (name, tree) in fields {
                    tree.visit_values(name, visit);
                }
            }
        }
    }

    fn identity(&self) -> Option<&str> {
        let Tree::Fields(fields) = self else {
            return None;
        };
        IDENTITIES.iter().find_map(|identity| {
            match &fields.iter().find(|(name, _)| name == identity)?.1 {
                Tree::Value(value) if value != "null" && value != "\"\"" => {
                    Some(value.trim_matches('"'))
                }
                _ => None,
            }
        })
    }

    /// Each child under the step that leads to it from `path`.
    fn children(&self, path: &str) -> BTreeMap<String, &Tree> {
        let mut children = BTreeMap::new();
        match self {
            Tree::Value(_) => {}
            Tree::Fields(fields) => {
                children.extend(fields.iter().map(|(name, tree)| (format!(".{name}"), tree)));
            }
            Tree::List(items) => {
                let is_ordered = ORDERED.iter().any(|name| path.ends_with(name));
                for (position, item) in items.iter().enumerate() {
                    let mut step = match item.identity().filter(|_| !is_ordered) {
                        Some(identity) => format!("[{identity}]"),
                        None => format!("[#{position}]"),
                    };
                    while children.contains_key(&step) {
                        step.push('+');
                    }
                    children.insert(step, item);
                }
            }
        }
        children
    }

    fn summary(&self) -> String {
        let join = |parts: Vec<String>| parts.join(", ");
        match self {
            Tree::Value(value) => value.clone(),
            Tree::List(items) => format!("[{}]", join(items.iter().map(Tree::summary).collect())),
            Tree::Fields(fields) => {
                let fields = fields
                    .iter()
                    .filter(|(name, _)| name != "unknown_tagged_fields");
                let fields = fields.map(|(name, tree)| format!("{name}: {}", tree.summary()));
                format!("{{{}}}", join(fields.collect()))
            }
        }
    }
}

pub fn differences(path: &str, kafka: Option<&Tree>, lastword: Option<&Tree>) -> Vec<Difference> {
    match (kafka, lastword) {
        _ if kafka == lastword => Vec::new(),
        (Some(left @ Tree::Fields(_)), Some(right @ Tree::Fields(_)))
        | (Some(left @ Tree::List(_)), Some(right @ Tree::List(_))) => {
            let (left, right) = (left.children(path), right.children(path));
            let steps = BTreeSet::from_iter(left.keys().chain(right.keys()));
            let below = |step: &String| {
                let (kafka, lastword) = (left.get(step).copied(), right.get(step).copied());
                differences(&format!("{path}{step}"), kafka, lastword)
            };
            steps.into_iter().flat_map(below).collect()
        }
        _ => {
            let show = |tree: Option<&Tree>| tree.map_or("absent".to_owned(), Tree::summary);
            vec![Difference {
                path: path.to_owned(),
                kafka: show(kafka),
                lastword: show(lastword),
            }]
        }
    }
}

#[test]
fn answers_differ_by_their_fields_and_not_by_the_order_of_their_items() {
    use kafka_protocol::messages::MetadataResponse;
    use kafka_protocol::messages::metadata_response::MetadataResponseTopic;

    use crate::message::message;

    let answer = |topics: &[(&str, i16)]| {
        let topics = topics.iter().map(|&(name, code)| {
            message!(MetadataResponseTopic {
                name: name,
                error_code: code
            })
        });
        Tree::of(&MetadataResponse::default().with_topics(topics.collect()))
    };
    let kafka = answer(&[("a", 0), ("b: [", 3), ("c", 0)]);
    let lastword = answer(&[("b: [", 17), ("a", 0)]);

    let found = differences("", Some(&kafka), Some(&lastword));
    let found = Vec::from_iter(found.iter().map(|it| (&*it.path, &*it.lastword)));
    assert_eq!(
        found,
        [(".topics[b: [].error_code", "17"), (".topics[c]", "absent")]
    );
}
