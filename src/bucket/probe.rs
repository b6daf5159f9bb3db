//! Trying a store before anything depends on it. Some accept a condition and ignore it.

use super::client::Client;
use super::head::{Seen, new_nonce};
use super::names;
use crate::format::bucket::Stamp;
use crate::log::StorageError;

pub async fn probe(client: &Client, allows_versions: bool) -> Result<(), StorageError> {
    let owner =
        async || Ok::<_, StorageError>(Seen::read(client).await?.map_or(0, |it| it.head.epoch));
    loop {
        // The owner leaves a later epoch's objects alone, but its successor may sweep the probe.
        let epoch = owner().await? + 1;
        let serial = u128::from_be_bytes(new_nonce()) as u64;
        let name = names::probe(Stamp { epoch, serial });
        let tried = try_conditions(client, &name, allows_versions).await?;
        client.delete(&[name]).await?;
        match tried {
            Some(Ok(())) => return Ok(()),
            Some(Err(reason)) if owner().await? < epoch => return Err(client.error(reason)),
            _ => {}
        }
    }
}

/// `None` if a lost answer has spoilt the trial.
async fn try_conditions(
    client: &Client,
    name: &str,
    allows_versions: bool,
) -> Result<Option<Result<(), &'static str>>, StorageError> {
    let failed_before = client.requests().failed;
    let unmet = |fault| Ok((client.requests().failed == failed_before).then_some(Err(fault)));
    let Some(first) = client.put_if(name, vec![1], None).await? else {
        return unmet(REFUSES_CONDITIONS);
    };
    if first.version.is_some_and(|it| it != "null") && !allows_versions {
        return Ok(Some(Err(VERSIONED)));
    }
    let Some(etag) = first.e_tag else {
        return Ok(Some(Err(IGNORES_CONDITIONS)));
    };
    if client.put_if(name, vec![2], Some(&etag)).await?.is_none() {
        return unmet(REFUSES_CONDITIONS);
    }
    let (stale, again) = tokio::try_join!(
        client.put_if(name, vec![3], Some(&etag)),
        client.put_if(name, vec![4], None)
    )?;
    Ok(Some(
        stale.or(again).map_or(Ok(()), |_| Err(IGNORES_CONDITIONS)),
    ))
}

const VERSIONED: &str = "it keeps old versions of objects, so nothing in it could be erased: use a \
                         bucket without versioning, or set bucket.allow.versioning=true";
const IGNORES_CONDITIONS: &str =
    "the store ignores conditional writes, so it could not keep two brokers from serving at once";
const REFUSES_CONDITIONS: &str = "the store refuses a conditional write whose condition holds";
