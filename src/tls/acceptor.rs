//! One port's side of TLS, from stores that may change while it serves.

use std::sync::Arc;
use std::time::SystemTime;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use rustls::server::NoServerSessionStorage;
use rustls::sign::SingleCertAndKey;
use rustls::{ConfigBuilder, ServerConfig, WantsVerifier};
use tokio::net::TcpStream;
use tokio_rustls::{Accept, TlsAcceptor};

use super::identity::{Identity, Validity};
use super::provider::{provider, versions};
use super::stores;
use super::trust::Trust;
use super::watched::Watched;
use crate::config::{HttpConfig, ListenerSecurity};

pub struct Acceptor {
    /// The listener's name, which is in upper case, or `http`.
    pub(super) name: String,
    /// Apart from `stores`, so that neither a handshake nor health waits for a file.
    served: ArcSwap<Served>,
    stores: Mutex<Stores>,
}

struct Served {
    config: Arc<ServerConfig>,
    validity: Validity,
}

/// Each is reloaded by itself: a bad key store must not keep a client trusted.
struct Stores {
    builder: ConfigBuilder<ServerConfig, WantsVerifier>,
    keys: Watched<Identity>,
    trust: Option<Watched<Arc<Trust>>>,
    has_warned: bool,
}

impl Acceptor {
    pub fn for_listener(name: &str, settings: &ListenerSecurity) -> Result<Arc<Self>, String> {
        Self::load(name, settings, "ssl")
    }

    /// `None` if the port is off or plain.
    pub fn for_http(http: &HttpConfig) -> Result<Option<Arc<Self>>, String> {
        let settings = http.tls.as_ref().filter(|_| http.listen.is_some());
        let acceptor = settings.map(|settings| Self::load("http", settings, "http.ssl"));
        (acceptor.transpose()).map_err(|reason| format!("cannot secure the HTTP port: {reason}"))
    }

    fn load(name: &str, settings: &ListenerSecurity, prefix: &str) -> Result<Arc<Self>, String> {
        let builder =
            ServerConfig::builder_with_provider(provider(&settings.cipher_suites)?.into())
                .with_protocol_versions(&versions(&settings.tls_versions)?)
                .map_err(|error| {
                    format!("ssl.enabled.protocols and ssl.cipher.suites do not agree: {error}")
                })?;
        let keys = stores::key_store(settings, prefix)?;
        let trust = (settings.client_auth != "none").then(|| stores::trust_store(settings));
        let trust = trust.transpose()?;
        // A reload may empty it, as when the last client is taken out.
        if trust.as_ref().is_some_and(|it| it.contents.is_empty()) {
            return Err("ssl.truststore.location holds no certificate".to_owned());
        }
        let stores = Stores {
            builder,
            keys,
            trust,
            has_warned: false,
        };
        Ok(Arc::new(Self {
            name: name.to_owned(),
            served: ArcSwap::from_pointee(stores.served()),
            stores: Mutex::new(stores),
        }))
    }

    pub fn accept(&self, stream: TcpStream) -> Accept<TcpStream> {
        TlsAcceptor::from(Arc::clone(&self.served.load().config)).accept(stream)
    }

    pub(super) fn validity(&self) -> Validity {
        self.served.load().validity
    }

    /// Why clients refuse the certificate, if they do. They go by real time, whatever `Clock` says.
    pub(super) fn trouble(&self) -> Option<String> {
        let fault = self.validity().fault(SystemTime::now())?;
        Some(format!(
            "a certificate in the key store of {} {fault}, so clients refuse it: put a valid one there",
            self.name
        ))
    }

    /// Warns once for each key store that is loaded.
    pub(super) fn warn_of_trouble(&self) {
        if let Some(trouble) = self.trouble()
            && !std::mem::replace(&mut self.stores.lock().has_warned, true)
        {
            tracing::warn!("{trouble}");
        }
    }

    /// Reads the stores' files, and says whether there are any. Open connections stay as they are.
    pub(super) fn refresh(&self, even_if_unchanged: bool) -> bool {
        let stores = &mut *self.stores.lock();
        let (old, now) = (self.validity(), SystemTime::now());
        // One that is not valid yet is taken: the issuer's clock may be just ahead of ours.
        let is_no_worse = |new: Identity| match (old.fault(now), new.validity.expiry(now)) {
            (None, Some(expiry)) => Err(format!("a certificate in it {expiry}")),
            _ => Ok(new),
        };
        let has_new_keys = (stores.keys).refresh(&self.name, even_if_unchanged, is_no_worse);
        let has_new_trust =
            (stores.trust.as_mut()).is_some_and(|it| it.refresh(&self.name, even_if_unchanged, Ok));
        if has_new_keys || has_new_trust {
            self.served.store(stores.served().into());
        }
        stores.has_warned &= !has_new_keys;
        stores.keys.is_in_a_file() || stores.trust.as_ref().is_some_and(Watched::is_in_a_file)
    }
}

impl Stores {
    fn served(&self) -> Served {
        let Identity { key, validity } = &self.keys.contents;
        let builder = match &self.trust {
            Some(trust) => (self.builder.clone()).with_client_cert_verifier(trust.contents.clone()),
            None => self.builder.clone().with_no_client_auth(),
        };
        let mut config = builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(key.clone())));
        if self.trust.is_some() {
            // A resumed session skips the check of a certificate that has expired or lost our trust.
            config.session_storage = Arc::new(NoServerSessionStorage {});
            config.send_tls13_tickets = 0;
        }
        Served {
            config: config.into(),
            validity: *validity,
        }
    }
}
