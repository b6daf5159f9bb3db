//! Child processes with captured output, which never outlive their test.

use std::io::{self, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;
use std::{fs, mem, thread};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::wait::{PATIENCE, wait_for, wait_for_within};

/// How much of a child's output a failing test shows.
const LINES_SHOWN: usize = 60;

/// Runs a command to its end, with nothing on its standard input.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    Process::spawn(command).wait()
}

/// Runs a command to its end, with `input` on its standard input.
#[track_caller]
pub fn run_with_input(command: &mut Command, input: &str) -> Finished {
    let mut process = Process::spawn(command);
    process.write(input);
    process.wait()
}

/// What a process left behind.
#[derive(Debug)]
pub struct Finished {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Asserts that the process succeeded, and returns its standard output.
    #[track_caller]
    pub fn success(self) -> String {
        let Finished {
            command,
            status,
            stdout,
            stderr,
        } = self;
        assert!(
            status.success(),
            "{command} ended with {status}\n{stdout}\n{stderr}"
        );
        stdout
    }

    /// Asserts that the process failed, and returns all that it printed.
    #[track_caller]
    pub fn failure(self) -> String {
        let output = self.stdout + &self.stderr;
        assert!(
            !self.status.success(),
            "{} succeeded\n{output}",
            self.command
        );
        output
    }
}

/// A running child. Dropping it kills it, and shows its last output if the test is failing.
pub struct Process {
    command: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    /// Starts `command`, which cannot be used again.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Process {
        let description = format!("{command:?}");
        let mut command = mem::replace(command, Command::new("this command was already run"));
        let stdout = NamedTempFile::new().unwrap();
        let stderr = NamedTempFile::new().unwrap();
        command
            .stdin(Stdio::piped())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        match spawn_tied_to_this_process(command) {
            Ok(child) => Process {
                command: description,
                child,
                stdout,
                stderr,
            },
            Err(error) => panic!("cannot start {description}: {error} (see scripts/setup)"),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Writes to the standard input, which stays open until [`Process::wait`].
    pub fn write(&mut self, input: &str) {
        let stdin = self.child.stdin.as_mut().expect("the input is closed");
        match stdin.write_all(input.as_bytes()) {
            // The child ended early, and its status and output say more than this error.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            result => result.unwrap(),
        }
    }

    pub fn stdout(&self) -> String {
        contents(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        contents(&self.stderr)
    }

    /// The standard output so far, then the standard error.
    pub fn output(&self) -> String {
        self.stdout() + &self.stderr()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits until the child has printed `text`. Fails at once if it ends without doing so.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        let printed = wait_for(&format!("{text:?} from {}", self.command), || {
            let running = self.is_running();
            let printed = self.output().contains(text);
            (printed || !running).then_some(printed)
        });
        assert!(printed, "{} ended without printing {text:?}", self.command);
    }

    /// Closes the standard input and waits for the end.
    #[track_caller]
    pub fn wait(&mut self) -> Finished {
        self.wait_within(PATIENCE)
    }

    #[track_caller]
    pub fn wait_within(&mut self, limit: Duration) -> Finished {
        drop(self.child.stdin.take());
        let what = format!("the end of {}", self.command);
        let status = wait_for_within(limit, &what, || self.child.try_wait().unwrap());
        Finished {
            command: self.command.clone(),
            status,
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }

    /// Sends `signal`, unless the child has ended: its id may then be another process's.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// Sends SIGTERM and waits for the end.
    #[track_caller]
    pub fn terminate(&mut self) -> Finished {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&mut self) {
        // Either fails only if the child is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            eprintln!("---- {}", self.command);
            for output in [self.stdout(), self.stderr()] {
                let lines: Vec<&str> = output.lines().collect();
                eprintln!(
                    "{}",
                    lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n")
                );
            }
        }
    }
}

fn contents(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file.path()).unwrap_or_default()).into_owned()
}

/// `Drop` does not run when the test binary is itself killed, so Linux is asked to kill the child
/// along with its parent. By parent it means the thread that forked, hence one that never ends.
fn spawn_tied_to_this_process(mut command: Command) -> io::Result<Child> {
    type Job = (Command, mpsc::Sender<io::Result<Child>>);
    static PARENT: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
        let (sender, jobs) = mpsc::channel::<Job>();
        thread::spawn(move || {
            for (mut command, reply) in jobs {
                reply.send(command.spawn()).unwrap();
            }
        });
        sender
    });

    #[cfg(target_os = "linux")]
    {
        use rustix::process::set_parent_process_death_signal;
        use std::os::unix::process::CommandExt;
        let tie = || Ok(set_parent_process_death_signal(Some(Signal::KILL))?);
        // SAFETY: between fork and exec this makes one system call, and neither allocates nor locks.
        unsafe { command.pre_exec(tie) };
    }
    let (reply, child) = mpsc::channel();
    PARENT.send((command, reply)).unwrap();
    child.recv().unwrap()
}
