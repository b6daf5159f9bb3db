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

#[test]
fn damaged_batches_are_refused_or_sound() {
    survives_damage(&BATCHES, 10_000);
}

#[test]
fn damaged_settings_are_refused_or_usable() {
    survives_damage(&SETTINGS, 300);
}

#[test]
fn damaged_requests_are_refused_or_answered() {
    survives_damage(&REQUESTS, 600);
}

#[test]
fn damaged_files_are_never_served() {
    survives_damage(&FILES, 250);
}
