//! Which rows are behind a line of an assessment's report.

use crate::layout::equals;
use alloy_primitives::{Address, Selector};
use substate_analysis::fork::{BrokenRow, Site};

/// The fixable transactions whose least limit is within these multiples of their own.
pub(super) fn band(above: Option<f64>, up_to: Option<f64>) -> String {
    let mut filter = "impact = fixable".to_owned();
    filter.extend(above.map(|above| format!(" and limit_multiple > {above}")));
    filter.extend(up_to.map(|up_to| format!(" and limit_multiple <= {up_to}")));
    filter
}

pub(super) fn entry(contract: Option<Address>, selector: Option<Selector>) -> String {
    let contract = contract.map(|contract| format!("{contract:#x}"));
    [equals("to", contract), equals("selector", selector)].join(" and ")
}

pub(super) fn site(site: &Site) -> String {
    let conditions = [
        equals("cause", Some(site.cause)),
        format!("failing_contract = {:#x}", site.contract),
        equals("failing_selector", site.selector),
        equals("failing_pc", site.pc),
        equals("failing_opcode", site.opcode.as_ref()),
        equals("fixed_gas", site.fixed_gas),
    ];
    conditions.join(" and ")
}

pub(super) fn broken(row: &BrokenRow) -> String {
    let entry = entry(row.entry_contract, row.entry_selector);
    format!("impact = broken and {entry} and {}", site(&row.site))
}
