//! `lastword --help`. It lists the commands by task, so that it fits a screen of 80 by 24.

pub const OVERVIEW: &str = "\
A Kafka-compatible broker in one binary that gets compaction and deletes right.
Usage: lastword [COMMAND]    Alone, it serves localhost:9092. Also: -h, -V

Run      serve, config         Run the broker; check its settings
         import                Copy a Kafka cluster, with its offsets unchanged
Data     put, get, delete      Write, read or delete one key
         tail                  Follow a topic, or read it from the start
         export, load          A topic's live keys as JSON Lines, and back
Manage   topics, groups        List, describe, create, change, reset and delete
         compact               Compact a topic now
Look     status, health        Sizes, deadlines and lag; whether it is ready
         explain, clients      When a key's values will go; who is connected
Privacy  erase                 Remove one key from the disk now, and check
         find, forget          Find a person in every topic; remove them
         receipts              Show and verify the proof, or apply it to a copy
Files    backup, verify, dump  Copy the data; check or repair it; print it
Other    advance-clock         Skip time on a temporary broker, in tests
         completions, help     A script for your shell; a command's options

Examples:
  lastword topics create users --compact
  lastword put users user1 Alice
  lastword tail users --from-start
";

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::CommandFactory;

    use super::super::Arguments;

    #[test]
    fn the_help_names_every_command_on_one_screen() {
        let mut program = Arguments::command();
        program.build();
        let help = program.render_long_help().to_string();
        assert!(help.lines().count() < 24 && help.lines().all(|line| line.len() <= 80));
        let rows = help.split("\n\n").nth(1).unwrap().lines();
        let listed = BTreeSet::from_iter(rows.flat_map(|row| row[9..31].trim().split(", ")));
        let commands = program.get_subcommands().filter(|it| !it.is_hide_set());
        assert_eq!(listed, commands.map(|it| it.get_name()).collect());
    }
}
