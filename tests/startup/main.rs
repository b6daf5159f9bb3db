//! Starting and stopping: the binary, its settings, the commands that it stands in for, and the
//! embedded broker.

#[path = "../support/mod.rs"]
mod support;

mod embedded;
mod kafka_commands;
mod logging;
mod serve;
mod settings;

/// Included for its test, so that the example cannot rot.
#[path = "../../examples/story.rs"]
mod story_example;
