//! The request header, and dispatch on it.

use bytes::Bytes;
use kafka_protocol::messages::ApiKey;

use super::reader::Reader;
use super::{Api, Charge, Context, Refusal, Reply, security, table};

/// A frame whose header has been read.
#[derive(Debug)]
pub struct Request {
    pub api: &'static Api,
    version: i16,
    correlation_id: i32,
    client_id: Option<Bytes>,
    body: Bytes,
}

impl Request {
    /// Reads the header of `frame`, which has no length prefix, if its client may send it.
    pub fn parse(frame: Bytes, context: &Context) -> Result<Self, Refusal> {
        if context.login.expects_bare_message() {
            return Ok(Self {
                api: security::BARE_MESSAGE,
                version: 0,
                correlation_id: 0,
                client_id: None,
                body: frame,
            });
        }
        let mut reader = Reader {
            rest: frame,
            // Even a flexible header gives the client id the old way.
            is_flexible: false,
        };
        let (key, version) = (reader.int16()?, reader.int16()?);
        let correlation_id = reader.int32()?;
        context
            .login
            .permit(key, || context.broker.clock.liveness_ms())?;
        let api = table::find(key).ok_or(Refusal::Unsupported { key, version })?;
        let mut client_id = None;
        if api.versions.contains(&version) {
            client_id = reader.nullable_string()?;
            reader.is_flexible = (api.header_version)(version) >= 2;
            reader.skip_tagged_fields()?;
        } else if key != ApiKey::ApiVersions as i16 {
            // ApiVersions alone answers every version, to say which ones to use.
            return Err(Refusal::Unsupported { key, version });
        }
        Ok(Self {
            api,
            version,
            correlation_id,
            client_id,
            body: reader.rest,
        })
    }

    /// Runs the handler. `charge` is for the frame, and lasts as long as the handler does.
    pub async fn answer(
        self,
        context: &mut Context,
        charge: Option<Charge>,
    ) -> Result<Reply, Refusal> {
        context.frame = charge;
        context.is_cancellable = self.api.is_cancellable;
        let client_id = self.client_id.as_deref().unwrap_or_default();
        context.begin(self.version, self.correlation_id, client_id);
        let reply = (self.api.serve)(context, self.body).await;
        context.end();
        reply
    }
}
