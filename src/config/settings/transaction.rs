//! Transactions.

use crate::config::setting::{int, section, short};

section! {
    /// The timing and limits of transactions.
    pub struct TransactionConfig {
        /// The longest timeout that a producer may give its transactions.
        timeout_ms_max: i64 = int("transaction.max.timeout.ms").default("900000").at_least(1),
        /// How long an unused transactional id is remembered.
        id_expiration_ms: i64 = int("transactional.id.expiration.ms").default("604800000").at_least(1),
        /// The most transactional ids. A long id counts once for each 256 bytes.
        ids_max: usize = int("max.transactional.ids").default("100000").at_least(1).ours(),
        /// The most partitions in all open transactions together.
        partitions_max: usize = int("max.transaction.partitions").default("1000000").at_least(1).ours(),
    }
    rows {
        /// There is one copy of the transaction log.
        _ = short("transaction.state.log.replication.factor").always_one(),
        /// There is one copy of the transaction log.
        _ = int("transaction.state.log.min.isr").always_one(),
    }
}
