//! Waste by place in the code.

use serde::{Deserialize, Serialize};
use substate_replayer::{Merge, Weight};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Site {
    pub(super) pc: u32,
    pub(super) opcode: u8,
    pub(super) executions: u64,
    pub(super) wasted: u64,
    pub(super) wasted_gas: u64,
}

/// The instructions of one contract that have run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Sites {
    pub(super) sites: Vec<Site>,
    pub(super) wasted_gas: u64,
    /// By position in the code: one more than the position in `sites`. Rebuilt when it is needed.
    #[serde(skip)]
    index: Vec<u32>,
}

impl Sites {
    pub(super) fn prepare(&mut self, code_bytes: usize) {
        if self.index.len() < code_bytes {
            self.index.resize(code_bytes, 0);
            (1..)
                .zip(&self.sites)
                .for_each(|(position, site)| self.index[site.pc as usize] = position);
        }
    }

    #[inline]
    pub(super) fn site(&mut self, pc: u32, opcode: u8) -> &mut Site {
        let position = &mut self.index[pc as usize];
        if *position == 0 {
            self.sites.push(Site { pc, opcode, executions: 0, wasted: 0, wasted_gas: 0 });
            *position = self.sites.len() as u32;
        }
        &mut self.sites[*position as usize - 1]
    }
}

impl Merge for Sites {
    fn merge(&mut self, later: Self) {
        self.prepare(
            self.sites
                .iter()
                .chain(&later.sites)
                .map(|site| site.pc as usize + 1)
                .max()
                .unwrap_or(0),
        );
        self.wasted_gas.merge(later.wasted_gas);
        for more in later.sites {
            let site = self.site(more.pc, more.opcode);
            site.executions += more.executions;
            site.wasted += more.wasted;
            site.wasted_gas += more.wasted_gas;
        }
    }
}

impl Weight for Sites {
    fn weight(&self) -> u64 {
        self.wasted_gas
    }
}
