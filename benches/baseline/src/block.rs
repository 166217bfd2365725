use crate::database::Prestate;
use eyre::{Result, WrapErr, ensure};
use revm::{
    Context, ExecuteEvm, MainBuilder, MainContext,
    context::{BlockEnv, CfgEnv, TxEnv},
};

/// A block in the form that revm takes, so that executing it is all that is left to do.
pub struct Block {
    pub cfg: CfgEnv,
    pub env: BlockEnv,
    pub transactions: Vec<Transaction>,
}

pub struct Transaction {
    pub env: TxEnv,
    pub prestate: Prestate,
    pub recorded_gas: u64,
}

impl Block {
    /// Runs each transaction on its own prestate, on one EVM, and compares nothing but gas.
    pub fn execute(&self) -> Result<()> {
        let Some(first) = self.transactions.first() else { return Ok(()) };
        let mut evm = Context::mainnet()
            .with_db(&first.prestate)
            .with_cfg(self.cfg.clone())
            .with_block(self.env.clone())
            .build_mainnet();

        for (index, Transaction { env, prestate, recorded_gas }) in
            self.transactions.iter().enumerate()
        {
            let place = || format!("transaction {}:{index}", self.env.number);
            evm.ctx.journaled_state.database = prestate;
            let gas = evm.transact(env.clone()).wrap_err_with(place)?.result.tx_gas_used();
            ensure!(gas == *recorded_gas, "{} used {gas} gas, recorded {recorded_gas}", place());
        }
        Ok(())
    }
}
