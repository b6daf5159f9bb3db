//! The request header, and dispatch on it.

use bytes::Bytes;
use kafka_protocol::messages::ApiKey;

use super::reader::Reader;
use super::{Api, Charge, Context, Refusal, Reply, pace, security, table};
use crate::auth::quota::Quota;

const LOGGED_BYTES_MAX: usize = 200;

/// A frame whose header has been read.
#[derive(Debug)]
pub struct Request {
    pub api: &'static Api,
    header: Header,
    body: Bytes,
}

#[derive(Debug, Default)]
pub(super) struct Header {
    pub version: i16,
    pub correlation_id: i32,
    pub client_id: Option<Bytes>,
    pub frame_bytes: usize,
}

impl Request {
    /// Reads the header of `frame`, which has no length prefix, if its client may send it.
    pub fn parse(frame: Bytes, context: &Context) -> Result<Self, Refusal> {
        let mut header = Header {
            frame_bytes: frame.len(),
            ..Header::default()
        };
        if context.login.expects_bare_message() {
            return Ok(Self {
                api: security::BARE_MESSAGE,
                header,
                body: frame,
            });
        }
        let mut reader = Reader {
            rest: frame,
            // Even a flexible header gives the client id the old way.
            is_flexible: false,
        };
        let (key, version) = (reader.int16()?, reader.int16()?);
        (header.version, header.correlation_id) = (version, reader.int32()?);
        context
            .login
            .permit(key, || context.broker.clock.liveness_ms())?;
        let Some(api) = table::find(key) else {
            return Err(unsupported(key, version, reader));
        };
        if api.versions.contains(&version) {
            header.client_id = reader.nullable_string()?;
            reader.is_flexible = (api.header_version)(version) >= 2;
            reader.skip_tagged_fields()?;
        } else if key != ApiKey::ApiVersions as i16 {
            // ApiVersions alone answers every version, to say which ones to use.
            return Err(unsupported(key, version, reader));
        }
        Ok(Self {
            api,
            header,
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
        context.begin(self.api, &self.header);
        drop(self.header);
        let is_timed = context.pace.throttle.has(Quota::Request);
        let serve = (self.api.serve)(context, self.body);
        let reply = if is_timed {
            let (reply, busy) = pace::timed(serve).await;
            // The next answer tells of any wait that this earns.
            (context.pace.throttle).charge(Quota::Request, busy.as_micros() as usize);
            reply
        } else {
            serve.await
        };
        context.end();
        reply
    }
}

/// `reader` is at the client id.
fn unsupported(key: i16, version: i16, mut reader: Reader) -> Refusal {
    let name = ApiKey::try_from(key).map_or(format!("API {key}"), |it| format!("{it:?}"));
    let client_id = reader.nullable_string().ok().flatten().unwrap_or_default();
    let client_id = String::from_utf8_lossy(&client_id[..client_id.len().min(LOGGED_BYTES_MAX)]);
    let why = match table::find(key).map(|api| api.versions.clone().into_inner()) {
        None => "that API is not served".to_owned(),
        Some((min, max)) if version > max => format!("only versions {min} to {max} are served"),
        Some((min, max)) => format!(
            "only versions {min} to {max} are served, as in Kafka 4: upgrade the client, or raise the Kafka version that it is told to speak"
        ),
    };
    Refusal::Unsupported(format!(
        "the client {client_id:?} sent {name} version {version}, and {why}"
    ))
}
