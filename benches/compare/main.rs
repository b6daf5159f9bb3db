//! The benchmark: lastword beside Apache Kafka. `docs/benchmark.md` gives the method.
//!
//! Each of the [`workloads`] drives a [`broker`] through a [`session`], which collects its
//! [`figures`]; [`report`] turns them into tables and a chart. A wrong answer from a broker panics,
//! as in a test, and fails that workload alone. Kafka's session and lastword's each have a thread,
//! and a [`baton`] makes them take their rounds in turn.

mod baton;
mod broker;
mod bucket;
mod figures;
mod frames;
mod hardware;
mod machine;
mod options;
mod report;
mod session;
mod stream;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;
mod text;
mod workloads;
mod zipf;

use std::process::ExitCode;
use std::time::Instant;
use std::{env, fs, thread};

use clap::Parser;

use baton::Baton;
use broker::Kind;
use figures::{Figures, Side};
use machine::Scratch;
use options::Options;
use session::Session;
use workloads::Group;

fn main() -> ExitCode {
    // `cargo test --all-targets` runs this target too, but without the flag.
    if !env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let options = Options::parse();
    if options.list {
        for workload in workloads::ALL {
            println!("{:<18} {}", workload.name, workload.about);
        }
        return ExitCode::SUCCESS;
    }
    if !cfg!(target_os = "linux") {
        eprintln!("The benchmark reads /proc, so it runs on Linux only.");
        return ExitCode::FAILURE;
    }

    let start = Instant::now();
    fs::create_dir_all(&options.directory).expect("cannot create the working directory");
    let mut figures = measure(&options);
    let saved = options.directory.join("benchmark.json");
    if options.keep {
        figures.fill_from(Figures::load(&saved));
    }
    figures.save(&saved);
    report::publish(&figures, &options);
    eprintln!("The run took {} s.", start.elapsed().as_secs());
    ExitCode::from(u8::from(figures.failures().next().is_some()))
}

fn measure(options: &Options) -> Figures {
    let scratch = Scratch::claim(&options.directory);
    let run = |group, kind, side, baton: Option<Baton>| {
        let mut session = Session::new(options, scratch.path(), kind, side, baton);
        for workload in workloads::select(&options.workloads) {
            if workload.group == group && options.skip != Some(kind) {
                session.run(workload);
            }
        }
        session.into_figures()
    };
    let mut figures = thread::scope(|scope| {
        let [first, second] = Baton::pair().map(Some);
        let kafka = scope.spawn(|| run(Group::BesideKafka, Kind::Kafka, Side::Baseline, first));
        let mut figures = run(Group::BesideKafka, Kind::Lastword, Side::Subject, second);
        figures.fill_from(kafka.join().unwrap());
        figures
    });
    for (group, side) in [
        (Group::Cost, Side::Subject),
        (Group::Scale, Side::Baseline),
        (Group::Scale, Side::Subject),
        (Group::Access, Side::Subject),
        (Group::Import, Side::Subject),
        (Group::Bucket, Side::Subject),
    ] {
        figures.fill_from(run(group, Kind::Lastword, side, None));
    }
    figures
}
