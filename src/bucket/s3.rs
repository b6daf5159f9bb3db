//! The S3 client, set up from the `AWS_*` variables.

use super::client::Client;
use crate::config::BucketUrl;
use crate::log::StorageError;

/// It makes no request yet.
pub fn connect(url: &BucketUrl) -> Result<Client, StorageError> {
    let text = url.to_string();
    match store(url) {
        Ok(store) => Ok(Client::new(store, &text)),
        Err(reason) => Err(StorageError::Bucket {
            url: text.into(),
            reason,
        }),
    }
}

type Store = std::sync::Arc<dyn object_store::ObjectStore>;

#[cfg(not(feature = "s3"))]
fn store(_: &BucketUrl) -> Result<Store, String> {
    Err("this lastword was built without the Cargo feature `s3`".into())
}

#[cfg(feature = "s3")]
fn store(url: &BucketUrl) -> Result<Store, String> {
    use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
    use object_store::prefix::PrefixStore;
    use object_store::{ClientConfigKey, RetryConfig};

    use super::client::root_cause;

    #[allow(
        deprecated,
        reason = "as for the listeners: ring is far smaller to build"
    )]
    let _another_will_do = rustls::crypto::ring::default_provider().install_default();
    let builder = AmazonS3Builder::from_env()
        .with_bucket_name(&url.bucket)
        // Our own client retries and times out, and every object has our own checksums.
        .with_retry(RetryConfig {
            max_retries: 0,
            ..RetryConfig::default()
        })
        .with_config(Key::Client(ClientConfigKey::Timeout), "1h")
        .with_unsigned_payload(true);
    let value = |key| builder.get_config_value(&key);
    let is_true = |text: Option<String>| text.is_some_and(|it| it.eq_ignore_ascii_case("true"));
    let mut needs_tls = true;
    if let Some(endpoint) = value(Key::S3Endpoint).or(value(Key::Endpoint)) {
        let scheme = endpoint.parse::<axum::http::Uri>().ok();
        match scheme.as_ref().and_then(|it| it.scheme_str()) {
            Some("https") => {}
            Some("http") if is_true(value(Key::Client(ClientConfigKey::AllowHttp))) => {
                // Other keys may come over TLS.
                needs_tls = value(Key::AccessKeyId).is_none();
            }
            Some("http") => return Err("the endpoint has no TLS: set AWS_ALLOW_HTTP=true".into()),
            _ => return Err("AWS_ENDPOINT_URL must be a URL, such as https://HOST:PORT".into()),
        }
    }
    let key_sources = [
        Key::AccessKeyId,
        Key::WebIdentityTokenFile,
        Key::ContainerCredentialsRelativeUri,
        Key::ContainerCredentialsFullUri,
    ];
    if key_sources.into_iter().all(|key| value(key).is_none())
        && is_true(std::env::var("AWS_EC2_METADATA_DISABLED").ok())
    {
        return Err("there are no keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into());
    }
    // The client would panic on a value that no header can carry.
    let fits_a_header = |text: String| text.bytes().all(|byte| byte.is_ascii_graphic());
    for key in [Key::AccessKeyId, Key::Token, Key::Region] {
        if !value(key).is_none_or(fits_a_header) {
            let name = key.as_ref().to_uppercase();
            return Err(format!("{name} has a space or a control character"));
        }
    }
    // The client would refuse a system that has no CA certificates, even if it has no use for them.
    let builder = match needs_tls {
        true => builder,
        false => builder.with_config(Key::Client(ClientConfigKey::NoSystemCertificates), "true"),
    };
    let store = builder.build().map_err(|error| root_cause(&error))?;
    Ok(Store::from(
        Box::new(PrefixStore::new(store, &*url.prefix)) as Box<_>
    ))
}
