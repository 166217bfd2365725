// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

/// Forwards payments with `transfer`, which gives the payee only the 2,300-gas stipend.
contract Checkout {
    mapping(address => uint256) public received;

    function pay(address payable payee) external payable {
        received[payee] += msg.value;
        payee.transfer(msg.value);
    }
}
