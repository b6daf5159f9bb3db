//! The `lastword` binary.

fn main() -> std::process::ExitCode {
    lastword::cli::main()
}
