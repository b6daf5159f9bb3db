//! A real S3 server, MinIO, on a loopback port, with one bucket and made-up keys.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{Error, ObjectStore, ObjectStoreExt};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::{Broker, BrokerBuilder, Finished, Port, Process, run, toolchain, wait_until};

const VERSION: &str = "2025.01.20.14.49.07";
const REGION: &str = "us-east-1";
pub const BUCKET: &str = "lastword";
pub const ACCESS_KEY: &str = "made-up-key-id";
pub const SECRET_KEY: &str = "made-up-secret-key";

/// What leads an S3 client to the server, or to a proxy for it, at `address`.
pub fn environment(address: &str) -> [(&'static str, String); 6] {
    [
        ("AWS_ENDPOINT_URL", format!("http://{address}")),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY.into()),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.into()),
        ("AWS_REGION", REGION.into()),
        ("AWS_ALLOW_HTTP", "true".into()),
        ("NO_PROXY", "127.0.0.1".into()),
    ]
}

/// A broker on `prefix` of the bucket at `address`.
pub fn broker(address: &str, prefix: &str) -> BrokerBuilder {
    let builder = Broker::builder().set("bucket.url", format!("s3://{BUCKET}/{prefix}"));
    (environment(address).iter()).fold(builder, |builder, (name, value)| builder.env(name, value))
}

/// A client for the bucket at `address`. It takes no keys from the environment.
pub fn client(address: &str) -> AmazonS3 {
    #[allow(deprecated, reason = "the broker is built with no other")]
    let _another_will_do = rustls::crypto::ring::default_provider().install_default();
    AmazonS3Builder::new()
        .with_endpoint(format!("http://{address}"))
        .with_allow_http(true)
        .with_region(REGION)
        .with_bucket_name(BUCKET)
        .with_access_key_id(ACCESS_KEY)
        .with_secret_access_key(SECRET_KEY)
        .with_unsigned_payload(true)
        .build()
        .unwrap()
}

/// Dropping it kills the server and removes its files. Objects go by their whole keys.
pub struct S3 {
    client: AmazonS3,
    runtime: Runtime,
    server: Process,
    port: Port,
    _files: TempDir,
}

impl S3 {
    #[track_caller]
    pub fn start() -> S3 {
        static HOME: LazyLock<PathBuf> =
            LazyLock::new(|| toolchain::get("scripts/get-minio", VERSION));
        let (port, files) = (Port::reserve(), TempDir::new().unwrap());
        let mut command = Command::new(HOME.join("bin/minio"));
        command
            .env_clear()
            .env("HOME", files.path())
            .env("MINIO_ROOT_USER", ACCESS_KEY)
            .env("MINIO_ROOT_PASSWORD", SECRET_KEY)
            .envs(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"].map(|it| (it, "off")))
            .args(["server", "--quiet", "--address", &port.address()])
            .arg(files.path().join("data"));
        let mut s3 = S3 {
            client: client(&port.address()),
            runtime: Runtime::new().unwrap(),
            server: Process::spawn(&mut command),
            port,
            _files: files,
        };
        wait_until("MinIO to make a bucket", || {
            assert!(s3.server.is_running(), "MinIO has ended");
            s3.put_bucket("", "").status.success()
        });
        s3
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> String {
        self.port.address()
    }

    /// The keys below `directory`, in order.
    pub fn list(&self, directory: &str) -> Vec<String> {
        let listing = self.client.list(Some(&directory.into()));
        let keys = listing.map_ok(|object| object.location.into());
        self.runtime.block_on(keys.try_collect()).unwrap()
    }

    pub fn get(&self, key: &str) -> Option<Bytes> {
        let get = async { self.client.get(&key.into()).await?.bytes().await };
        match self.runtime.block_on(get) {
            Err(Error::NotFound { .. }) => None,
            bytes => Some(bytes.unwrap()),
        }
    }

    pub fn put(&self, key: &str, bytes: impl Into<Bytes>) {
        let (key, payload) = (key.into(), bytes.into().into());
        let put = self.client.put(&key, payload);
        self.runtime.block_on(put).unwrap();
    }

    pub fn delete(&self, key: &str) {
        let key = key.into();
        self.runtime.block_on(self.client.delete(&key)).unwrap();
    }

    /// Every object, with its key.
    pub fn objects(&self) -> Vec<(String, Bytes)> {
        // The bytes of one that goes meanwhile may have moved to one that the listing lacks.
        super::wait_for("a listing whose objects are all there", || {
            let read = |key: String| self.get(&key).map(|bytes| (key, bytes));
            self.list("").into_iter().map(read).collect()
        })
    }

    /// The keys of the objects that have `text` among their bytes.
    pub fn holding(&self, text: &str) -> Vec<String> {
        let mut objects = self.objects();
        objects.retain(|(_, bytes)| memchr::memmem::find(bytes, text.as_bytes()).is_some());
        objects.into_iter().map(|(key, _)| key).collect()
    }

    #[track_caller]
    pub fn enable_versioning(&self) {
        let body = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
        self.put_bucket("?versioning=", body).success();
    }

    /// Lets in requests without a signature, which a proxy that edits them needs.
    #[track_caller]
    pub fn allow_anonymous(&self) {
        let policy = serde_json::json!({"Version": "2012-10-17", "Statement": [{
            "Effect": "Allow",
            "Principal": "*",
            "Action": "s3:*",
            "Resource": format!("arn:aws:s3:::{BUCKET}/*"),
        }]});
        self.put_bucket("?policy=", &policy.to_string()).success();
    }

    /// `object_store` has no requests for the bucket itself.
    fn put_bucket(&self, query: &str, body: &str) -> Finished {
        run(Command::new("curl")
            .args([
                "--disable",
                "--silent",
                "--fail-with-body",
                "--noproxy",
                "*",
            ])
            .args(["--aws-sigv4", &format!("aws:amz:{REGION}:s3")])
            .args(["--user", &format!("{ACCESS_KEY}:{SECRET_KEY}")])
            .args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"])
            .args(["--request", "PUT", "--data-binary", body])
            .arg(format!("http://{}/{BUCKET}{query}", self.address())))
    }
}
