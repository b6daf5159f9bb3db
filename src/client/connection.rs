//! One connection to one broker.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};

use super::{ClientSettings, check, login, text};
use crate::{tls, wire};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const ANSWER_TIMEOUT_MIN: Duration = Duration::from_millis(100);
/// Below the length that TLS, HTTP or SSH would seem to announce.
const ANSWER_BYTES_MAX: u32 = 256 << 20;
/// Enough to describe a million partitions.
const ANSWER_FIELDS_MAX: usize = 20_000_000;

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

/// After an error it is of no more use.
pub struct Connection {
    stream: Box<dyn Stream>,
    address: String,
    protocol: &'static str,
    /// What the broker serves, by API key.
    versions: HashMap<i16, RangeInclusive<i16>>,
}

impl Connection {
    /// Makes an open socket ready for requests.
    pub fn over(
        socket: TcpStream,
        address: &str,
        settings: &ClientSettings,
    ) -> Result<Self, String> {
        let stream = secure(socket, address, settings)
            .map_err(|error| format!("cannot connect to {address}: {}", tls::explain(&error)))?;
        let mut connection = Self {
            stream,
            address: address.to_owned(),
            protocol: settings.protocol(),
            versions: HashMap::new(),
        };
        let answer = connection.call(0, &ApiVersionsRequest::default())?;
        check(answer.error_code, &None)?;
        let apis = answer.api_keys.iter();
        connection.versions =
            (apis.map(|it| (it.api_key, it.min_version..=it.max_version))).collect();
        if let Some(login) = &settings.login {
            login::log_in(&mut connection, login)
                .map_err(|why| format!("cannot log in to {address} as {:?}: {why}", login.user))?;
        }
        Ok(connection)
    }

    pub fn to(address: &str, settings: &ClientSettings) -> Result<Self, String> {
        let socket = open(address, CONNECT_TIMEOUT);
        let socket = socket.map_err(|error| format!("cannot connect to {address}: {error}"))?;
        Self::over(socket, address, settings)
    }

    /// The newest of `ours` that the broker serves.
    pub fn version_of<R: Request>(&self, ours: RangeInclusive<i16>) -> Result<i16, String> {
        let theirs = self.versions.get(&R::KEY);
        let shared = ours
            .rev()
            .find(|it| theirs.is_some_and(|all| all.contains(it)));
        shared.ok_or_else(|| {
            let api = ApiKey::try_from(R::KEY).map(|it| format!("{it:?}"));
            let (address, api) = (&self.address, api.unwrap_or_default());
            format!("{address} serves no version of {api} that lastword can use")
        })
    }

    pub fn call<R: Request>(&mut self, version: i16, request: &R) -> Result<R::Response, String> {
        self.exchange(version, request).map_err(|error| {
            let (address, protocol) = (&self.address, self.protocol);
            let why = match error.downcast_ref::<io::Error>() {
                Some(it) if it.kind() == io::ErrorKind::UnexpectedEof => "it hung up".to_owned(),
                Some(it) if it.kind() == io::ErrorKind::WouldBlock => "timed out".to_owned(),
                _ => error.to_string(),
            };
            format!("no answer from {address} ({why}); is this a {protocol} listener?")
        })
    }

    fn exchange<R: Request>(
        &mut self,
        version: i16,
        request: &R,
    ) -> Result<R::Response, Box<dyn std::error::Error>> {
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_client_id(Some(text("lastword")));
        let mut frame = vec![0; 4];
        header.encode(&mut frame, R::header_version(version))?;
        request.encode(&mut frame, version)?;
        let length = u32::try_from(frame.len() - 4)?;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        let mut answer = self.round_trip(&frame)?;
        ResponseHeader::decode(&mut answer, R::Response::header_version(version))?;
        Ok(wire::decode(&answer, version, ANSWER_FIELDS_MAX)?.0)
    }

    fn round_trip(&mut self, frame: &[u8]) -> io::Result<Bytes> {
        self.stream.write_all(frame)?;
        self.stream.flush()?;
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let length = u32::from_be_bytes(length);
        if length > ANSWER_BYTES_MAX {
            return Err(io::Error::other("it does not speak Kafka's protocol"));
        }
        let mut answer = vec![0; length as usize];
        self.stream.read_exact(&mut answer)?;
        Ok(answer.into())
    }
}

fn secure(
    mut socket: TcpStream,
    address: &str,
    settings: &ClientSettings,
) -> io::Result<Box<dyn Stream>> {
    // A broker that has gone silent must leave time to ask another.
    let timeout = Some((settings.patience / 2).max(ANSWER_TIMEOUT_MIN));
    socket.set_read_timeout(timeout)?;
    socket.set_write_timeout(timeout)?;
    socket.set_nodelay(true)?;
    let Some(config) = &settings.tls else {
        return Ok(Box::new(socket));
    };
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    let host = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
    let session = ClientConnection::new(config.clone(), host.map_err(io::Error::other)?);
    let mut session = session.map_err(io::Error::other)?;
    session
        .complete_io(&mut socket)
        .map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => {
                io::Error::other("it hung up during the handshake; does this listener have TLS?")
            }
            _ => error,
        })?;
    Ok(Box::new(StreamOwned::new(session, socket)))
}

/// Connects to the first of the host's addresses that accepts.
pub fn open(address: impl ToSocketAddrs, timeout: Duration) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("the name has no address");
    for address in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, timeout) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
