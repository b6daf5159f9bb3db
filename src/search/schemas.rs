//! Reading a schema registry's topic.

use super::walk::Walk;
use crate::log::{Log, StorageError};
use crate::selector::Schemas;

pub fn read_schemas(log: &Log, schemas: &mut Schemas) -> Result<(), StorageError> {
    Walk::default().advance(log, i64::MAX, &|_| Ok(()), |_, _, mut records| {
        records.try_for_each(|it| it.map(|it| schemas.add(it.key.unwrap_or_default(), it.value)))
    })
}
