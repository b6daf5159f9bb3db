//! What a handler knows of its connection and of the request in hand.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::{BrokerId, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};

use super::data::Covers;
use super::security::Login;
use super::{Budget, Charge, Part, Refusal, Reply, guard};
use crate::auth::Realm;
use crate::broker::Broker;

/// About what a decoded field and its part of the answer take.
const FIELD_BYTES: usize = 64;
/// A request with no more fields than this is not charged for them.
const FREE_FIELDS: usize = 1024;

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
    pub(super) login: Login,
    pub(super) budget: Arc<Budget>,
    /// What the decoded request takes, if it is large.
    pub(super) decoded: Option<Charge>,
    /// What the frame takes, if it is large.
    pub(super) frame: Option<Charge>,
    pub(super) last_covers: Covers,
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
            budget,
            decoded: None,
            frame: None,
            last_covers: Covers::default(),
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

    /// Resolves when the request in hand, by waiting, keeps memory from other requests for too long.
    pub(super) async fn crowded_out(&self) {
        let charges = || self.frame.iter().chain(&self.decoded);
        if charges().next().is_none() {
            return std::future::pending().await;
        }
        let mut waited_ms = 0;
        while !charges().any(|charge| charge.has_outstayed(waited_ms)) {
            tokio::time::sleep(Duration::from_millis(Budget::PATIENCE_STEP_MS as u64)).await;
            waited_ms += Budget::PATIENCE_STEP_MS;
        }
    }

    pub(super) async fn decode<M: Decodable>(&mut self, body: Bytes) -> Result<M, Refusal> {
        self.decode_with(guard::decode, body).await
    }

    /// Decodes the request's body, waiting first if large requests have used up their memory.
    /// `decode` also returns the number of fields.
    pub(super) async fn decode_with<M>(
        &mut self,
        decode: impl Fn(&Bytes, i16) -> Result<(M, usize), Refusal>,
        body: Bytes,
    ) -> Result<M, Refusal> {
        let (mut request, fields) = decode(&body, self.version)?;
        if fields > FREE_FIELDS {
            if !self.budget.decoded.has_room() {
                drop(request);
                self.budget.decoded.room().await;
                (request, _) = decode(&body, self.version)?;
            }
            let charge = self.decoded.insert(self.budget.decoded.charge());
            charge.add(fields * FIELD_BYTES);
        }
        Ok(request)
    }

    /// Frames `response` as the answer to the request in hand.
    pub(super) fn encode<M>(&self, response: &M) -> Result<Reply, Refusal>
    where
        M: Encodable + HeaderVersion,
    {
        let encode = || {
            let mut frame = Vec::with_capacity(9 + response.compute_size(self.version)?);
            frame.extend_from_slice(&[0; 4]);
            ResponseHeader::default()
                .with_correlation_id(self.correlation_id)
                .encode(&mut frame, M::header_version(self.version))?;
            response.encode(&mut frame, self.version).map(|()| frame)
        };
        let mut frame = encode().map_err(|error| Refusal::Unencodable(error.to_string()))?;
        let size = i32::try_from(frame.len() - 4)
            .map_err(|_| Refusal::Unencodable("it is larger than 2 GiB".to_owned()))?;
        frame[..4].copy_from_slice(&size.to_be_bytes());
        Ok(Reply::new(vec![Part::Bytes(frame.into())], &self.budget))
    }
}
