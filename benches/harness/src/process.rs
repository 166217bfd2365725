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
