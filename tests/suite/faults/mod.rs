//! Imports that are cut off, and input that is made to exhaust memory.

mod bombs;
mod interruptions;

use crate::support::Scratch;
use std::process::Command;

impl Scratch {
    /// A shell script in which `"$@"` runs the program with these arguments.
    fn script(&self, launcher: &[&str], script: &str, args: &[&str]) -> Command {
        let (program, mut shell) = (self.command(args), Command::new("env"));
        shell.current_dir(self.path("")).args(launcher).args(["sh", "-c", script, "sh"]);
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        shell.arg(program.get_program()).args(program.get_args());
        shell
    }
}
