//! Request frames, through the real handlers of a broker that has data, groups and transactions.
//!
//! An input is a few frames of one connection, each behind a 16-bit length. One broker serves a
//! stretch of inputs. Whatever they do, every answer must be encodable, and at the end the broker
//! must start again on what they left.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use bytes::{Buf, Bytes};
use kafka_protocol::messages::{ApiKey, JoinGroupResponse};
use kafka_protocol::protocol::Decodable;
use parking_lot::Mutex;
use tokio::runtime::Runtime;

use super::logs::disk_with;
use super::sandbox::{FIXTURE, Sandbox, runtime};
use super::{Target, batch, is_one_in, samples};
use crate::api::Refusal;
use crate::fs::sim::SimFs;

/// Request frames. A failure may rest on earlier inputs, so the stretch so far is kept in the file that
/// `FUZZ_STRETCH` names.
pub const REQUESTS: Target = Target { run, seeds };

/// Inputs of [`REQUESTS`] for a broker of their own, each behind a 16-bit length.
pub const STRETCHES: Target = Target {
    run: run_stretch,
    seeds: || seeds().chunks(8).map(with_lengths).collect(),
};

const FRAMES_MAX: usize = 8;
/// A stretch ends after this many inputs, or this many that wrote.
const INPUTS_MAX: usize = 2000;
const WRITERS_MAX: u64 = 64;
/// One broker in this many lets topics be deleted. That ends a stretch, and the fuzzer takes the
/// restart for that input's merit, so it would soon do little else.
const DELETING_SHARES: u64 = 2;
/// One input in this many waits for its parked requests. The others hang up.
const PATIENT_SHARES: u64 = 64;

static STRETCH: Mutex<Option<(Stretch, Option<File>)>> = Mutex::new(None);

struct Stretch {
    sandbox: Sandbox,
    runtime: Runtime,
    disk: SimFs,
    inputs: usize,
    writers: u64,
}

fn run(input: &[u8]) -> bool {
    let input = &input[..input.len().min(u16::MAX.into())];
    let mut kept = STRETCH.lock();
    let (mut stretch, mut file) = kept.take().unwrap_or_else(|| {
        let file = std::env::var_os("FUZZ_STRETCH").map(|it| File::create(it).unwrap());
        (Stretch::begin(input), file)
    });
    if let Some(file) = &mut file {
        file.write_all(&with_lengths(&[input])).unwrap();
    }
    let is_sound = stretch.serve(input);
    match stretch.is_spent() {
        true => stretch.end(),
        false => *kept = Some((stretch, file)),
    }
    is_sound
}

fn run_stretch(inputs: &[u8]) -> bool {
    let mut stretch = Stretch::begin(pieces(inputs).next().unwrap_or_default());
    let unsound = pieces(inputs).filter(|it| !stretch.serve(it)).count();
    stretch.end();
    unsound == 0
}

impl Stretch {
    fn begin(first_input: &[u8]) -> Self {
        let may_delete = is_one_in(DELETING_SHARES, first_input).to_string();
        let settings = [("delete.topic.enable", may_delete.as_str())];
        let (disk, runtime) = (disk_with(&FIXTURE.files), runtime());
        let sandbox = runtime.block_on(async {
            let sandbox = Sandbox::with(&disk, &settings).await.unwrap();
            // Else a fetch that waits for a log to open would pass for a parked one.
            sandbox.read_all().await;
            sandbox
        });
        Self {
            sandbox,
            runtime,
            disk,
            inputs: 0,
            writers: 0,
        }
    }

    fn serve(&mut self, input: &[u8]) -> bool {
        let (sandbox, written_before) = (&mut self.sandbox, self.disk.bytes_written());
        sandbox.reconnect(is_one_in(PATIENT_SHARES, input));
        sandbox.broker.clock.advance(Duration::from_millis(10));
        let outcome = self.runtime.block_on(converse(sandbox, input));
        assert!(
            !matches!(outcome, Err(Refusal::Unencodable(_))),
            "{outcome:?}"
        );
        assert_eq!(sandbox.broker.store.failure(), None);
        self.inputs += 1;
        self.writers += u64::from(self.disk.bytes_written() > written_before);
        // The samples cover all that the protocol crate has, which is more than is served.
        matches!(outcome, Ok(_) | Err(Refusal::Unsupported { .. }))
    }

    /// Each write takes the broker further from the state that the samples were made for.
    fn is_spent(&self) -> bool {
        let topic = self.sandbox.broker.catalog.topic(samples::NAME);
        self.inputs >= INPUTS_MAX || self.writers >= WRITERS_MAX || topic.is_none()
    }

    fn end(self) {
        self.runtime.block_on(async {
            self.sandbox.finish().await;
            Sandbox::start(&self.disk)
                .await
                .unwrap()
                .broker
                .shutdown()
                .await;
        });
    }
}

/// Gives the last answer.
pub(super) async fn converse(sandbox: &mut Sandbox, input: &[u8]) -> Result<Vec<u8>, Refusal> {
    let (mut answer, mut learned) = (Vec::new(), Vec::<(&[u8], Vec<u8>)>::new());
    if input.get(2..4) == Some(&[0, ApiKey::SaslHandshake as u8]) {
        sandbox.reconnect_for_sasl();
    }
    for frame in pieces(input).take(FRAMES_MAX) {
        let mut frame = with_fixtures_ids(frame.into());
        for (stand_in, real) in learned.iter().rev() {
            replace(&mut frame, stand_in, real);
        }
        if frame.starts_with(&[0, ApiKey::Produce as u8]) {
            batch::fix_checksums(&mut frame);
        }
        let frame = Bytes::from(frame);
        answer = sandbox.answer(frame.clone()).await?;
        learn(&frame, &answer, &mut learned);
    }
    Ok(answer)
}

/// Notes what an answer gives in the place of the samples' stand-ins.
fn learn(frame: &[u8], answer: &[u8], learned: &mut Vec<(&[u8], Vec<u8>)>) -> Option<()> {
    // In these versions it follows the throttle time and the error code.
    let (stand_in, start): (&[u8], _) =
        match (ApiKey::try_from(i16::from(frame[1])).ok()?, frame[3]) {
            (ApiKey::InitProducerId, 0) => (&samples::PRODUCER, 14),
            (ApiKey::Fetch, 12..) => (&samples::SESSION_ID, 15),
            (ApiKey::JoinGroup, 3) => {
                let joined = JoinGroupResponse::decode(&mut answer.get(8..)?, 3).unwrap();
                learned.push((
                    samples::MEMBER_ID.as_bytes(),
                    joined.member_id.as_bytes().into(),
                ));
                (&samples::GENERATION, 14)
            }
            _ => return None,
        };
    learned.push((stand_in, answer.get(start..start + stand_in.len())?.into()));
    Some(())
}

pub(super) fn with_fixtures_ids(mut frame: Vec<u8>) -> Vec<u8> {
    replace(&mut frame, &samples::TOPIC_ID, FIXTURE.topic_id.as_bytes());
    frame
}

pub(super) fn replace(mut frame: &mut [u8], stand_in: &[u8], real: &[u8]) {
    while real.len() == stand_in.len()
        && let Some(start) = memchr::memmem::find(frame, stand_in)
    {
        let found;
        (found, frame) = frame[start..].split_at_mut(real.len());
        found.copy_from_slice(real);
    }
}

fn pieces(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = bytes.try_get_u16().ok()?;
        bytes.split_off(..bytes.len().min(length.into()))
    })
}

pub(super) fn with_lengths(pieces: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let with_length = |piece: &[u8]| [&(piece.len() as u16).to_be_bytes(), piece].concat();
    Vec::from_iter(pieces.iter().map(|it| with_length(it.as_ref()))).concat()
}

fn seeds() -> Vec<Vec<u8>> {
    let singles = samples::singles().into_iter().map(|frame| vec![frame]);
    let conversations = samples::conversations().into_iter().chain(singles);
    conversations.map(|frames| with_lengths(&frames)).collect()
}
