//! Request frames, through the real handlers of a broker that has data, groups and transactions.
//!
//! An input is a few frames of one connection, each behind a 16-bit length. Whatever they do, every
//! answer must be encodable, and the broker must start again on what they left.

use bytes::{Buf, Bytes};
use kafka_protocol::messages::{ApiKey, JoinGroupResponse};
use kafka_protocol::protocol::Decodable;

use super::sandbox::{FIXTURE, Sandbox, disk_with, runtime};
use super::{Target, batch, samples};
use crate::api::Refusal;

/// Request frames.
pub const REQUESTS: Target = Target { run, seeds };

const FRAMES_MAX: usize = 8;

fn run(input: &[u8]) -> bool {
    let disk = disk_with(&FIXTURE.files);
    runtime().block_on(async {
        let mut sandbox = Sandbox::start(&disk).await.unwrap();
        let written_before = disk.bytes_written();
        let outcome = converse(&mut sandbox, input).await;
        assert!(
            !matches!(outcome, Err(Refusal::Unencodable(_))),
            "{outcome:?}"
        );
        let has_written = disk.bytes_written() > written_before;
        if has_written {
            sandbox.pass_deadlines().await;
        }
        sandbox.broker.shutdown().await;
        if has_written {
            Sandbox::start(&disk).await.unwrap().broker.shutdown().await;
        }
        // The samples cover all that the protocol crate has, which is more than is served.
        matches!(outcome, Ok(()) | Err(Refusal::Unsupported { .. }))
    })
}

async fn converse(sandbox: &mut Sandbox, mut input: &[u8]) -> Result<(), Refusal> {
    let mut member_id = Vec::new();
    for _ in 0..FRAMES_MAX {
        let Ok(length) = input.try_get_u16() else {
            break;
        };
        let frame = input.copy_to_bytes(input.len().min(length.into()));
        let mut frame = with_fixtures_ids(frame.into());
        replace(&mut frame, samples::MEMBER_ID.as_bytes(), &member_id);
        if frame.starts_with(&[0, ApiKey::Produce as u8]) {
            (0..frame.len()).for_each(|start| batch::fix_checksum(&mut frame[start..]));
        }
        let is_join = frame.starts_with(&[0, ApiKey::JoinGroup as u8, 0, 3]);
        let answer = sandbox.answer(frame.into()).await?;
        if is_join && let Some(body) = answer.get(8..) {
            let joined = JoinGroupResponse::decode(&mut Bytes::copy_from_slice(body), 3).unwrap();
            member_id = joined.member_id.as_bytes().to_vec();
        }
    }
    Ok(())
}

pub(super) fn with_fixtures_ids(mut frame: Vec<u8>) -> Vec<u8> {
    replace(&mut frame, &samples::TOPIC_ID, FIXTURE.topic_id.as_bytes());
    frame
}

pub(super) fn replace(frame: &mut [u8], stand_in: &[u8], real: &[u8]) {
    while real.len() == stand_in.len()
        && let Some(start) = frame
            .windows(real.len())
            .position(|bytes| bytes == stand_in)
    {
        frame[start..][..real.len()].copy_from_slice(real);
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let singles = samples::singles().into_iter().map(|frame| vec![frame]);
    let with_length = |frame: Vec<u8>| [&(frame.len() as u16).to_be_bytes(), &frame[..]].concat();
    let conversations = samples::conversations().into_iter().chain(singles);
    conversations
        .map(|frames| frames.into_iter().flat_map(with_length).collect())
        .collect()
}
