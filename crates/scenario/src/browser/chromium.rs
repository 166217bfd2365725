//! A Chromium process, and its DevTools protocol over a pair of pipes.
//!
//! A pipe opens no port that others on the machine could use, and the browser ends when it closes.

use super::BrowserSettings;
use command_fds::{CommandFdExt, FdMapping};
use itertools::Itertools;
use serde_json::{Value, json};
use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, PipeWriter, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};
use tempfile::TempDir;

const PROGRAMS: [&str; 5] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];
const FLAGS: [&str; 11] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-sync",
    "--no-first-run",
    "--window-size=1280,1000",
];
const CLOSING_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Chromium {
    process: Child,
    commands: PipeWriter,
    messages: Receiver<Value>,
    sent: u64,
    /// That of the page, once there is one.
    pub(super) session: Option<Value>,
    profile: TempDir,
}

impl Chromium {
    /// A confined one can reach nothing but the origins in `settings`.
    pub(super) fn start(settings: &BrowserSettings, is_confined: bool) -> io::Result<Self> {
        let program = settings
            .program
            .clone()
            .or_else(|| PROGRAMS.iter().find_map(|name| which::which(name).ok()));
        let program = program.ok_or_else(|| {
            io::Error::other("install Chromium or Chrome, or name it with --browser")
        })?;
        let (profile, (their_input, commands), (answers, their_output)) =
            (TempDir::new()?, io::pipe()?, io::pipe()?);
        let mut command = Command::new(&program);
        command.args(FLAGS).arg(format!("--user-data-dir={}", profile.path().display()));
        // Chromium refuses to start as root with its sandbox.
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        if is_confined {
            // This holds for sockets, workers and new windows too, whose requests the page does not see.
            let hosts = settings.origins.iter().filter_map(|url| {
                Some(format!("{}:{}", url.host()?, url.port_or_known_default()?))
            });
            let rules = hosts
                .map(|host| format!("MAP {host} {host}"))
                .chain(["MAP * ~NOTFOUND".into()])
                .join(", ");
            command
                .args(["--no-proxy-server", "--webrtc-ip-handling-policy=disable_non_proxied_udp"]);
            command.arg(format!("--host-resolver-rules={rules}"));
        }
        let pipes = vec![
            FdMapping { parent_fd: their_input.into(), child_fd: 3 },
            FdMapping { parent_fd: their_output.into(), child_fd: 4 },
        ];
        command.fd_mappings(pipes).map_err(io::Error::other)?;
        command.envs(
            ["XDG_CONFIG_HOME", "XDG_CACHE_HOME", "TMPDIR"].map(|name| (name, profile.path())),
        );
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(profile.path().join("log"))?);
        let process = command
            .spawn()
            .map_err(|error| io::Error::other(format!("{}: {error}", program.display())))?;

        let (sender, messages) = mpsc::sync_channel(256);
        thread::spawn(move || {
            let texts = BufReader::new(answers).split(0).map_while(Result::ok);
            texts
                .filter_map(|text| serde_json::from_slice(&text).ok())
                .try_for_each(|message| sender.send(message))
        });
        Ok(Self { process, commands, messages, sent: 0, session: None, profile })
    }

    /// Returns the id that its answer will have.
    pub(super) fn send(&mut self, method: &str, params: Value) -> io::Result<u64> {
        self.sent += 1;
        let mut message = json!({ "id": self.sent, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        self.commands.write_all(format!("{message}\0").as_bytes()).map_err(|_| self.ended())?;
        Ok(self.sent)
    }

    /// The next answer or event, if one comes in time.
    pub(super) fn receive(&mut self, patience: Duration) -> io::Result<Option<Value>> {
        match self.messages.recv_timeout(patience) {
            Err(RecvTimeoutError::Disconnected) => Err(self.ended()),
            message => Ok(message.ok()),
        }
    }

    fn ended(&self) -> io::Error {
        let log = fs::read_to_string(self.profile.path().join("log")).unwrap_or_default();
        io::Error::other(format!(
            "it has ended: {}",
            log.lines().last().unwrap_or("it did not say why")
        ))
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        self.session = None;
        let start = Instant::now();
        // Closing lets its helpers finish with the profile before that is removed.
        let is_asked = self.send("Browser.close", json!({})).is_ok();
        while is_asked
            && start.elapsed() < CLOSING_PATIENCE
            && matches!(self.process.try_wait(), Ok(None))
        {
            thread::sleep(Duration::from_millis(10));
        }
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
