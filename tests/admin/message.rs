//! Writes protocol messages as struct literals, which the protocol crate does not allow.

use bytes::Bytes;
use kafka_protocol::messages::{BrokerId, GroupId, ProducerId, TopicName, TransactionalId};
use kafka_protocol::protocol::StrBytes;

/// `message!(Type { field: value })`. Other fields keep their defaults, and each value is converted
/// by [`IntoField`].
macro_rules! message {
    ($type:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut message = $type::default();
        $(message.$field = $crate::message::IntoField::into_field($value);)*
        message
    }};
}
pub(crate) use message;

/// Turns a plain value into the protocol's type for it.
pub trait IntoField<T> {
    fn into_field(self) -> T;
}

impl<T> IntoField<T> for T {
    fn into_field(self) -> T {
        self
    }
}

macro_rules! from_text {
    ($($type:ty),*) => {$(
        impl IntoField<$type> for &str {
            fn into_field(self) -> $type {
                StrBytes::from_string(self.to_owned()).into()
            }
        }

        impl IntoField<Option<$type>> for &str {
            fn into_field(self) -> Option<$type> {
                Some(self.into_field())
            }
        }
    )*};
}
from_text!(StrBytes, TopicName, GroupId, TransactionalId);

impl IntoField<Bytes> for &str {
    fn into_field(self) -> Bytes {
        Bytes::copy_from_slice(self.as_bytes())
    }
}

impl IntoField<BrokerId> for i32 {
    fn into_field(self) -> BrokerId {
        BrokerId(self)
    }
}

impl IntoField<ProducerId> for i64 {
    fn into_field(self) -> ProducerId {
        ProducerId(self)
    }
}

impl<T, U: IntoField<T>, const N: usize> IntoField<Vec<T>> for [U; N] {
    fn into_field(self) -> Vec<T> {
        self.into_iter().map(U::into_field).collect()
    }
}

impl<T, U: IntoField<T>, const N: usize> IntoField<Option<Vec<T>>> for [U; N] {
    fn into_field(self) -> Option<Vec<T>> {
        Some(IntoField::<Vec<T>>::into_field(self))
    }
}
