//! What a handler knows of its connection and of the request in hand.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::{BrokerId, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};

use super::data::Covers;
use super::security::Login;
use super::{Budget, Charge, Part, Refusal, Reply, bounded};
use crate::auth::Realm;
use crate::broker::Broker;
use crate::store::Pipeline;

/// About what a decoded field and its part of the answer take.
const FIELD_BYTES: usize = 64;

/// A listener, as its clients see it.
pub struct Endpoint {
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
    pub user: String,
    /// The request's API version.
    pub version: i16,
    /// The request's client id. The client chose it, so log it with `{:?}`.
    pub client_id: String,
    pub(super) correlation_id: i32,
    pub(super) is_cancellable: bool,
    pub(super) login: Login,
    pub(super) budget: Arc<Budget>,
    /// What the decoded request takes, if it is large.
    pub(super) decoded: Option<Charge>,
    /// What the frame takes, if it is large.
    pub(super) frame: Option<Charge>,
    pub(super) last_covers: Covers,
    pub(super) pipeline: Pipeline,
}

impl Context {
    pub fn new(
        broker: Arc<Broker>,
        listener: Endpoint,
        budget: Arc<Budget>,
        peer: SocketAddr,
    ) -> Self {
        Self {
            broker,
            login: Login::new(listener.realm.is_some()),
            listener,
            peer,
            user: "ANONYMOUS".to_owned(),
            version: 0,
            client_id: String::new(),
            correlation_id: 0,
            is_cancellable: false,
            budget,
            decoded: None,
            frame: None,
            last_covers: Covers::default(),
            pipeline: Pipeline::default(),
        }
    }

    /// Whether the client has logged in, or need not.
    pub fn is_admitted(&self) -> bool {
        self.login.is_admitted()
    }

    pub(super) fn begin(&mut self, version: i16, correlation_id: i32, client_id: &[u8]) {
        self.version = version;
        self.correlation_id = correlation_id;
        if self.client_id.as_bytes() != client_id {
            self.client_id = String::from_utf8_lossy(client_id).into_owned();
        }
    }

    pub(super) fn end(&mut self) {
        self.decoded = None;
        self.frame = None;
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
        let request = self.decode_with(bounded::decode, body, frame_bytes).await;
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
    pub(super) fn encode<M: Encodable + HeaderVersion>(
        &self,
        response: &M,
    ) -> Result<Reply, Refusal> {
        encode(response, self.version, self.correlation_id, &self.budget)
    }
}

pub(super) fn encode<M: Encodable + HeaderVersion>(
    response: &M,
    version: i16,
    correlation_id: i32,
    budget: &Budget,
) -> Result<Reply, Refusal> {
    let encode = || {
        let mut frame = Vec::with_capacity(9 + response.compute_size(version)?);
        frame.extend_from_slice(&[0; 4]);
        ResponseHeader::default()
            .with_correlation_id(correlation_id)
            .encode(&mut frame, M::header_version(version))?;
        response.encode(&mut frame, version).map(|()| frame)
    };
    let mut frame = encode().map_err(|error| Refusal::Unencodable(error.to_string()))?;
    let size = i32::try_from(frame.len() - 4)
        .map_err(|_| Refusal::Unencodable("it is larger than 2 GiB".to_owned()))?;
    frame[..4].copy_from_slice(&size.to_be_bytes());
    Ok(Reply::new(vec![Part::Bytes(frame.into())], budget))
}
