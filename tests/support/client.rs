//! One blocking connection that sends any request at any version. `requests.rs` adds shorthands.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use bytes::Bytes;
use kafka_protocol::messages::{RequestHeader, ResponseHeader, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};

use super::PATIENCE;

/// A protocol string. `.into()` makes a `GroupId` or a `TransactionalId` of it.
pub fn text(string: &str) -> StrBytes {
    StrBytes::from_string(string.to_owned())
}

pub fn topic_name(name: &str) -> TopicName {
    TopicName(text(name))
}

/// A connection to lastword or to Kafka.
pub struct Client<S = TcpStream> {
    /// The client id of its requests.
    pub id: &'static str,
    stream: S,
    last_correlation_id: i32,
}

impl Client {
    #[track_caller]
    pub fn connect(address: &str) -> Client {
        Client::try_connect(address).expect("cannot connect to the broker")
    }

    pub fn try_connect(address: &str) -> io::Result<Client> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Client::over(stream))
    }
}

impl<S: Read + Write> Client<S> {
    /// Speaks over a stream of the caller's making, such as a TLS session.
    pub fn over(stream: S) -> Self {
        Client {
            id: "lastword-test",
            stream,
            last_correlation_id: 0,
        }
    }

    pub fn stream(&mut self) -> &mut S {
        &mut self.stream
    }

    /// Sends a request and returns its answer.
    #[track_caller]
    pub fn call<R: Request>(&mut self, version: i16, request: &R) -> R::Response {
        match self.try_call(version, request) {
            Ok(response) => response,
            Err(error) => panic!("no answer to API {} v{version}: {error}", R::KEY),
        }
    }

    #[track_caller]
    pub fn try_call<R: Request>(&mut self, version: i16, request: &R) -> io::Result<R::Response> {
        let sent = self.send(version, request)?;
        let (answered, response) = self.receive::<R>(version)?;
        assert_eq!(answered, sent, "the answer is to another request");
        Ok(response)
    }

    /// Sends a request without waiting, and returns its correlation id.
    pub fn send<R: Request>(&mut self, version: i16, request: &R) -> io::Result<i32> {
        let frame = self.encode(version, request);
        self.write_frame(&frame)?;
        Ok(self.last_correlation_id)
    }

    /// Reads the next answer and its correlation id. An answer that is malformed fails the test.
    #[track_caller]
    pub fn receive<R: Request>(&mut self, version: i16) -> io::Result<(i32, R::Response)> {
        let mut frame = self.read_frame()?;
        let header_version = R::Response::header_version(version);
        let header = ResponseHeader::decode(&mut frame, header_version).unwrap();
        let response = R::Response::decode(&mut frame, version).unwrap();
        assert!(
            frame.is_empty(),
            "bytes follow the answer to API {} v{version}",
            R::KEY
        );
        Ok((header.correlation_id, response))
    }

    /// The header and body of the next request, without the length that goes before them.
    pub fn encode<R: Request>(&mut self, version: i16, request: &R) -> Vec<u8> {
        self.last_correlation_id += 1;
        let mut frame = Vec::new();
        RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(self.last_correlation_id)
            .with_client_id(Some(text(self.id)))
            .encode(&mut frame, R::header_version(version))
            .unwrap();
        request.encode(&mut frame, version).unwrap();
        frame
    }

    /// Writes `frame` behind its length.
    pub fn write_frame(&mut self, frame: &[u8]) -> io::Result<()> {
        let length = u32::try_from(frame.len()).unwrap().to_be_bytes();
        self.stream.write_all(&[&length, frame].concat())?;
        self.stream.flush()
    }

    pub fn read_frame(&mut self) -> io::Result<Bytes> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.stream.read_exact(&mut frame)?;
        Ok(frame.into())
    }

    /// Reads on, and says whether the broker closed the connection rather than answered or stalled.
    pub fn is_closed_by_broker(&mut self) -> bool {
        use io::ErrorKind::{TimedOut, WouldBlock};
        self.read_frame()
            .is_err_and(|error| !matches!(error.kind(), TimedOut | WouldBlock))
    }
}
