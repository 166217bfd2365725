//! Running an outside program on a file, within bounds on its time and on its output.

use std::{
    fs::File,
    io::{self, BufReader, Seek},
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

/// Stands for the file among a command's words.
const PLACEHOLDER: &str = "{}";
const MAX_TIME: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 1 << 30;
const POLL: Duration = Duration::from_millis(2);

/// A program and its arguments.
#[derive(Debug)]
pub(crate) struct CommandLine {
    pub(crate) program: String,
    arguments: Vec<String>,
}

/// How a run has ended, and what it has written.
pub(crate) struct Finished {
    /// `None` if it had to be stopped.
    pub(crate) status: Option<ExitStatus>,
    pub(crate) stdout: BufReader<File>,
    pub(crate) stderr: BufReader<File>,
}

impl CommandLine {
    /// Splits words as a shell does. No shell runs, so nothing is expanded.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut words = shlex::split(text)?.into_iter();
        Some(Self { program: words.next()?, arguments: words.collect() })
    }

    /// Runs it on `file`, which goes in the place of `{}`, or else after all else.
    pub(crate) fn run(&self, file: &Path, flags: &[&str]) -> io::Result<Finished> {
        let mut command = Command::new(&self.program);
        for word in &self.arguments {
            command.arg(if word == PLACEHOLDER { file.as_os_str() } else { word.as_ref() });
        }
        command.args(flags);
        if !self.arguments.iter().any(|word| word == PLACEHOLDER) {
            command.arg(file);
        }
        let mut stdout = tempfile::tempfile()?;
        let mut stderr = tempfile::tempfile()?;
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let status = wait(command.spawn()?, [&stdout, &stderr])?;
        stdout.rewind()?;
        stderr.rewind()?;
        Ok(Finished { status, stdout: BufReader::new(stdout), stderr: BufReader::new(stderr) })
    }
}

fn wait(mut child: Child, [stdout, stderr]: [&File; 2]) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while start.elapsed() < MAX_TIME
        && stdout.metadata()?.len() + stderr.metadata()?.len() < MAX_OUTPUT_BYTES
    {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(POLL);
    }
    child.kill()?;
    child.wait().map(|_| None)
}
