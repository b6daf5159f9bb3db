//! Defaults that differ inside our container image. Whatever the user sets wins over them.

use std::os::unix::fs::MetadataExt;

use super::Sources;
use crate::config::Origin;

pub(super) fn add_defaults(sources: &mut Sources) {
    if sources.last("listeners").is_none() {
        // A published port does not reach the container's loopback, yet is the host's localhost.
        sources.set("listeners", "PLAINTEXT://:9092", Origin::Image);
        sources.set_if_unset("advertised.host.name", "localhost", Origin::Image);
    }
    // Data goes where the compose file has its volume, whichever image that was written for.
    let directory = if is_on_a_volume("/bitnami/kafka") || is_on_a_volume("/bitnami") {
        "/bitnami/kafka/data"
    } else {
        "/var/lib/kafka/data"
    };
    sources.set_if_unset("log.dir", directory, Origin::Image);
}

fn is_on_a_volume(path: &str) -> bool {
    let device = |path| std::fs::metadata(path).map(|metadata| metadata.dev()).ok();
    device(path).is_some_and(|it| Some(it) != device("/"))
}
