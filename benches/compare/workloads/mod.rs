//! What is measured. Each file declares its rows with their targets, and the code that fills them.

mod access;
mod bucket;
mod bulk;
mod busy;
mod cleaning;
mod commit;
mod compaction;
mod footprint;
mod forget;
mod import;
mod large_table;
mod long_log;
mod scale;
mod small;
mod tools;
mod trickle;

use crate::figures::Row;
use crate::session::Session;

/// Which table a workload's rows go into, and so which brokers run it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    /// Both brokers.
    BesideKafka,
    /// lastword alone, against fixed bounds.
    Cost,
    /// lastword at full size and at a tenth.
    Scale,
    /// lastword alone, under ACLs and quotas.
    Access,
    /// `lastword import` and MirrorMaker 2.
    Import,
    /// lastword on MinIO, as it is and with a delay.
    Bucket,
}

pub struct Workload {
    pub name: &'static str,
    pub about: &'static str,
    pub group: Group,
    pub rows: &'static [Row],
    pub run: fn(&mut Session),
}

/// In the order of running and of the tables. Those that share a broker are neighbours.
pub const ALL: &[Workload] = &[
    footprint::START,
    bulk::WRITE,
    bulk::READ,
    small::CONCURRENT,
    small::WIDE,
    small::LATENCY,
    footprint::PEAK,
    bulk::CODECS,
    commit::COMMIT,
    tools::TOOLS,
    footprint::IDLE_CONSUMER,
    bulk::TLS,
    compaction::PLAIN,
    compaction::CODECS,
    busy::ZIPFIAN,
    cleaning::CLEAN_LOG,
    cleaning::SMALL_MAP,
    cleaning::CHURN,
    cleaning::DUE_TOGETHER,
    busy::UNIFORM,
    trickle::TRICKLE,
    forget::FIND,
    forget::FORGET,
    access::ACLS,
    access::QUOTAS,
    import::COPY,
    scale::PARTITIONS,
    scale::CONNECTIONS,
    scale::FOLLOWER,
    large_table::LARGE_TABLE,
    long_log::LONG_LOG,
    bucket::WAIT,
    bucket::BACKGROUND,
    bucket::LARGE,
    bucket::REQUESTS,
];

/// The loads whose peak memory [`footprint::PEAK`] reports.
const LOADS: &[Workload] = &[
    bulk::WRITE,
    bulk::READ,
    small::CONCURRENT,
    small::WIDE,
    small::LATENCY,
];

/// The named workloads and those they depend on, or all if none is named.
pub fn select(names: &[String]) -> impl Iterator<Item = &'static Workload> {
    let is_named = |workload: &Workload| names.iter().any(|name| name == workload.name);
    let implied = if is_named(&footprint::PEAK) {
        LOADS
    } else {
        &[]
    };
    ALL.iter().filter(move |workload| {
        names.is_empty()
            || is_named(workload)
            || implied.iter().any(|load| load.name == workload.name)
    })
}
