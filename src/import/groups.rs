//! Giving a group the offsets that it has in the source.

use super::fault::Fault;
use super::survey::Positions;
use crate::broker::Broker;
use crate::group::{
    CommitOptions, CommitRequest, FetchRequest, GroupError, MemberIdentity, NewOffset,
};

/// The group's offsets here, in the topics that `is_copied` accepts.
pub async fn positions(
    broker: &Broker,
    group: &str,
    is_copied: impl Fn(&str) -> bool,
) -> Result<Positions, Fault> {
    let request = FetchRequest {
        group_id: group.to_owned(),
        member_id: None,
        member_epoch: -1,
        topics: None,
        require_stable: false,
    };
    let mut positions = Positions::new();
    for topic in broker.groups.fetch_offsets(&request).await.map_err(fault)? {
        for (index, found) in topic
            .partitions
            .into_iter()
            .filter(|_| is_copied(&topic.topic))
        {
            let position = found.map_err(fault)?.map(|it| (it.offset, it.metadata));
            positions.extend(position.map(|it| ((topic.topic.to_string(), index), it)));
        }
    }
    Ok(positions)
}

/// Makes those offsets equal to `wanted`, and reads them back.
pub async fn copy(
    broker: &Broker,
    group: &str,
    wanted: &Positions,
    is_copied: impl Fn(&str) -> bool,
) -> Result<(), Fault> {
    let stale = positions(broker, group, &is_copied).await?;
    let stale = stale.keys().filter(|place| !wanted.contains_key(place));
    let stale = Vec::from_iter(stale.map(|(topic, index)| (topic.as_str(), *index)));
    let mut results = Vec::new();
    if !stale.is_empty() {
        results = broker
            .groups
            .delete_offsets(group, &stale)
            .await
            .map_err(fault)?;
    }
    // Even if they are unchanged, since their retention counts from the commit.
    if !wanted.is_empty() {
        let request = commit(group, wanted);
        results.extend(
            broker
                .groups
                .commit_offsets(request, CommitOptions::default())
                .await,
        );
    }
    results
        .into_iter()
        .collect::<Result<(), _>>()
        .map_err(fault)?;
    match positions(broker, group, is_copied).await? == *wanted {
        true => Ok(()),
        false => Err(Fault::refused(
            "its offsets were not stored as they were given",
        )),
    }
}

fn commit(group: &str, positions: &Positions) -> CommitRequest {
    let offsets = positions
        .iter()
        .map(|((topic, index), (offset, metadata))| NewOffset {
            topic: topic.as_str().into(),
            partition: *index,
            offset: *offset,
            // With the source's, a consumer would wait for ever for this broker to reach it.
            leader_epoch: -1,
            metadata: metadata.clone(),
        });
    CommitRequest {
        group_id: group.to_owned(),
        identity: MemberIdentity {
            member_id: String::new(),
            instance_id: None,
            generation: -1,
        },
        offsets: offsets.collect(),
        transaction: None,
    }
}

fn fault(error: GroupError) -> Fault {
    match error {
        GroupError::UnknownMember | GroupError::SubscribedToTopic => Fault::refused(
            "it had members when the copy was last served. Serve it until they have left",
        ),
        GroupError::Unavailable | GroupError::TimedOut => Fault::Failed(
            "cannot store the groups' offsets: the disk is full, or failing".to_owned(),
        ),
        other => Fault::refused(other),
    }
}
