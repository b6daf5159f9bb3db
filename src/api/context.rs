//! What a handler knows of its connection and of the request in hand.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::messages::{BrokerId, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};

use super::{Budget, Charge, Refusal, Reply, guard};
use crate::broker::Broker;

/// About what a decoded field and its part of the answer take.
const FIELD_BYTES: usize = 64;
/// A request with no more fields than this is not charged for them.
const FREE_FIELDS: usize = 1024;

/// A listener, as its clients see it.
#[derive(Debug)]
pub struct Endpoint {
    pub name: String,
    pub node_id: BrokerId,
    /// The advertised host.
    pub host: StrBytes,
    /// The advertised port.
    pub port: i32,
}

/// One for each connection, updated for each request.
pub struct Context {
    pub broker: Arc<Broker>,
    /// The listener that the client came in on.
    pub listener: Arc<Endpoint>,
    pub peer: SocketAddr,
    /// Who the client has proved to be, or `ANONYMOUS`.
    pub user: String,
    /// The request's API version.
    pub version: i16,
    /// The request's client id. The client chose it, so log it with `{:?}`.
    pub client_id: String,
    pub(super) correlation_id: i32,
    pub(super) budget: Arc<Budget>,
    /// What the decoded request takes, if it is large.
    pub(super) decoded: Option<Charge>,
}

impl Context {
    pub fn new(
        broker: Arc<Broker>,
        listener: Arc<Endpoint>,
        budget: Arc<Budget>,
        peer: SocketAddr,
    ) -> Self {
        Self {
            broker,
            listener,
            peer,
            user: "ANONYMOUS".to_owned(),
            version: 0,
            client_id: String::new(),
            correlation_id: 0,
            budget,
            decoded: None,
        }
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
    }

    /// Decodes the request's body, waiting first if large requests have used up their memory.
    pub(super) async fn decode<M: Decodable>(&mut self, body: Bytes) -> Result<M, Refusal> {
        let (mut request, fields) = guard::decode(&body, self.version)?;
        if fields > FREE_FIELDS {
            if !self.budget.decoded.has_room() {
                drop(request);
                self.budget.decoded.room().await;
                (request, _) = guard::decode(&body, self.version)?;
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
        Ok(Reply::of_frame(frame))
    }
}
