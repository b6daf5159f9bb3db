//! Keys as secretly keyed hashes, and the map from each to its latest offset.
//!
//! Keys are never compared, so a collision would lose a record. With 96 bits under a secret that
//! no client knows, one among a billion keys has a chance below 10^-11.

use siphasher::sip128::SipHasher13;

/// Hashes keys under the data directory's secret.
#[derive(Clone, Copy)]
pub struct KeyHasher(SipHasher13);

/// 96 bits of hash in the high end of a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyHash(u128);

/// The start of a hash. A part of a segment matches one of a million other keys once in 67 times.
pub type Prefix = [u8; 5];

/// How many keys are best prefetched at a time.
pub const LOOKAHEAD: usize = 64;

const OFFSET_MASK: u128 = u32::MAX as u128;
const SLOT_BYTES: usize = size_of::<u128>();
/// Slots past the last home, since runs do not wrap around.
const OVERFLOW_SLOTS: usize = 512;

impl KeyHasher {
    pub fn new(secret: &[u8; 16]) -> Self {
        Self(SipHasher13::new_with_key(secret))
    }

    pub fn hash(&self, key: &[u8]) -> KeyHash {
        KeyHash(self.0.hash(key).as_u128() & !OFFSET_MASK)
    }

    /// Tells secrets apart without giving one away.
    pub fn identity(&self) -> u64 {
        self.hash(b"identity of the secret").short()
    }
}

impl KeyHash {
    pub fn prefix(self) -> Prefix {
        *(self.0.to_be_bytes().first_chunk()).expect("a hash is longer")
    }

    pub fn short(self) -> u64 {
        (self.0 >> 64) as u64
    }
}

/// An open-addressed table whose slots stay sorted by hash, so that a miss ends as early as a hit.
/// A slot's low 32 bits hold the offset, counted from 1, and 0 is an empty slot.
#[derive(Default)]
pub struct KeyMap {
    slots: Vec<u128>,
    homes: usize,
    len: usize,
    capacity: usize,
    first_offset: i64,
}

impl KeyMap {
    /// Room for `keys` keys at nine tenths full, or for as many as `bytes_max` holds.
    pub fn new(keys: u64, bytes_max: usize) -> Self {
        let slots_max = (bytes_max / SLOT_BYTES).max(4);
        let keys = usize::try_from(keys).unwrap_or(usize::MAX).min(slots_max);
        let overflow = keys.min(OVERFLOW_SLOTS).min(slots_max / 2);
        let homes = (keys + keys / 9 + 2).min(slots_max - overflow);
        Self {
            slots: vec![0; homes + overflow],
            homes,
            len: 0,
            capacity: (homes * 9 / 10).max(1),
            first_offset: 0,
        }
    }

    /// What a map for `keys` keys takes, with no limit.
    pub fn bytes_for(keys: u64) -> usize {
        let slots = keys.saturating_add(keys / 9 + 2 + OVERFLOW_SLOTS as u64);
        usize::try_from(slots).map_or(usize::MAX, |slots| slots.saturating_mul(SLOT_BYTES))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[cfg(test)]
    fn bytes(&self) -> usize {
        self.slots.len() * SLOT_BYTES
    }

    fn home(&self, hash: KeyHash) -> usize {
        ((u128::from(hash.short()) * self.homes as u128) >> 64) as usize
    }

    /// The slot that holds `hash`, or where it belongs.
    fn place(&self, hash: KeyHash) -> Option<usize> {
        let home = self.home(hash);
        let run = self.slots.get(home..)?;
        Some(home + run.iter().position(|&slot| slot == 0 || slot >= hash.0)?)
    }

    /// Loads the keys' slots ahead of their use, so that the cache misses overlap.
    pub fn prefetch(&self, hashes: impl Iterator<Item = KeyHash>) {
        let touched =
            hashes.filter_map(|hash| self.slots.get(self.home(hash)..)?.first_chunk::<5>());
        std::hint::black_box(touched.fold(0, |sum, run| sum ^ run[0] ^ run[4]));
    }

    /// Offsets must ascend. Says whether there was room.
    pub fn insert(&mut self, hash: KeyHash, offset: i64) -> bool {
        if self.len == 0 {
            self.first_offset = offset;
        }
        let (Ok(counted), Some(place)) = (
            u32::try_from(offset - self.first_offset + 1),
            self.place(hash),
        ) else {
            return false;
        };
        let held = self.slots[place];
        if held == 0 || held & !OFFSET_MASK != hash.0 {
            let free = self.slots[place..].iter().position(|&slot| slot == 0);
            let Some(moved) = free.filter(|_| self.len < self.capacity) else {
                return false;
            };
            self.slots.copy_within(place..place + moved, place + 1);
            self.len += 1;
        }
        self.slots[place] = hash.0 | u128::from(counted);
        true
    }

    /// Whether the key has a later record than the one at `offset`.
    pub fn supersedes(&self, hash: KeyHash, offset: i64) -> bool {
        self.place(hash)
            .map(|place| self.slots[place])
            .is_some_and(|slot| {
                let latest = self.first_offset + (slot & OFFSET_MASK) as i64 - 1;
                slot != 0 && slot & !OFFSET_MASK == hash.0 && latest > offset
            })
    }

    pub fn hashes(&self) -> impl Iterator<Item = KeyHash> {
        let held = self.slots.iter().filter(|&&slot| slot != 0);
        held.map(|&slot| KeyHash(slot & !OFFSET_MASK))
    }

    /// Whether the hash of one of its keys begins so.
    pub fn has_prefix(&self, prefix: Prefix) -> bool {
        let [least, most] = [0, 0xff].map(|rest| {
            let mut bytes = [rest; SLOT_BYTES];
            bytes[..prefix.len()].copy_from_slice(&prefix);
            u128::from_be_bytes(bytes)
        });
        // Such hashes may have neighbouring homes, and a gap between them.
        (self.home(KeyHash(least))..=self.home(KeyHash(most))).any(|home| {
            let mut run = self.slots.iter().skip(home).take_while(|&&slot| slot != 0);
            run.find(|&&slot| slot >= least)
                .is_some_and(|&slot| slot <= most)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hash(key: i64) -> KeyHash {
        KeyHasher::new(&[7; 16]).hash(&key.to_be_bytes())
    }

    #[test]
    fn holds_the_keys_it_was_sized_for_in_under_twenty_bytes_each() {
        let keys = 50_000;
        let mut map = KeyMap::new(keys as u64, usize::MAX);
        assert!((0..2 * keys).all(|offset| map.insert(hash(offset % keys), offset)));
        assert_eq!(map.len(), keys as usize);
        assert!(map.bytes() <= 20 * keys as usize);
        assert!((0..keys).all(|key| map.supersedes(hash(key), key) && !map.supersedes(hash(key), keys + key)));
        assert!((keys..2 * keys).all(|absent| !map.supersedes(hash(absent), 0)));
    }

    #[test]
    fn a_full_map_refuses_new_keys_and_still_updates_known_ones() {
        let mut map = KeyMap::new(u64::MAX, 4096);
        assert!(map.bytes() <= 4096);
        let refused = (0..).find(|&key| !map.insert(hash(key), key)).unwrap();
        assert!(refused > 100 && !map.supersedes(hash(refused), 0));
        assert!(map.insert(hash(0), 1000) && map.supersedes(hash(0), 999));
    }

    #[test]
    fn knows_the_prefixes_of_its_keys_even_one_that_spans_two_homes() {
        let mut map = KeyMap::new(1000, usize::MAX);
        let past_first_home = KeyHash((u128::from(u64::MAX) / map.homes as u128 + 1) << 64);
        assert!(map.insert(past_first_home, 0) && map.slots[0] == 0);
        assert!(map.has_prefix(past_first_home.prefix()));
        assert!((1..1000).all(|key| map.insert(hash(key), key)));
        assert!((1..5000).all(|key| map.has_prefix(hash(key).prefix()) == (key < 1000)));
    }

    #[test]
    fn refuses_an_offset_too_far_from_the_first() {
        let mut map = KeyMap::new(10, 4096);
        assert!(map.insert(hash(1), 1 << 40));
        assert!(!map.insert(hash(2), (1 << 40) + (1 << 32)));
    }
}
