//! A TLS listener with a certificate made on the spot, and connections to it.

use std::fs;
use std::io::{self, BufReader, IoSlice, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::support::{Client, Port};

const HOST: &str = "localhost";

pub type TlsClient = Client<StreamOwned<ClientConnection, Buffered>>;

pub struct TlsListener {
    port: Port,
    key_store: PathBuf,
    client: Arc<ClientConfig>,
}

impl TlsListener {
    pub fn new(directory: &Path) -> TlsListener {
        let made = rcgen::generate_simple_self_signed([HOST.to_owned()]).unwrap();
        let key_store = directory.join("broker.pem");
        fs::write(
            &key_store,
            made.signing_key.serialize_pem() + &made.cert.pem(),
        )
        .unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(made.cert.der().clone()).unwrap();
        #[allow(deprecated, reason = "ring is the provider that the broker has")]
        let client = ClientConfig::builder()
            .with_root_certificates(roots)
            .with_no_client_auth();
        TlsListener {
            port: Port::reserve(),
            key_store,
            client: Arc::new(client),
        }
    }

    /// Its entry in `listeners`.
    pub fn listener(&self) -> String {
        format!("SSL://{}", self.port.address())
    }

    pub fn settings(&self) -> [String; 2] {
        [
            "ssl.keystore.type=PEM".to_owned(),
            format!("ssl.keystore.location={}", self.key_store.display()),
        ]
    }

    pub fn connect(&self) -> TlsClient {
        let mut plain = Client::connect(&self.port.address());
        let socket = BufReader::with_capacity(256 << 10, plain.stream().try_clone().unwrap());
        let session = ClientConnection::new(self.client.clone(), HOST.try_into().unwrap());
        Client::over(StreamOwned::new(session.unwrap(), Buffered(socket)))
    }
}

/// rustls reads its socket a few kilobytes at a time, which would make the client the bottleneck.
pub struct Buffered(BufReader<TcpStream>);

impl Read for Buffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Buffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn write_vectored(&mut self, slices: &[IoSlice]) -> io::Result<usize> {
        self.0.get_mut().write_vectored(slices)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.get_mut().flush()
    }
}
