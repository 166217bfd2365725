//! Imports that are cut off, and input that is made to exhaust memory.

mod bombs;
mod interruptions;
mod limits;
mod outputs;
mod overload;

use crate::support::Scratch;
use std::process::Command;

const MIB: usize = 1 << 20;
/// The limit is in KiB, and covers all memory that can be written to.
const CAPPED: &str = r#"ulimit -d 976562 && exec "$@" --workers 2"#;

impl Scratch {
    #[track_caller]
    fn refuses_within_a_gigabyte(&self, args: &[&str], phrases: &[&str]) {
        let output = self.script(&[], CAPPED, args).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{args:.100?}: {message:.2000}");
        assert!(
            phrases.iter().all(|phrase| message.contains(phrase)),
            "{args:.100?}: {message:.2000}"
        );
        assert!(message.len() < 5000, "{args:.100?}: {message:.2000}");
    }

    /// A shell script in which `"$@"` runs the program with these arguments.
    fn script(&self, launcher: &[&str], script: &str, args: &[&str]) -> Command {
        let program = self.command(args);
        let mut shell = Command::new("env");
        shell.current_dir(self.path("")).args(launcher).args(["sh", "-c", script, "sh"]);
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        shell.arg(program.get_program()).args(program.get_args());
        shell
    }
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn list(payload: &[u8]) -> Vec<u8> {
    let mut rlp = Vec::new();
    alloy_rlp::Header { list: true, payload_length: payload.len() }.encode(&mut rlp);
    [&rlp, payload].concat()
}
