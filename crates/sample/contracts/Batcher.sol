// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

/// Code for an account to delegate to (EIP-7702), so that one transaction makes several calls.
contract Batcher {
    struct Call {
        address target;
        bytes data;
    }

    receive() external payable {}

    function execute(Call[] calldata calls) external {
        require(msg.sender == address(this), "not the account");
        for (uint256 i = 0; i < calls.length; i++) {
            (bool succeeded,) = calls[i].target.call(calls[i].data);
            require(succeeded, "call failed");
        }
    }
}
