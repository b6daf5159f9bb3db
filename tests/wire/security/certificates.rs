//! A certificate authority for one test, and the files that it signs.

use std::fs;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;

use crate::support::Client;

pub const STORE_PASSWORD: &str = "store-secret";

pub type TlsClient = Client<StreamOwned<ClientConnection, TcpStream>>;

/// Its folder holds `ca.pem` and `ca.p12`, and for each of `broker` and `client` the key with its
/// certificate, as `.pem` and as `.p12`.
pub struct Authority(TempDir);

impl Authority {
    pub fn new(name: &str) -> Self {
        let authority = Self(TempDir::new().unwrap());
        let mut params = named(name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        fs::write(authority.path("ca.pem"), issuer.pem()).unwrap();
        let root = Certificate::from_der(issuer.der()).unwrap();
        authority.write_pkcs12("ca", KeyStoreEntry::Certificate(root));

        for holder in ["broker", "client"] {
            let key = KeyPair::generate().unwrap();
            let certificate = named(holder).signed_by(&key, &issuer).unwrap();
            fs::write(
                authority.path(&format!("{holder}.pem")),
                key.serialize_pem() + &certificate.pem(),
            )
            .unwrap();
            let key = PrivateKey::from_der(&key.serialize_der()).unwrap();
            let chain = [Certificate::from_der(certificate.der()).unwrap()];
            authority.write_pkcs12(
                holder,
                KeyStoreEntry::PrivateKeyChain(PrivateKeyChain::new(holder, key, chain)),
            );
        }
        authority
    }

    pub fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    fn write_pkcs12(&self, name: &str, entry: KeyStoreEntry) {
        let mut store = KeyStore::new();
        store.add_entry(name, entry);
        // Few iterations, since this is not optimised in tests.
        let writer = store
            .writer(STORE_PASSWORD)
            .encryption_iterations(16)
            .mac_iterations(16);
        fs::write(self.path(&format!("{name}.p12")), writer.write().unwrap()).unwrap();
    }

    /// A client that trusts this authority, and shows the certificate that `signer` gave it.
    pub fn connect(&self, address: &str, signer: Option<&Authority>) -> TlsClient {
        let identity = signer.map(|signer| signer.path("client.pem"));
        connect(
            address,
            &client_config(&self.path("ca.pem"), identity.as_deref()),
        )
    }
}

/// Both are PEM files. The client shows its chain whatever the broker asks for.
pub fn client_config(authority: &str, identity: Option<&str>) -> Arc<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_file(authority).unwrap())
        .unwrap();
    #[expect(deprecated, reason = "the only provider that is built in is ring")]
    let builder = ClientConfig::builder().with_root_certificates(roots);
    let Some(file) = identity else {
        return builder.with_no_client_auth().into();
    };
    let chain = CertificateDer::pem_file_iter(file)
        .unwrap()
        .map(Result::unwrap);
    let key = any_supported_type(&PrivateKeyDer::from_pem_file(file).unwrap()).unwrap();
    let identity = SingleCertAndKey::from(CertifiedKey::new(chain.collect(), key));
    builder.with_client_cert_resolver(Arc::new(identity)).into()
}

/// Connections of one `config` resume each other's sessions, if the broker lets them.
pub fn connect(address: &str, config: &Arc<ClientConfig>) -> TlsClient {
    let session = ClientConnection::new(config.clone(), "localhost".try_into().unwrap()).unwrap();
    let stream = Client::connect(address).stream().try_clone().unwrap();
    Client::over(StreamOwned::new(session, stream))
}

/// A key and its self-signed certificate as PEM, valid between these seconds from now.
pub fn dated(from: i64, until: i64) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let date = |seconds| {
        rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(now.strict_add_signed(seconds))
    };
    let (mut params, key) = (named("dated"), KeyPair::generate().unwrap());
    (params.not_before, params.not_after) = (date(from), date(until));
    key.serialize_pem() + &params.self_signed(&key).unwrap().pem()
}

fn named(name: &str) -> CertificateParams {
    let mut params =
        CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}
