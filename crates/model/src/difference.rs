use crate::{Account, AccountWrite, Input, Output, StateKey};
use alloy_primitives::{Address, Log, U256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, fmt::Display};

/// One way in which a replay disagrees with its record.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Difference {
    /// What differs, such as `gas_used`, `logs[0].data` or `0x….balance`.
    pub field: String,
    /// The value in the record.
    pub recorded: String,
    /// The value that the replay gave.
    pub replayed: String,
}

impl Difference {
    /// A difference in `field`.
    pub fn new(field: impl Display, recorded: impl Display, replayed: impl Display) -> Self {
        Self {
            field: field.to_string(),
            recorded: recorded.to_string(),
            replayed: replayed.to_string(),
        }
    }

    /// The replay needed state that the record does not hold.
    pub fn read_outside_record(key: StateKey) -> Self {
        Self::new("read", "not recorded", key)
    }
}

/// Every difference between two outputs of a transaction that started from `input`.
pub fn differences(input: &Input, recorded: &Output, replayed: &Output) -> Vec<Difference> {
    let mut found = Differences::default();
    if recorded == replayed {
        return found.0;
    }
    found.compare("status", recorded.status, replayed.status);
    found.compare("gas_used", recorded.gas_used, replayed.gas_used);
    found.compare("return_data", &recorded.return_data, &replayed.return_data);
    found.compare_logs(&recorded.logs, &replayed.logs);
    let written: BTreeSet<_> =
        recorded.writes.iter().chain(&replayed.writes).map(|write| write.address).collect();
    for address in written {
        found.compare_account(address, input, [recorded.write(address), replayed.write(address)]);
    }
    found.0
}

#[derive(Default)]
struct Differences(Vec<Difference>);

impl Differences {
    fn compare<T: PartialEq + Display>(&mut self, field: impl Display, recorded: T, replayed: T) {
        if recorded != replayed {
            self.0.push(Difference::new(field, recorded, replayed));
        }
    }

    fn compare_logs(&mut self, recorded: &[Log], replayed: &[Log]) {
        self.compare("logs.count", recorded.len(), replayed.len());
        for (index, (recorded, replayed)) in recorded.iter().zip(replayed).enumerate() {
            let logs = [recorded, replayed];
            let [a, b] = logs.map(|log| format!("{:#x}", log.address));
            self.compare(format_args!("logs[{index}].address"), a, b);
            let [a, b] = logs.map(|log| format!("{:?}", log.topics()));
            self.compare(format_args!("logs[{index}].topics"), a, b);
            let [a, b] = logs.map(|log| &log.data.data);
            self.compare(format_args!("logs[{index}].data"), a, b);
        }
    }

    /// A side that did not write a value left it as the input has it.
    fn compare_account(
        &mut self,
        address: Address,
        input: &Input,
        writes: [Option<&AccountWrite>; 2],
    ) {
        let read = input.get(address);
        let before: Option<Account> = read.and_then(|read| read.account);
        let after = writes.map(|write| write.map_or(before, |write| write.account));
        let [Some(a), Some(b)] = after else {
            let [a, b] = after.map(|account| account.is_some());
            return self.compare(format_args!("{address:#x}.exists"), a, b);
        };
        self.compare(format_args!("{address:#x}.nonce"), a.nonce, b.nonce);
        self.compare(format_args!("{address:#x}.balance"), a.balance, b.balance);
        self.compare(format_args!("{address:#x}.code_hash"), a.code_hash, b.code_hash);

        let slots = writes.iter().flatten().flat_map(|write| &write.storage);
        for key in slots.map(|slot| slot.key).collect::<BTreeSet<U256>>() {
            let [a, b] = writes.map(|write| {
                let value = write.and_then(|write| write.slot(key)).or_else(|| read?.slot(key));
                value.map_or_else(|| "unchanged".to_owned(), |value| format!("{value:#x}"))
            });
            self.compare(format_args!("{address:#x}.storage[{key:#x}]"), a, b);
        }
    }
}
