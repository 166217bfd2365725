// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

/// A wallet of the kind that Istanbul broke.
///
/// Receiving ether takes two SLOADs and a log. That fits the 2,300 gas of a `transfer` while an
/// SLOAD costs 200, and no longer once EIP-1884 makes it 800.
contract Wallet {
    address public owner = msg.sender;
    uint256 public minimumDeposit = 1 gwei;

    event Deposit(address indexed owner, uint256 amount);

    receive() external payable {
        require(msg.value >= minimumDeposit, "deposit too small");
        emit Deposit(owner, msg.value);
    }

    function withdraw(uint256 amount) external {
        require(msg.sender == owner, "not the owner");
        payable(msg.sender).transfer(amount);
    }
}
