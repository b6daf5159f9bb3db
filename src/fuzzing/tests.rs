//! Each target on its seeds, and then on random damage to them. The damage is the same every time.

use std::panic::catch_unwind;

use fastrand::Rng;

use super::*;

/// What lengths, counts and numbers are most often wrong about.
const EDGES: &[&[u8]] = &[
    &[0, 0, 0, 0],
    &[0xff, 0xff, 0xff, 0xff],
    &[0x7f, 0xff, 0xff, 0xff],
    &[0x80, 0, 0, 0],
    &[0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff],
    &[0x80, 0, 0, 0, 0, 0, 0, 0],
    &[0xfe, 0xff, 0xff, 0xff, 0x0f],
    &[0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01],
    b"-1",
    b"9223372036854775807",
];

fn damage(input: &mut Vec<u8>, random: &mut Rng) {
    let position = random.usize(..input.len());
    let edge = EDGES[random.usize(..EDGES.len())].iter().copied();
    let end = input.len().min(position + edge.len());
    match random.u8(..8) {
        0 | 1 => input[position] ^= 1 << random.u8(..8),
        2 => input[position] = random.u8(..),
        3 | 4 => drop(input.splice(position..end, edge)),
        5 => drop(input.splice(position..position, edge)),
        6 => drop(input.drain(position + 1..end)),
        _ => input.truncate(position + 1),
    }
}

fn survives_damage(target: &Target, cases: usize) {
    let seeds = (target.seeds)();
    for (index, seed) in seeds.iter().enumerate() {
        assert!(
            (target.run)(seed),
            "seed {index} is not sound: {}",
            hex::encode(seed)
        );
    }
    let mut random = Rng::with_seed(1);
    let mut accepted = 0;
    for seed in seeds.iter().cycle().take(cases) {
        let mut input = seed.clone();
        (0..random.u8(1..=3)).for_each(|_| damage(&mut input, &mut random));
        let outcome = catch_unwind(|| (target.run)(&input));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("on {}", hex::encode(input))));
    }
    // Otherwise the damage would be too light or too heavy to show anything.
    assert!(
        0 < accepted && accepted < cases,
        "{accepted} of {cases} were accepted"
    );
}

macro_rules! survivors {
    ($($name:ident: $cases:literal,)*) => {
        mod damaged {
            $(#[test]
            fn $name() {
                let named = super::TARGETS.iter().find(|it| it.0 == stringify!($name));
                super::survives_damage(&named.unwrap().1, $cases);
            })*
        }

        #[test]
        fn every_target_is_tested_run_and_described() {
            let names = Vec::from_iter(TARGETS.iter().map(|it| it.0));
            assert_eq!(names, [$(stringify!($name)),*]);
            assert!(include_str!("../../fuzz/run").contains(&format!("({})", names.join(" "))));
            for name in names {
                assert!(include_str!("../../fuzz/README.md").contains(&format!("| `{name}` |")));
            }
        }
    };
}

survivors! {
    avro: 2000,
    batches: 10_000,
    bucket: 1000,
    directories: 150,
    files: 1500,
    imported: 1000,
    journal: 1500,
    receipts: 1000,
    requests: 3000,
    selectors: 2000,
    settings: 300,
    stretches: 40,
    takeovers: 60,
}

/// Otherwise most of a stretch would stop at the handlers' first checks.
#[test]
fn conversations_succeed_on_a_used_broker_without_waiting() {
    let disk = logs::disk_with(&sandbox::FIXTURE.files);
    // Each with the place of the error code in its last answer.
    let conversations = [
        (samples::new_producer(), 13),
        (samples::fetch_session(12), 13),
        (samples::fetch_session(17), 13),
        (samples::login("PLAIN", &["\0u\0p"]), 9),
        (samples::login("SCRAM-SHA-256", &["n,,n=u,r=nonce"]), 9),
        (samples::classic_group()[..3].to_vec(), 12),
    ];
    sandbox::runtime().block_on(async {
        let mut sandbox = sandbox::Sandbox::start(&disk).await.unwrap();
        sandbox.read_all().await;
        for (frames, place) in conversations.iter().cycle().take(11) {
            sandbox.reconnect(false);
            let answer = requests::converse(&mut sandbox, &requests::with_lengths(frames)).await;
            assert_eq!(answer.unwrap()[*place..][..2], [0, 0]);
        }
    });
}
