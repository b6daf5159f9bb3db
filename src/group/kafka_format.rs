//! The keys and values of Kafka's `__consumer_offsets`, in the newest versions that have no tagged
//! fields. Lag monitors decode them by hand, and many know no later ones.

use bytes::BufMut;

use super::record::{ClassicState, Committed};

const OFFSET_KEY: i16 = 1;
const GROUP_KEY: i16 = 2;
const VALUE_VERSION: i16 = 3;
/// The only version with room for a retention that the client chose.
const EXPIRING_OFFSET_VERSION: i16 = 1;

pub fn offset_key(group: &str, topic: &str, partition: i32) -> Vec<u8> {
    let mut out = OFFSET_KEY.to_be_bytes().to_vec();
    put_string(&mut out, Some(group));
    put_string(&mut out, Some(topic));
    out.put_i32(partition);
    out
}

pub fn offset_value(committed: &Committed) -> Vec<u8> {
    let version = (committed.expires_ms).map_or(VALUE_VERSION, |_| EXPIRING_OFFSET_VERSION);
    let mut out = version.to_be_bytes().to_vec();
    out.put_i64(committed.offset);
    if version == VALUE_VERSION {
        out.put_i32(committed.leader_epoch);
    }
    put_string(&mut out, Some(&committed.metadata));
    out.put_i64(committed.committed_ms);
    if let Some(expires_ms) = committed.expires_ms {
        out.put_i64(expires_ms);
    }
    out
}

pub fn group_key(group: &str) -> Vec<u8> {
    let mut out = GROUP_KEY.to_be_bytes().to_vec();
    put_string(&mut out, Some(group));
    out
}

/// `saved_ms` is when the state was written, which is when a group with members became stable.
pub fn group_value(state: &ClassicState, saved_ms: i64) -> Vec<u8> {
    let has_members = !state.members.is_empty();
    let mut out = VALUE_VERSION.to_be_bytes().to_vec();
    put_string(&mut out, Some(&state.protocol_type));
    out.put_i32(state.generation);
    put_string(&mut out, has_members.then_some(&state.protocol));
    put_string(&mut out, has_members.then_some(&state.leader));
    out.put_i64(match has_members {
        true => saved_ms,
        false => state.empty_since_ms,
    });
    out.put_i32(state.members.len() as i32);
    for (id, member) in &state.members {
        put_string(&mut out, Some(id));
        put_string(&mut out, member.instance_id.as_deref());
        put_string(&mut out, Some(&member.client.id));
        put_string(&mut out, Some(&member.client.host));
        out.put_i32(member.rebalance_timeout_ms);
        out.put_i32(member.session_timeout_ms);
        let chosen = member.protocols.iter().find(|it| it.name == state.protocol);
        put_bytes(&mut out, chosen.map_or(&[], |it| &it.metadata));
        put_bytes(&mut out, &member.assignment);
    }
    out
}

/// A string that is longer than its length field can say is cut.
fn put_string(out: &mut Vec<u8>, text: Option<&str>) {
    let text = text.map(|it| &it[..it.floor_char_boundary(i16::MAX as usize)]);
    out.put_i16(text.map_or(-1, |it| it.len() as i16));
    out.put_slice(text.unwrap_or_default().as_bytes());
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    out.put_i32(bytes.len() as i32);
    out.put_slice(bytes);
}
