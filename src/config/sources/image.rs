//! Defaults that differ inside our container image. Whatever the user sets wins over them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Environment, Sources};
use crate::config::Origin;

/// Where we and the apache, bitnami and wurstmeister images look for a settings file.
const FILES: [&str; 5] = [
    "/etc/lastword/lastword.toml",
    "/mnt/shared/config/server.properties",
    "/bitnami/kafka/config/server.properties",
    "/opt/bitnami/kafka/config/server.properties",
    "/opt/kafka/config/server.properties",
];

/// The bitnami image reads one of these without being told to.
const JAAS_FILES: [&str; 2] = [
    "/bitnami/kafka/config/kafka_jaas.conf",
    "/opt/bitnami/kafka/config/kafka_jaas.conf",
];

impl Environment {
    /// Whether this is our container image.
    pub fn is_image(&self) -> bool {
        self.get("LASTWORD_IMAGE").is_some()
    }

    /// The settings file that was mounted into the image, if there is one.
    pub fn mounted_file(&self) -> Option<&'static Path> {
        FILES
            .into_iter()
            .map(Path::new)
            .find(|path| self.is_image() && path.exists())
    }
}

impl Sources {
    /// Fills in what no source has set. Call it last.
    pub fn add_image_defaults(&mut self) {
        if self.last("listeners").is_none() {
            // A published port does not reach the container's loopback, yet is the host's localhost.
            self.set("listeners", "PLAINTEXT://:9092", Origin::Image);
            self.set_if_unset("advertised.host.name", "localhost", Origin::Image);
        }
        if let Some(file) = JAAS_FILES.into_iter().find(|it| Path::new(it).exists()) {
            self.set_if_unset("java.security.auth.login.config", file, Origin::Image);
        }
        // Data goes where the compose file has its volume, whichever image that was written for.
        let directory = if is_on_a_volume("/bitnami/kafka") || is_on_a_volume("/bitnami") {
            "/bitnami/kafka/data"
        } else {
            "/var/lib/kafka/data"
        };
        self.set_if_unset("log.dir", directory, Origin::Image);
    }
}

fn is_on_a_volume(path: &str) -> bool {
    let device = |path| std::fs::metadata(path).map(|metadata| metadata.dev()).ok();
    device(path).is_some_and(|it| Some(it) != device("/"))
}
