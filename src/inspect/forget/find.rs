//! `find`: one search of every partition. It changes nothing.

use std::collections::VecDeque;

use super::order::{Order, Target};
use super::tally::{at, set_aside, unjudged};
use crate::auth::acl::Operation;
use crate::inspect::report::{
    Found, Match, OffsetMetadata, Role, SearchRequest, Tally, TopicFound,
};
use crate::inspect::text::{Encoding, printable};
use crate::inspect::{InspectError, Inspector};
use crate::store::{Forgetting, Hit, Partition, Query, Standing, StorageError, Survey};

const LISTED_DEFAULT: usize = 1000;
const LISTED_MAX: usize = 100_000;
/// The lists end early once their keys take this much.
const LISTED_BYTES_MAX: usize = 16 * 1024 * 1024;
const SEARCHES_AT_ONCE: usize = 2;

impl Inspector {
    pub async fn find(&self, request: SearchRequest) -> Result<Found, InspectError> {
        let job = self.start_job("find", request.job.as_deref())?;
        let limit = request.limit.unwrap_or(LISTED_DEFAULT);
        if limit > LISTED_MAX {
            let limit = format!("at most {LISTED_MAX} matches can be listed");
            return Err(InspectError::Invalid(limit));
        }
        let order = self.order(&request, Operation::Read).await?;
        order.announce_size(&job.control).await;
        let mut listing = Listing {
            found: Found {
                broker: self.identity(),
                tally: Tally::new(&order),
                topics: Vec::new(),
                matches: Vec::new(),
                matches_omitted: 0,
                near_matches: Vec::new(),
                near_matches_omitted: 0,
                unjudged: Vec::new(),
                unjudged_omitted: 0,
                offset_metadata: Vec::new(),
                doubts: [
                    order.withheld.reasons.clone(),
                    self.stray_dirs(&order.pattern),
                ]
                .concat(),
            },
            order: &order,
            limit,
            bytes: 0,
        };
        let start = |target: &Target| {
            let (partition, end_offset) = (target.partition.clone(), target.end_offset.clone());
            let (matcher, control) = (order.matcher.clone(), job.control.clone());
            tokio::spawn(async move {
                let query = Query {
                    matcher,
                    end_offset: end_offset?,
                    listed_max: limit,
                };
                let (partition, control) = (&*partition, &control);
                Forgetting { partition, control }.survey(query).await
            })
        };
        let (mut running, mut waiting) = (VecDeque::new(), order.targets.iter());
        for Target { partition, .. } in &order.targets {
            running.extend(
                waiting
                    .by_ref()
                    .take(SEARCHES_AT_ONCE - running.len())
                    .map(start),
            );
            let survey = running.pop_front().expect("each target is started").await?;
            let mut doubts = set_aside(partition.damaged_files().await);
            match survey {
                Ok(survey) => {
                    doubts.extend(unjudged(&survey.findings));
                    listing.add(partition, &survey);
                }
                Err(StorageError::Cancelled) => {
                    return Err(InspectError::Failed("the search was cancelled".into()));
                }
                Err(StorageError::Removed) => {}
                Err(error) => doubts.push(format!("it could not be searched: {error}")),
            }
            (listing.found.doubts).extend(doubts.iter().map(|doubt| at(partition, doubt)));
        }

        let mut found = listing.found;
        let filter = self.metadata_filter(&order.matcher, &order.pattern, Operation::Describe);
        let offsets = self.broker.groups.find_metadata(filter).await?;
        if order.has_texts() {
            (found.doubts).extend(set_aside(self.broker.groups.damaged_files().await));
        }
        found.tally.matching_offset_metadata = offsets.count();
        found
            .offset_metadata
            .extend(offsets.iter().take(limit).map(|(group, at)| {
                let topic = self.broker.catalog.topic_by_id(at.topic_id);
                OffsetMetadata {
                    group: group.to_owned(),
                    topic: topic.map(|topic| topic.name.to_string()),
                    partition: at.index,
                }
            }));
        found.matches_omitted = found.tally.matching_records - found.matches.len() as u64;
        found.near_matches_omitted = found.tally.near_records - found.near_matches.len() as u64;
        found.unjudged_omitted = found.tally.unjudged_records - found.unjudged.len() as u64;
        Ok(found)
    }
}

struct Listing<'a> {
    found: Found,
    order: &'a Order,
    limit: usize,
    bytes: usize,
}

impl Listing<'_> {
    fn add(&mut self, partition: &Partition, survey: &Survey) {
        let (found, findings, id) = (&mut self.found, &survey.findings, partition.id());
        found.tally.add(self.order, findings);
        found.tally.searched.add(survey.searched());
        if findings.records + findings.near + findings.unjudged == 0 {
            return;
        }
        let mut topic = found
            .topics
            .pop_if(|it| *it.topic == *id.topic)
            .unwrap_or_default();
        topic = TopicFound {
            topic: id.topic.to_string(),
            matches: topic.matches + findings.records,
            near_matches: topic.near_matches + findings.near,
            keys_to_delete: topic.keys_to_delete + survey.disposal.keys_to_delete().len() as u64,
            bare_tombstones: topic.bare_tombstones + findings.bare_tombstones,
        };
        found.topics.push(topic);
        let lists = [
            (&mut found.matches, &findings.listed),
            (&mut found.near_matches, &findings.listed_near),
            (&mut found.unjudged, &findings.listed_unjudged),
        ];
        for (list, hits) in lists {
            for hit in hits.iter().take(self.limit - list.len()) {
                self.bytes += hit.key.as_ref().map_or(0, Vec::len);
                if self.bytes > LISTED_BYTES_MAX {
                    return;
                }
                let (key, key_encoding) = hit.key.as_deref().map(Encoding::spell).unzip();
                let places = [
                    (hit.in_key, "key"),
                    (hit.in_value, "value"),
                    (hit.in_headers, "header"),
                ];
                list.push(Match {
                    topic: id.topic.to_string(),
                    partition: id.index,
                    offset: hit.offset,
                    timestamp_ms: hit.timestamp,
                    key,
                    key_encoding,
                    role: hit.selector.and_then(|_| role(hit, survey)),
                    found_in: Vec::from_iter(
                        places.iter().filter(|it| it.0).map(|it| it.1.to_owned()),
                    ),
                    row: hit.selector.and_then(|selector| self.order.rows[selector]),
                    near: hit.near.as_ref().map(printable),
                });
            }
        }
    }
}

fn role(hit: &Hit, survey: &Survey) -> Option<Role> {
    let disposal = &survey.disposal;
    Some(match (hit.standing, &hit.key) {
        (Standing::Aborted, _) => Role::Aborted,
        (Standing::Open { .. }, _) => Role::Uncommitted,
        (Standing::BeforeStart, _) => Role::Expired,
        (_, Some(_)) if !hit.has_value => Role::Tombstone,
        (_, Some(key)) if disposal.is_compacted && !disposal.is_current(key, hit.offset)? => {
            Role::Superseded
        }
        _ => Role::Live,
    })
}
