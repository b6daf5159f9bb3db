//! Converting between a live type and the frozen type that stores it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use uuid::Uuid;

pub trait Mirror<Frozen> {
    fn freeze(&self) -> Frozen;
    fn thaw(frozen: Frozen) -> Self;
}

/// Implements [`Mirror`] for two types whose fields, or variants, have the same names.
macro_rules! mirror {
    (struct $live:ty = $frozen:ty { $($field:ident),* $(,)? }) => {
        $crate::format::mirror!(@impl $live, $frozen, Frozen,
            [Self { $($field),* } => Frozen { $($field: $field.freeze()),* }],
            [Frozen { $($field),* } => Self { $($field: Mirror::thaw($field)),* }]);
    };
    (enum $live:ty = $frozen:ty {
        $($variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),* $(,)?
    }) => {
        $crate::format::mirror!(@impl $live, $frozen, Frozen,
            [$(Self::$variant $(($($item),*))? $({ $($field),* })? =>
                Frozen::$variant $(($($item.freeze()),*))? $({ $($field: $field.freeze()),* })?),*],
            [$(Frozen::$variant $(($($item),*))? $({ $($field),* })? =>
                Self::$variant $(($(Mirror::thaw($item)),*))? $({ $($field: Mirror::thaw($field)),* })?),*]);
    };
    (@impl $live:ty, $frozen:ty, $alias:ident, [$($freeze:tt)*], [$($thaw:tt)*]) => {
        const _: () = {
            use $crate::format::Mirror;
            type $alias = $frozen;
            impl Mirror<$alias> for $live {
                fn freeze(&self) -> $alias {
                    match self { $($freeze)* }
                }
                fn thaw(frozen: $alias) -> Self {
                    match frozen { $($thaw)* }
                }
            }
        };
    };
}
pub(crate) use mirror;

macro_rules! stored_as_itself {
    ($($type:ty),*) => {$(
        impl Mirror<Self> for $type {
            fn freeze(&self) -> Self {
                self.clone()
            }
            fn thaw(frozen: Self) -> Self {
                frozen
            }
        }
    )*};
}
stored_as_itself!(bool, u8, i16, i32, u32, i64, u64, f64);
stored_as_itself!(String, Arc<str>, Arc<[u8]>, Uuid);

macro_rules! stored_as_sequence {
    ($($type:ident $(: $bound:ident)?),*) => {$(
        impl<F, L: Mirror<F> $(+ $bound)?> Mirror<Vec<F>> for $type<L> {
            fn freeze(&self) -> Vec<F> {
                self.iter().map(L::freeze).collect()
            }
            fn thaw(frozen: Vec<F>) -> Self {
                frozen.into_iter().map(L::thaw).collect()
            }
        }
    )*};
}
stored_as_sequence!(Vec, VecDeque, BTreeSet: Ord);

impl<F, G, K: Mirror<F> + Ord, V: Mirror<G>> Mirror<Vec<(F, G)>> for BTreeMap<K, V> {
    fn freeze(&self) -> Vec<(F, G)> {
        Vec::from_iter(self.iter().map(|(k, v)| (k.freeze(), v.freeze())))
    }
    fn thaw(frozen: Vec<(F, G)>) -> Self {
        frozen.into_iter().map(Mirror::thaw).collect()
    }
}

impl<F, G, A: Mirror<F>, B: Mirror<G>> Mirror<(F, G)> for (A, B) {
    fn freeze(&self) -> (F, G) {
        (self.0.freeze(), self.1.freeze())
    }
    fn thaw((first, second): (F, G)) -> Self {
        (A::thaw(first), B::thaw(second))
    }
}

impl<F, L: Mirror<F>> Mirror<Option<F>> for Option<L> {
    fn freeze(&self) -> Option<F> {
        self.as_ref().map(L::freeze)
    }
    fn thaw(frozen: Option<F>) -> Self {
        frozen.map(L::thaw)
    }
}

impl<F, L: Mirror<F>> Mirror<Box<F>> for Box<L> {
    fn freeze(&self) -> Box<F> {
        Box::new(L::freeze(self))
    }
    fn thaw(frozen: Box<F>) -> Self {
        Box::new(L::thaw(*frozen))
    }
}
