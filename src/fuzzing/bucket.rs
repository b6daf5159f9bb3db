//! What a killed broker left in its bucket, with one object [damaged](super::damage).
//!
//! Most inputs only read that object. For a share of them, a broker on an empty disk takes over.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use object_store::memory::InMemory;
use tokio::runtime::Runtime;

use super::damage::{self, Damage, Files, forge};
use super::files::forge_manifest;
use super::logs::Served;
use super::sandbox::{Sandbox, put_to_work, runtime};
use super::{NOW_MS, Target, batch, is_one_in};
use crate::batch::testing::BatchBuilder;
use crate::bucket::{Client, Seen, get_blocks, names, read_checkpoint, read_journal};
use crate::format::bucket::{CHECKPOINT, Checkpoint, block_crc};
use crate::fs::sim::SimFs;
use crate::log::Manifest;

/// The head, checkpoints, journal objects and the pieces of segments.
pub const BUCKET: Target = Target { run, seeds };

/// The same, with a broker for every input. Only a broker restores from the objects.
pub const TAKEOVERS: Target = Target {
    run: in_a_broker,
    seeds,
};

/// One input in this many gets a broker.
const BROKER_SHARES: u64 = 64;
const CRC_BYTES: usize = 4;

static OBJECTS: LazyLock<Files> = LazyLock::new(|| runtime().block_on(make_objects()));
static UNDAMAGED: LazyLock<Vec<Served>> = LazyLock::new(|| take_over(&OBJECTS).unwrap());
static RUNTIME: LazyLock<Runtime> = LazyLock::new(runtime);

fn run(input: &[u8]) -> bool {
    if is_one_in(BROKER_SHARES, input) {
        return in_a_broker(input);
    }
    let Some(damage) = Damage::of(input, &OBJECTS, forge_object) else {
        return false;
    };
    let is_read = RUNTIME.block_on(read(&damage)).is_some();
    // Nothing reads beyond the end of a piece.
    let is_same =
        |it: &Vec<u8>| it == damage.sound || is_piece(damage.path) && it.starts_with(damage.sound);
    assert!(
        damage.is_forged || is_read == damage.bytes.as_ref().is_some_and(is_same),
        "damage was read, or a sound object was not"
    );
    is_read
}

async fn read(damage: &Damage<'_>) -> Option<()> {
    let client = holding(&damage.among(&Files::new())).await;
    let (client, name) = (&client.lane(Some(Duration::ZERO)), damage.path.to_str()?);
    let Some(stamp) = names::stamp_of(name) else {
        return Seen::read(client).await.ok()?.map(drop);
    };
    if is_piece(damage.path) {
        let bytes = (damage.sound.len() - CRC_BYTES) as u64;
        get_blocks(client, name, bytes, 0..1)
            .await
            .pop()?
            .ok()
            .map(drop)
    } else if name == names::checkpoint(stamp) {
        let logs = read_checkpoint(client, stamp).await.ok()??.logs;
        (logs.iter()).try_for_each(|it| Manifest::decode(&it.manifest).ok().map(drop))
    } else {
        read_journal(client, stamp, &[name.into()], |_, _| Ok(()))
            .await
            .ok()
    }
}

fn in_a_broker(input: &[u8]) -> bool {
    let Some(damage) = Damage::of(input, &OBJECTS, forge_object) else {
        return false;
    };
    let served = take_over(&damage.among(&OBJECTS)).unwrap_or_default();
    damage.assert_genuine(&served, &UNDAMAGED);
    served == *UNDAMAGED
}

fn take_over(objects: &Files) -> Option<Vec<Served>> {
    put_to_work(&Files::new(), Some(&RUNTIME.block_on(holding(objects))))
}

fn client(store: Arc<InMemory>) -> Client {
    Client::new(store, "s3://simulated")
}

async fn holding(objects: &Files) -> Client {
    let client = client(Arc::default());
    for (name, bytes) in objects {
        let stored = client.put(name.to_str().unwrap(), bytes.clone().into());
        stored.await.unwrap();
    }
    client
}

fn is_piece(name: &Path) -> bool {
    name.starts_with("segments")
}

fn forge_object(name: &Path, bytes: &mut [u8]) {
    if is_piece(name) || name.starts_with("journal") {
        batch::fix_checksums(bytes);
    }
    let name = name.to_str().unwrap();
    match bytes.split_last_chunk_mut() {
        Some((block, crc)) if is_piece(name.as_ref()) => {
            // An index or a filter has a checksum of its own.
            if !name.contains(".log.") {
                forge(block, 0);
            }
            *crc = block_crc(name, 0, block);
        }
        _ => _ = forge(bytes, 0).and_then(|_| forge_checkpoint(bytes)),
    }
}

/// Forges the files inside it.
fn forge_checkpoint(bytes: &mut [u8]) -> Option<()> {
    let mut checkpoint: Checkpoint = CHECKPOINT.decode(bytes).ok()?;
    forge(&mut checkpoint.identity, 0);
    (checkpoint.logs.iter_mut()).for_each(|it| _ = forge_manifest(&mut it.manifest));
    let forged = CHECKPOINT.encode(&checkpoint);
    (forged.len() == bytes.len()).then(|| bytes.copy_from_slice(&forged))
}

/// The sandbox's data in segments, and two more writes in the journal.
async fn make_objects() -> Files {
    let store = Arc::<InMemory>::default();
    let mut sandbox = Sandbox::on(&SimFs::new(1), Some(&client(store.clone())))
        .await
        .unwrap();
    let topic = sandbox.fill().await;
    sandbox.broker.store.settle_bucket().await.unwrap();
    for partition in &topic.partitions {
        let batch = BatchBuilder::new().timestamp(NOW_MS).put("c", "7");
        partition.append(batch.checked()).await.unwrap();
    }
    let (left, mut objects) = (client(store.fork().into()), Files::new());
    sandbox.broker.shutdown().await;
    for name in left.list(None).await.unwrap() {
        let (bytes, _) = left.get(&name, None).await.unwrap().unwrap();
        objects.push((name.into(), bytes.into()));
    }
    objects
}

fn seeds() -> Vec<Vec<u8>> {
    damage::seeds(&OBJECTS)
}
