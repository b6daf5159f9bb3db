//! Setting and describing client quotas.

use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::*;

use crate::message::message;
use crate::session::Session;
use crate::support::text;

const EXACT: i8 = 0;
const DEFAULT: i8 = 1;
const SPECIFIED: i8 = 2;

/// The words of `a=1 b`, each as a name and perhaps a value.
fn pairs(words: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    (words.split_whitespace()).map(|word| {
        word.split_once('=')
            .map_or((word, None), |(a, b)| (a, Some(b)))
    })
}

/// An entity with no name is the default one, and a key with no value is removed.
pub fn entry(entity: &str, changes: &str) -> EntryData {
    let entity = pairs(entity).map(|(kind, name)| {
        message!(EntityData {
            entity_type: kind,
            entity_name: name.map(text)
        })
    });
    let changes = pairs(changes).map(|(key, value)| {
        message!(OpData {
            key: key,
            value: value.map_or(0.0, |it| it.parse::<f64>().unwrap()),
            remove: value.is_none()
        })
    });
    message!(EntryData {
        entity: Vec::from_iter(entity),
        ops: Vec::from_iter(changes)
    })
}

pub fn altering(entries: impl IntoIterator<Item = EntryData>) -> AlterClientQuotasRequest {
    message!(AlterClientQuotasRequest {
        entries: Vec::from_iter(entries)
    })
}

/// A type with no name matches the default entity, and `*` matches every entity of the type.
pub fn filter(components: &str) -> DescribeClientQuotasRequest {
    let components = pairs(components).map(|(kind, name)| {
        let (match_type, name) = match name {
            None => (DEFAULT, None),
            Some("*") => (SPECIFIED, None),
            Some(name) => (EXACT, Some(text(name))),
        };
        message!(ComponentData {
            entity_type: kind,
            match_type: match_type,
            _match: name
        })
    });
    message!(DescribeClientQuotasRequest {
        components: Vec::from_iter(components)
    })
}

pub fn sort_altered(response: &mut AlterClientQuotasResponse) {
    for entry in &mut response.entries {
        entry.entity.sort_by_key(|it| it.entity_type.clone());
    }
    response
        .entries
        .sort_by_key(|it| format!("{:?}", it.entity));
}

fn check_filter(session: &mut Session, case: &str, request: &DescribeClientQuotasRequest) {
    session.check_edited(session.version, case, request, |response| {
        let Some(entries) = &mut response.entries else {
            return;
        };
        for entry in entries.iter_mut() {
            entry.entity.sort_by_key(|it| it.entity_type.clone());
        }
        entries.sort_by_key(|it| format!("{:?}", it.entity));
    });
}

fn check_all(session: &mut Session, case: &str) {
    session.settle();
    check_filter(session, case, &filter(""));
}

fn remove_all(session: &mut Session) {
    session.settle();
    for found in session.client.call(1, &filter("")).entries.unwrap() {
        let entity = found.entity.into_iter().map(|it| {
            message!(EntityData {
                entity_type: it.entity_type,
                entity_name: it.entity_name
            })
        });
        let removal = entry(
            "",
            "producer_byte_rate consumer_byte_rate request_percentage",
        );
        session
            .client
            .call(1, &altering([removal.with_entity(entity.collect())]));
    }
    check_all(session, "after every quota is removed");
}

pub fn describe(session: &mut Session) {
    let entities = [
        "user=a",
        "user=b",
        "user",
        "client-id=x",
        "client-id",
        "user=a client-id=x",
        "user=a client-id",
        "user client-id=x",
        "user client-id",
    ];
    // The defaults bind this test too, so they are too large to slow it.
    let entries =
        entities.map(|it| entry(it, "producer_byte_rate=1e12 request_percentage=100000.5"));
    session.check_edited(1, "a scenario's quotas", &altering(entries), sort_altered);
    session.settle();
    let others = [
        "",
        "user=*",
        "client-id=*",
        "user=* client-id=*",
        "user=* client-id=x",
        "client-id=* user",
        "user=unknown",
        "user=",
        "user=<default>",
        "user=a user=b",
        "ip=127.0.0.1",
        "ip=*",
        "ip=* user=*",
        "what=a",
        "=a",
    ];
    for components in entities.into_iter().chain(others) {
        for strict in [false, true] {
            let case = format!("{components:?}, strict: {strict}");
            check_filter(session, &case, &filter(components).with_strict(strict));
        }
    }
    for (case, components, match_type) in [
        ("an exact match with no name", "user", EXACT),
        ("the default with a name", "user=a", DEFAULT),
        ("any entity with a name", "user=a", SPECIFIED),
        ("an unknown way to match", "user=a", 3),
    ] {
        let mut request = filter(components);
        request.components[0].match_type = match_type;
        check_filter(session, case, &request);
    }
    remove_all(session);
}

pub fn alter(session: &mut Session) {
    const RATE: &str = "producer_byte_rate=1000";
    let mut check = |case: &str, request: AlterClientQuotasRequest| {
        session.check_edited(session.version, case, &request, sort_altered);
        check_all(session, &format!("after {case}"));
    };
    for (case, entity, changes) in [
        (
            "a user",
            "user=a",
            "producer_byte_rate=1000 consumer_byte_rate=2000 request_percentage=0.5",
        ),
        (
            "a change and a removal",
            "user=a",
            "producer_byte_rate=3000 consumer_byte_rate",
        ),
        (
            "the last removals",
            "user=a",
            "producer_byte_rate request_percentage",
        ),
        ("removing what is not set", "user=a", "producer_byte_rate"),
        ("no changes", "user=a", ""),
        ("a client of a user", "client-id=x user=a", RATE),
        ("odd names", "user=CN=a,O=b/c%* client-id=<default>", RATE),
        ("no entity", "", RATE),
        ("an empty name", "user=", RATE),
        ("an empty client id", "client-id=", RATE),
        ("an unknown type", "what=a", RATE),
        ("an empty type", "=a", RATE),
        ("a type twice", "user=b user=b", RATE),
        ("an address with a user", "ip=127.0.0.1 user=a", RATE),
        ("an unknown key", "user=c", "what=1"),
        ("removing an unknown key", "user=c", "what"),
        (
            "a key for addresses",
            "user=c",
            "connection_creation_rate=1",
        ),
        (
            "a key twice",
            "user=d",
            "producer_byte_rate=1 producer_byte_rate=2",
        ),
        (
            "a good key and a bad one",
            "user=e",
            "producer_byte_rate=1 consumer_byte_rate=0",
        ),
        ("a negative rate", "user=f", "producer_byte_rate=-1"),
        ("a fraction of a byte", "user=f", "producer_byte_rate=1.5"),
        (
            "the largest rate",
            "user=i",
            "consumer_byte_rate=9223372036854775807",
        ),
        ("too large a rate", "user=j", "consumer_byte_rate=1e19"),
        ("no percentage", "user=j", "request_percentage=0"),
        ("an infinite percentage", "user=j", "request_percentage=inf"),
        ("not a number", "user=j", "request_percentage=NaN"),
    ] {
        check(case, altering([entry(entity, changes)]));
    }
    check("no entries", altering([]));
    check(
        "a good entry and a bad one",
        altering([entry("user=l", RATE), entry("user=m", "what=1")]),
    );
    for (case, entity, changes) in [
        ("only a validation", "user=n", RATE),
        ("a validation that fails", "user=n", "what=1"),
        (
            "nearly a whole number",
            "user=n",
            "producer_byte_rate=1.0000001",
        ),
        (
            "a rate of mutations",
            "user=n",
            "controller_mutation_rate=1",
        ),
        (
            "an address",
            "ip=127.0.0.1",
            "connection_creation_rate=1000",
        ),
        ("a byte rate for an address", "ip=127.0.0.1", RATE),
    ] {
        check(
            case,
            altering([entry(entity, changes)]).with_validate_only(true),
        );
    }
    remove_all(session);
    let twice = [
        entry("user=a", RATE),
        entry("user=a", "consumer_byte_rate=1"),
    ];
    session.check("an entity twice", &altering(twice));
    check_all(session, "after an entity twice");
    remove_all(session);
}
