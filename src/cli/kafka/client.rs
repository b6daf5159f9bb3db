//! A small blocking Kafka client. It stays on its first connection: there is only one broker.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use bytes::Bytes;
use clap::Args;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::{
    DescribeConfigsRequest, MetadataRequest, MetadataResponse, RequestHeader, ResponseHeader,
};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};

use super::Failure;
use crate::config::{Source, Sources};

/// Kafka's tools try for this long, and init jobs count on that to outwait the broker's start.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
const ANSWER_BYTES_MAX: u64 = 100 << 20;
pub(super) const TOPIC_RESOURCE: i8 = 2;

/// How to reach the broker.
#[derive(Args)]
pub(super) struct Target {
    /// The broker's listener; of several, the first that answers is used
    #[arg(long, value_name = "HOST:PORT", required = true, value_delimiter = ',')]
    bootstrap_server: Vec<String>,
    /// Client properties, of which default.api.timeout.ms and security.protocol are read
    #[arg(long, value_name = "FILE")]
    command_config: Option<PathBuf>,
}

impl Target {
    pub fn connect(&self) -> Result<Client, Failure> {
        let mut properties = Sources::default();
        if let Some(path) = &self.command_config {
            properties
                .add_file(path)
                .map_err(|error| error.to_string())?;
        }
        let property = |name| properties.text_of(name).map(str::trim);
        if property("security.protocol").is_some_and(|it| !it.eq_ignore_ascii_case("PLAINTEXT")) {
            return Err(
                "this stand-in speaks only PLAINTEXT; use `lastword health` as a health check, \
                        or Kafka's own tool"
                    .to_owned(),
            );
        }
        let patience = property("default.api.timeout.ms").and_then(|text| text.parse().ok());
        Client::connect(
            &self.bootstrap_server,
            patience.map_or(PATIENCE, Duration::from_millis),
        )
    }
}

pub(super) struct Client(TcpStream);

impl Client {
    /// Tries each server in turn, again and again, until one accepts or `patience` is over.
    pub fn connect(servers: &[String], patience: Duration) -> Result<Self, Failure> {
        let started = Instant::now();
        let patience = patience.max(RETRY_PAUSE);
        let mut failure = "no server was given".to_owned();
        for server in servers.iter().cycle() {
            let address = server
                .split_once("://")
                .map_or(server.as_str(), |(_, it)| it)
                .trim();
            match open(address, patience.min(Duration::from_secs(5))) {
                Ok(stream) => {
                    stream
                        .set_read_timeout(Some(patience))
                        .map_err(|error| error.to_string())?;
                    return Ok(Self(stream));
                }
                Err(error) => {
                    failure = format!("cannot connect to {address}: {error}");
                    if error.kind() == io::ErrorKind::InvalidInput || started.elapsed() >= patience
                    {
                        break;
                    }
                }
            }
            std::thread::sleep(RETRY_PAUSE);
        }
        Err(failure)
    }

    pub fn call<R: Request>(&mut self, version: i16, request: &R) -> Result<R::Response, Failure> {
        self.exchange(version, request).map_err(|error| {
            format!("no answer from the broker ({error}); is this a PLAINTEXT listener?")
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
        self.0.write_all(&frame)?;

        let mut length = [0; 4];
        self.0.read_exact(&mut length)?;
        let length = u64::from(u32::from_be_bytes(length));
        if length > ANSWER_BYTES_MAX {
            return Err("it does not speak Kafka's protocol".into());
        }
        let mut answer = Vec::new();
        (&self.0).take(length).read_to_end(&mut answer)?;
        let mut answer = Bytes::from(answer);
        ResponseHeader::decode(&mut answer, R::Response::header_version(version))?;
        Ok(R::Response::decode(&mut answer, version)?)
    }

    /// The broker and every topic.
    pub fn metadata(&mut self) -> Result<MetadataResponse, Failure> {
        self.call(12, &MetadataRequest::default().with_topics(None))
    }

    /// The broker alone.
    pub fn cluster(&mut self) -> Result<MetadataResponse, Failure> {
        self.call(
            12,
            &MetadataRequest::default().with_topics(Some(Vec::new())),
        )
    }

    /// The settings of a topic whose source `wanted` accepts, as sorted `name=value`.
    pub fn topic_settings(
        &mut self,
        topic: &str,
        wanted: impl Fn(i8) -> bool,
    ) -> Result<Vec<String>, Failure> {
        let resource = DescribeConfigsResource::default()
            .with_resource_type(TOPIC_RESOURCE)
            .with_resource_name(text(topic))
            .with_configuration_keys(None);
        let mut settings = Vec::new();
        for result in self
            .call(
                4,
                &DescribeConfigsRequest::default().with_resources(vec![resource]),
            )?
            .results
        {
            check(result.error_code, &result.error_message)?;
            let configs = result.configs.iter().filter(|it| wanted(it.config_source));
            settings.extend(
                configs.map(|it| format!("{}={}", it.name, it.value.as_deref().unwrap_or("null"))),
            );
        }
        settings.sort();
        Ok(settings)
    }
}

pub(super) fn is_not_default(source: i8) -> bool {
    source != Source::Default as i8
}

/// Connects to the first of the host's addresses that accepts.
pub(super) fn open(address: impl ToSocketAddrs, timeout: Duration) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("the name has no address");
    for address in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, timeout) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

pub(super) fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

/// Turns an answer's error code into the broker's own words.
pub(super) fn check(code: i16, message: &Option<StrBytes>) -> Result<(), Failure> {
    match (ResponseError::try_from_code(code), message.as_deref()) {
        (None, _) => Ok(()),
        (Some(error), None | Some("")) => Err(error.to_string()),
        (Some(_), Some(message)) => Err(message.to_owned()),
    }
}
