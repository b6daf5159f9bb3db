//! `receipts list`, `show` and `verify`.

use serde_json::Value;
use uuid::Uuid;

use crate::inspect::report::{ReceiptList, Verified};
use crate::inspect::{InspectError, Inspector};
use crate::receipt::{self, Link};

/// A page ends once its receipts take this much.
const PAGE_BYTES: usize = 4 * 1024 * 1024;

impl Inspector {
    pub fn public_key(&self) -> String {
        self.broker.receipts.public_key()
    }

    /// Those whose number is above `after`.
    pub async fn receipts(&self, after: u64) -> Result<ReceiptList, InspectError> {
        let list = ReceiptList {
            public_key: self.public_key(),
            receipts: Vec::new(),
            next_after: None,
            running: self.jobs(),
        };
        let number = |receipt: &Value| receipt["number"].as_u64();
        let this = self.clone();
        let page = (self.broker.receipts).fold((list, 0), move |(list, bytes), receipt, size| {
            if *bytes >= PAGE_BYTES {
                list.next_after = list.receipts.iter().filter_map(number).max();
            } else if number(&receipt) > Some(after) && this.owns(receipt["user"].as_str()) {
                *bytes += size;
                list.receipts.push(receipt);
            }
        });
        Ok(page.await?.0)
    }

    pub async fn receipt(&self, id: &str) -> Result<Value, InspectError> {
        let invalid = |_| {
            InspectError::Invalid("that is not a receipt's id: see `lastword receipts list`".into())
        };
        let id = Uuid::try_parse(id).map_err(invalid)?;
        let found = self.broker.receipts.fold(None, move |found, receipt, _| {
            if receipt["id"] == id.to_string() {
                *found = Some(receipt);
            }
        });
        let found = found.await?.filter(|it| self.owns(it["user"].as_str()));
        found.ok_or_else(|| {
            InspectError::NotFound(match self.jobs().iter().any(|job| job.id == id) {
                true => format!("job {id} is still running"),
                false => format!(
                    "there is no receipt {id} in {}",
                    self.broker.store.data_dir().display()
                ),
            })
        })
    }
}

/// Checks one receipt, or a list of them and their chain. With `pinned`, that key must have signed.
pub fn verify(document: &Value, pinned: Option<&str>) -> Verified {
    let listed = (document
        .get("receipts")
        .filter(|_| document.get("signature").is_none()))
    .unwrap_or(document);
    let receipts = listed
        .as_array()
        .map_or(std::slice::from_ref(listed), Vec::as_slice);
    let mut verified = Verified {
        receipts: receipts.len() as u64,
        first_number: receipts.first().and_then(|it| it["number"].as_u64()),
        public_key: pinned.map(|key| key.trim().to_ascii_lowercase()),
        ..Verified::default()
    };
    let mut previous: Option<Link> = None;
    for (place, receipt) in (1..).zip(receipts) {
        let fault = match receipt::verify(receipt) {
            Err(forgery) => Some(forgery.to_string()),
            Ok(key) if *verified.public_key.get_or_insert(key.clone()) != key => {
                Some(format!("it was signed by another key, {key}"))
            }
            Ok(_)
                if previous
                    .as_ref()
                    .is_some_and(|it| !it.is_followed_by(receipt)) =>
            {
                let why = "it does not follow the one before it: one is missing, or out of order. \
                           Under ACLs, only a super user or the token can list them all";
                Some(why.into())
            }
            Ok(_) => None,
        };
        (verified.reasons).extend(fault.map(|it| format!("receipt {place} of the file: {it}")));
        verified.incomplete += u64::from(receipt["complete"] != true);
        previous = Some(Link::of(receipt));
    }
    if receipts.is_empty() {
        verified.reasons.push("the file holds no receipt".into());
    }
    verified.valid = verified.reasons.is_empty();
    verified
}
