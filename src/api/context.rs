//! What a handler knows of its connection and of the request in hand.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::BrokerId;
use kafka_protocol::protocol::{Decodable, StrBytes};

use super::data::{FetchSessions, LastFetch};
use super::envelope::{Envelope, Response};
use super::header::Header;
use super::pace::Pace;
use super::security::Login;
use super::topics::Lookups;
use super::{Api, Budget, Charge, FIELDS_MAX, Refusal, Reply};
use crate::auth::acl::Operation;
use crate::auth::quota::{Quota, Throttle};
use crate::auth::{ANONYMOUS, Caller, Realm};
use crate::broker::Broker;
use crate::metrics::{Client, Meter};
use crate::store::Pipeline;
use crate::wire;

/// About what a decoded field and its part of the answer take.
const FIELD_BYTES: usize = 64;

/// A listener, as its clients see it.
pub struct Endpoint {
    pub name: String,
    pub node_id: BrokerId,
    /// The advertised host.
    pub host: StrBytes,
    /// The advertised port.
    pub port: i32,
    /// Whether answers pass through TLS, and so cannot be sent straight from a file.
    pub is_encrypted: bool,
    /// Who may log in, if the listener needs SASL.
    pub realm: Option<Arc<Realm>>,
}

/// One for each connection, updated for each request.
pub struct Context {
    pub broker: Arc<Broker>,
    /// The listener that the client came in on.
    pub listener: Endpoint,
    pub peer: SocketAddr,
    /// Who the client has proved to be, or `ANONYMOUS`.
    pub(super) caller: Caller,
    pub(super) api_key: i16,
    /// The request's API version.
    pub version: i16,
    /// The request's client id. The client chose it, so log it with `{:?}`.
    pub client_id: String,
    correlation_id: i32,
    /// The connection's entry in the traffic figures, and that of the request.
    pub(super) client: Client,
    meter: Option<Meter>,
    pub(super) pace: Pace,
    pub(super) lookups: Lookups,
    is_cancellable: bool,
    pub(super) login: Login,
    pub(super) budget: Arc<Budget>,
    /// What the decoded request takes, if it is large.
    pub(super) decoded: Option<Charge>,
    /// What the frame takes, if it is large.
    pub(super) frame: Option<Charge>,
    pub(super) frame_bytes: usize,
    pub(super) last_fetch: LastFetch,
    pub(super) fetch_sessions: Arc<FetchSessions>,
    pub(super) pipeline: Pipeline,
}

impl Context {
    pub fn new(
        broker: Arc<Broker>,
        listener: Endpoint,
        budget: Arc<Budget>,
        fetch_sessions: Arc<FetchSessions>,
        peer: SocketAddr,
    ) -> Self {
        let client = broker.traffic.connect(&listener.name, peer);
        if listener.realm.is_none() {
            client.set_user(ANONYMOUS);
        }
        Self {
            caller: broker.access.caller(ANONYMOUS, peer.ip()),
            client,
            meter: None,
            pace: Pace::new(Throttle::new(Arc::clone(&broker.quotas))),
            lookups: Lookups::Need(Operation::Describe),
            broker,
            login: Login::new(listener.realm.is_some()),
            listener,
            peer,
            api_key: -1,
            version: 0,
            client_id: String::new(),
            correlation_id: 0,
            is_cancellable: false,
            budget,
            decoded: None,
            frame: None,
            frame_bytes: 0,
            last_fetch: LastFetch::default(),
            fetch_sessions,
            pipeline: Pipeline::default(),
        }
    }

    /// Whether the client has logged in, or need not.
    pub fn is_admitted(&self) -> bool {
        self.login.is_admitted()
    }

    /// Notes who the client has proved to be.
    pub fn set_user(&mut self, user: &str) {
        self.caller = self.broker.access.caller(user, self.peer.ip());
        self.client.set_user(user);
        self.pace.throttle.reset();
    }

    /// How long to read nothing from the client, which has gone over a quota.
    pub fn take_mute(&mut self) -> Option<Duration> {
        self.pace.take_mute()
    }

    /// Resolves when any quota changes, which ends a mute.
    pub async fn quotas_changed(&self) {
        self.pace.throttle.outdated().await;
    }

    pub(super) fn begin(&mut self, api: &Api, header: &Header) {
        (self.version, self.correlation_id) = (header.version, header.correlation_id);
        self.api_key = api.key;
        self.is_cancellable = api.is_cancellable;
        self.lookups = Lookups::Need(Operation::Describe);
        self.frame_bytes = header.frame_bytes;
        self.meter = Some(self.client.request(api.key, api.name, self.frame_bytes));
        let client_id = header.client_id.as_deref().unwrap_or_default();
        if self.client_id.as_bytes() != client_id {
            self.client_id = String::from_utf8_lossy(client_id).into_owned();
            self.client.set_client_id(&self.client_id);
            self.pace.throttle.reset();
        }
        // Until then it could use up the quota of a client id that is not its own.
        match self.is_admitted() {
            true => (self.pace.throttle).refresh(self.caller.user(), &self.client_id),
            false => self.pace.throttle.reset(),
        }
    }

    pub(super) fn end(&mut self) {
        self.decoded = None;
        self.frame = None;
        self.meter = None;
    }

    /// Resolves when the request in hand, by waiting, keeps memory from others for too long.
    pub(super) async fn crowded_out(&self) {
        let Some(charge) = &self.decoded else {
            return std::future::pending().await;
        };
        let step = Duration::from_millis(Budget::RECHECK_MS.unsigned_abs());
        let mut waited_ms = 0;
        while !charge.has_outstayed(waited_ms) {
            tokio::time::sleep(step).await;
            waited_ms += Budget::RECHECK_MS;
        }
    }

    /// Runs a handler, and gives up on one that may be cancelled if it is crowded out.
    pub(super) async fn run<T>(&self, handler: impl Future<Output = T>) -> Result<T, Refusal> {
        tokio::select! {
            biased;
            response = handler => Ok(response),
            () = self.crowded_out(), if self.is_cancellable => Err(Refusal::CrowdedOut),
        }
    }

    /// Decodes any request but Produce. These may wait for long, so they stop counting among the
    /// frames, where they would hold up writes.
    pub(super) async fn decode<M: Decodable>(&mut self, body: Bytes) -> Result<M, Refusal> {
        let frame_bytes = self.frame.as_ref().map_or(0, Charge::bytes);
        let decode = |body: &Bytes, version| Ok(wire::decode(body, version, FIELDS_MAX)?);
        let request = self.decode_with(decode, body, frame_bytes).await;
        self.frame = None;
        request
    }

    /// Decodes the request's body, waiting first if large requests have used up their memory.
    /// `decode` also returns the number of fields, which are charged along with `other_bytes`.
    pub(super) async fn decode_with<M>(
        &mut self,
        decode: impl Fn(&Bytes, i16) -> Result<(M, usize), Refusal>,
        body: Bytes,
        other_bytes: usize,
    ) -> Result<M, Refusal> {
        let (mut request, fields) = decode(&body, self.version)?;
        let bytes = fields * FIELD_BYTES + other_bytes;
        if bytes > Budget::FREE_BYTES {
            if !self.budget.decoded.has_room() {
                drop(request);
                self.budget.decoded.room().await;
                (request, _) = decode(&body, self.version)?;
            }
            self.decoded.insert(self.budget.decoded.charge()).add(bytes);
        }
        Ok(request)
    }

    /// Frames `response` as the answer to the request in hand.
    pub(super) fn answer<M: Response>(&mut self, response: M) -> Result<Reply, Refusal> {
        self.envelope(None).seal(response)
    }

    /// Settles the quotas for the request in hand, given the bytes that count against one.
    pub(super) fn envelope(&mut self, bytes: Option<(Quota, usize)>) -> Envelope {
        Envelope {
            version: self.version,
            correlation_id: self.correlation_id,
            throttle_ms: self.pace.settle(bytes, &self.client),
            budget: Arc::clone(&self.budget),
            meter: self.meter.take().expect("a request has one answer"),
        }
    }
}
