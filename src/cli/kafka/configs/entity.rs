//! The options by which `kafka-configs` is told whose settings are meant.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches};

use crate::client::TOPIC_RESOURCE;

pub const BROKER_RESOURCE: i8 = 4;

pub struct Kind {
    /// It is also the option that names one.
    pub name: &'static str,
    /// Its number in the config APIs. `None` for those that have quotas.
    pub resource: Option<i8>,
    /// The option for the default of all of them.
    defaults: Option<&'static str>,
}

const fn kind(name: &'static str, resource: Option<i8>, defaults: Option<&'static str>) -> Kind {
    Kind {
        name,
        resource,
        defaults,
    }
}

const KINDS: [Kind; 8] = [
    kind("topic", Some(TOPIC_RESOURCE), None),
    kind("broker", Some(BROKER_RESOURCE), Some("broker-defaults")),
    kind("broker-logger", Some(8), None),
    kind("client-metrics", Some(16), None),
    kind("group", Some(32), None),
    kind("user", None, Some("user-defaults")),
    kind("client", None, Some("client-defaults")),
    kind("ip", None, Some("ip-defaults")),
];

impl Kind {
    /// What `--entity-type` calls it.
    pub fn plural(&self) -> String {
        format!("{}s", self.name.trim_end_matches('s'))
    }
}

pub struct Entity {
    pub kind: &'static Kind,
    /// `None` is every one, and the empty name their default.
    pub name: Option<String>,
}

/// They are parsed by hand, since the nth type goes with the nth name or default.
pub struct Entities(pub Vec<Entity>);

impl Args for Entities {
    fn augment_args(mut command: Command) -> Command {
        let option = |name: &'static str| Arg::new(name).long(name).action(ArgAction::Append);
        let unnamed = |name| option(name).num_args(0).default_missing_value("");
        let types = "topics, brokers, users or clients. Users and clients may be given together";
        command = command.args([
            option("entity-type").value_name("TYPE").help(types),
            option("entity-name").value_name("NAME").help("Which one"),
            unnamed("entity-default").help("The default for all of that type"),
        ]);
        for kind in &KINDS {
            let help = format!("Short for --entity-type {} --entity-", kind.plural());
            command = (command.arg(
                option(kind.name)
                    .value_name("NAME")
                    .help(help.clone() + "name"),
            ))
            .args(kind.defaults.map(|it| unnamed(it).help(help + "default")));
        }
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Entities {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let given = |option: &str| {
            let places = matches.indices_of(option).into_iter().flatten();
            places.zip(
                matches
                    .get_many::<String>(option)
                    .into_iter()
                    .flatten()
                    .cloned(),
            )
        };
        let refusal = |why: String| Error::raw(ErrorKind::InvalidValue, why);
        let mut names = Vec::from_iter(given("entity-name").chain(given("entity-default")));
        names.sort();
        let mut names = names.into_iter().map(|(_, name)| name);
        let mut entities = Vec::new();
        for (_, plural) in given("entity-type") {
            let kind = KINDS.iter().find(|it| it.plural() == plural);
            let kind = kind.ok_or_else(|| refusal(format!("{plural:?} is no entity type")))?;
            let name = names.next();
            entities.push(Entity { kind, name });
        }
        for name in names {
            if !entities.is_empty() {
                return Err(refusal(
                    "each --entity-name needs an --entity-type".to_owned(),
                ));
            }
            let (kind, name) = (&KINDS[0], Some(name));
            entities.push(Entity { kind, name });
        }
        for kind in &KINDS {
            for (_, name) in given(kind.name).chain(kind.defaults.into_iter().flat_map(given)) {
                // Both `--entity-type topics` and `--topic` may be given.
                entities.retain(|it| it.kind.name != kind.name || it.name.is_some());
                let name = Some(name);
                entities.push(Entity { kind, name });
            }
        }
        Ok(Self(entities))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|entities| *self = entities)
    }
}
