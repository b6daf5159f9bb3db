//! A certificate authority for one test, and the files that it signs.

use std::fs;
use std::net::TcpStream;
use std::sync::Arc;

use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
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
        let mut roots = RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_file(self.path("ca.pem")).unwrap())
            .unwrap();
        #[expect(deprecated, reason = "the only provider that is built in is ring")]
        let builder = ClientConfig::builder().with_root_certificates(roots);
        let config = match signer.map(|signer| signer.path("client.pem")) {
            None => builder.with_no_client_auth(),
            Some(file) => {
                let chain = vec![CertificateDer::from_pem_file(&file).unwrap()];
                builder
                    .with_client_auth_cert(chain, PrivateKeyDer::from_pem_file(&file).unwrap())
                    .unwrap()
            }
        };
        let session =
            ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
        let stream = Client::connect(address).stream().try_clone().unwrap();
        Client::over(StreamOwned::new(session, stream))
    }
}

fn named(name: &str) -> CertificateParams {
    let mut params =
        CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}
