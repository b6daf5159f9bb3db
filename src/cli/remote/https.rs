//! TLS under the HTTP client. ureq's own takes no verifier, and would refuse the self-signed
//! certificates that `openssl req -x509` makes.

use std::io::{Read, Write};
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::config::Config;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, TcpConnector, Transport,
    TransportAdapter,
};
use ureq::{Agent, Error};

/// An agent whose every connection has TLS.
pub fn agent(config: Config, tls: ClientConfig) -> Agent {
    let connector = ().chain(TcpConnector::default()).chain(Tls(tls.into()));
    Agent::with_parts(config, connector, DefaultResolver::default())
}

#[derive(Debug)]
struct Tls(Arc<ClientConfig>);

impl<Tcp: Transport> Connector<Tcp> for Tls {
    type Out = Session;

    fn connect(&self, to: &ConnectionDetails, tcp: Option<Tcp>) -> Result<Option<Session>, Error> {
        let host = to.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let host =
            ServerName::try_from(host.to_owned()).map_err(|it| Error::BadUri(it.to_string()))?;
        let tls =
            ClientConnection::new(Arc::clone(&self.0), host).map_err(std::io::Error::other)?;
        let tcp = tcp.ok_or(Error::ConnectionFailed)?.boxed();
        let mut stream = StreamOwned::new(tls, TransportAdapter::new(tcp, to.current_time.clone()));
        stream.sock.set_timeout(to.timeout);
        stream.conn.complete_io(&mut stream.sock)?;
        let buffers = LazyBuffers::new(
            to.config.input_buffer_size(),
            to.config.output_buffer_size(),
        );
        Ok(Some(Session { stream, buffers }))
    }
}

struct Session {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl Transport for Session {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, length: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..length])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let length = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(length);
        Ok(length > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a TLS session")
    }
}
