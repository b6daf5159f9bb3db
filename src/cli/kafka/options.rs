//! What the option parser of Kafka's older tools takes, and clap does not.

use std::ffi::OsString;

use clap::{Arg, Parser};

use super::Failure;

/// The release of Kafka whose answers the broker matches. Scripts read the first word.
const VERSION: &str = concat!("4.4.0 (lastword ", env!("CARGO_PKG_VERSION"), ")\n");

/// Runs a tool that takes `--version`, long options with one dash, and stray words.
pub(super) fn run<T: Parser>(tool: fn(T) -> Result<String, Failure>) -> Result<String, Failure> {
    let command = T::command();
    let is_option = |name: &str| {
        let longs = command.get_arguments().filter_map(Arg::get_long);
        name.len() > 1
            && longs
                .chain(["help", "version"])
                .any(|it| it.starts_with(name))
    };
    let with_two_dashes = |word: OsString| match word.to_str().and_then(|it| it.strip_prefix('-')) {
        Some(rest) if rest.split('=').next().is_some_and(is_option) => format!("--{rest}").into(),
        _ => word,
    };
    let words = Vec::from_iter(std::env::args_os().map(with_two_dashes));
    if words.iter().any(|word| word == "--version") {
        return Ok(VERSION.to_owned());
    }
    let mut command = command.arg(
        Arg::new("stray")
            .num_args(0..)
            .action(clap::ArgAction::Append)
            .hide(true),
    );
    let matches = command.try_get_matches_from_mut(words);
    let parsed =
        matches.and_then(|it| T::from_arg_matches(&it).map_err(|it| it.format(&mut command)));
    tool(parsed.unwrap_or_else(|error| error.exit()))
}
