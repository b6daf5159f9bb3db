//! The broker's log, on the standard output.

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::config::NodeConfig;

/// The target of the lines that scripts wait for. No level hides them.
pub(super) const READY: &str = "ready";

pub(super) fn start(node: &NodeConfig) {
    let level = node.log_level.parse().unwrap_or(LevelFilter::INFO);
    let filter = Targets::new()
        .with_default(level)
        .with_target(READY, LevelFilter::INFO);
    let registry = tracing_subscriber::registry().with(filter);
    // Reporting a failed write could itself fail, and panic whichever task was logging.
    let lines = tracing_subscriber::fmt::layer().log_internal_errors(false);
    if node.log_format == "json" {
        registry.with(lines.json().flatten_event(true)).init();
    } else {
        let colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        registry
            .with(lines.with_target(false).with_ansi(colour))
            .init();
    }
}
