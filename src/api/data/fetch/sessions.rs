//! The fetch sessions of a server, in bounded memory. A client that gets none sends whole requests.

use std::collections::HashMap;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::FetchRequest;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::session::Session;
use crate::api::Context;
use crate::api::data::TOPIC_ID_VERSION;

/// The epochs of a whole request: one that asks for a session, and one that does not.
const FIRST_EPOCH: i32 = 0;
const NO_EPOCH: i32 = -1;
const BYTES_MAX: usize = 64 << 20;
/// A session that has not been used for this long gives way to a new one.
const IDLE_MS: i64 = 120_000;
const CLOSED: i64 = i64::MIN;

#[derive(Default)]
pub struct FetchSessions(Mutex<Table>);

#[derive(Default)]
struct Table {
    slots: HashMap<i32, Slot>,
    bytes: usize,
}

struct Slot {
    user: String,
    has_topic_ids: bool,
    next_epoch: i32,
    /// Or [`CLOSED`].
    used_ms: i64,
    bytes: usize,
    session: Arc<tokio::sync::Mutex<Session>>,
}

/// A session's id, and the use of it for one request.
pub(super) type Lease = (i32, OwnedMutexGuard<Session>);

impl FetchSessions {
    /// The request's session, brought up to date with it, if it has or gets one.
    pub(super) fn lease(
        &self,
        context: &Context,
        request: &FetchRequest,
    ) -> Result<Option<Lease>, ResponseError> {
        let (id, now_ms) = (request.session_id, context.broker.clock.liveness_ms());
        let lease = match request.session_epoch {
            NO_EPOCH if id <= 0 => return Ok(None),
            NO_EPOCH | FIRST_EPOCH => {
                self.close(context, id, now_ms);
                let is_wanted = request.session_epoch == FIRST_EPOCH;
                is_wanted.then(|| self.open(context, now_ms)).flatten()
            }
            _ => Some(self.0.lock().resume(context, request, now_ms)?),
        };
        let Some((id, mut session)) = lease else {
            return Ok(None);
        };
        let bytes_max = session.bytes + session.growth(request);
        let has_room = self.0.lock().resize(id, bytes_max);
        if has_room {
            session.update(request, now_ms);
            self.0.lock().resize(id, session.bytes);
            if !session.is_empty() {
                return Ok(Some((id, session)));
            }
        }
        drop(session);
        self.close(context, id, now_ms);
        match has_room || request.session_epoch == FIRST_EPOCH {
            true => Ok(None),
            false => Err(ResponseError::FetchSessionIdNotFound),
        }
    }

    fn open(&self, context: &Context, now_ms: i64) -> Option<Lease> {
        let mut table = self.0.lock();
        let id = (getrandom::u32().ok()? >> 1).cast_signed();
        let is_full = table.slots.len() >= context.broker.config.network.fetch_sessions_max;
        if is_full || id == 0 || table.slots.contains_key(&id) {
            return None;
        }
        let slot = table.slots.entry(id).or_insert(Slot {
            user: context.caller.user().to_owned(),
            has_topic_ids: context.version >= TOPIC_ID_VERSION,
            next_epoch: 1,
            used_ms: now_ms,
            bytes: 0,
            session: Arc::default(),
        });
        Some((id, slot.session.clone().try_lock_owned().ok()?))
    }

    /// Ends this session and the idle ones. One that a waiting fetch holds still takes its memory,
    /// so it counts until a later call.
    fn close(&self, context: &Context, id: i32, now_ms: i64) {
        let mut table = self.0.lock();
        if let Some(slot) = table.slot_of(context, id) {
            slot.used_ms = CLOSED;
        }
        let ended = Vec::from_iter(table.slots.extract_if(|_, slot| {
            slot.used_ms < now_ms - IDLE_MS && Arc::strong_count(&slot.session) == 1
        }));
        table.bytes -= ended.iter().map(|(_, slot)| slot.bytes).sum::<usize>();
        // The lock first, since dropping a large session takes long.
        drop((table, ended));
    }
}

impl Table {
    /// Another user's is as good as unknown.
    fn slot_of(&mut self, context: &Context, id: i32) -> Option<&mut Slot> {
        let slot = self.slots.get_mut(&id);
        slot.filter(|slot| slot.used_ms != CLOSED && slot.user == context.caller.user())
    }

    fn resume(
        &mut self,
        context: &Context,
        request: &FetchRequest,
        now_ms: i64,
    ) -> Result<Lease, ResponseError> {
        let (id, unknown) = (request.session_id, ResponseError::FetchSessionIdNotFound);
        let slot = self.slot_of(context, id).ok_or(unknown)?;
        if slot.next_epoch != request.session_epoch {
            return Err(ResponseError::InvalidFetchSessionEpoch);
        }
        if slot.has_topic_ids != (context.version >= TOPIC_ID_VERSION) {
            return Err(ResponseError::FetchSessionTopicIdError);
        }
        // A fetch of a connection that the client has given up may still be waiting.
        let session = slot.session.clone().try_lock_owned().or(Err(unknown))?;
        (slot.next_epoch, slot.used_ms) = (slot.next_epoch.checked_add(1).unwrap_or(1), now_ms);
        Ok((id, session))
    }

    /// Whether there is room.
    fn resize(&mut self, id: i32, bytes: usize) -> bool {
        match self.slots.get_mut(&id) {
            Some(slot) if self.bytes - slot.bytes + bytes <= BYTES_MAX => {
                self.bytes = self.bytes - slot.bytes + bytes;
                slot.bytes = bytes;
                true
            }
            _ => false,
        }
    }
}
