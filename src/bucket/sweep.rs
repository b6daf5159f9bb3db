//! Deleting the objects that nothing needs, and seeing that they are gone.

use std::collections::HashSet;

use super::client::{Client, Rule};
use super::names;
use crate::format::bucket::Stamp;
use crate::log::StorageError;

/// A late PUT may bring an object back between a delete and the next listing.
const DELETES_MAX: usize = 3;

/// Call it only with a checkpoint of one's own as the last word in the head. It keeps `needed`, the
/// journal from `next_journal` on, all of later epochs, and whatever lastword did not write.
/// It gives those of `needed` that are not there.
pub async fn sweep(
    client: &Client,
    needed: &HashSet<String>,
    next_journal: Stamp,
) -> Result<HashSet<String>, StorageError> {
    let is_garbage = |name: &String| {
        names::stamp_of(name).is_some_and(|stamp| match stamp.epoch > next_journal.epoch {
            true => !client.obeys(Rule::SpareLaterEpochs),
            false => stamp < next_journal || *name != names::journal(stamp),
        })
    };
    let mut deletes = 0;
    loop {
        let mut garbage = client.list(None).await?;
        let mut missing = HashSet::<_>::from_iter(needed);
        garbage.retain(|name| !missing.remove(name) && is_garbage(name));
        match garbage.first() {
            None => return Ok(missing.into_iter().cloned().collect()),
            Some(name) if deletes == DELETES_MAX => {
                return Err(client.error(format!("the object {name} is deleted, but still listed")));
            }
            Some(_) => client.delete(&garbage).await?,
        }
        deletes += 1;
    }
}
