use crate::bench::Missing;
use eyre::{Result, WrapErr, ensure};
use serde::de::DeserializeOwned;
use std::{
    io::ErrorKind,
    process::{Command, Output},
    time::Instant,
};

/// Ways to run a command to its end. A failure is an error: no figure comes from work not done.
pub(crate) trait Run {
    fn run(&mut self) -> Result<Output>;

    /// Peak resident memory, through GNU time. Linux starts a child's peak at its parent's, and this
    /// process may have generated a chain, so asking the kernel from here would overstate it.
    fn peak_bytes(&mut self) -> Result<f64>;

    /// The JSON document that it prints.
    fn report<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_slice(&self.run()?.stdout).wrap_err("unexpected JSON report")
    }

    /// The wall time of the whole process.
    fn seconds(&mut self) -> Result<f64> {
        let start = Instant::now();
        self.run()?;
        Ok(start.elapsed().as_secs_f64())
    }
}

impl Run for Command {
    fn peak_bytes(&mut self) -> Result<f64> {
        let output = Self::new("time")
            .arg("--format=%M")
            .arg(self.get_program())
            .args(self.get_args())
            .run()?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        let kibibytes: f64 =
            stderr.lines().last().unwrap_or_default().parse().wrap_err("not GNU time")?;
        Ok(kibibytes * 1024.0)
    }
    fn run(&mut self) -> Result<Output> {
        let output = match self.output() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(Missing(format!("`{}`", self.get_program().display())).into());
            }
            output => output.wrap_err_with(|| format!("cannot start {self:?}"))?,
        };
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{self:?} failed ({}):\n{stderr}", output.status);
        Ok(output)
    }
}
