// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// closeAccount sends the ether before it clears the credit, and transferCredit has no reentrancy guard.
// So the receiver can move the credit to another account during the payment, and be paid twice.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {Address} from "@openzeppelin/contracts/utils/Address.sol";
import {ReentrancyGuard} from "@openzeppelin/contracts/utils/ReentrancyGuard.sol";

contract PrepaidWallet is Ownable, ReentrancyGuard {
    uint256 public feeBps = 100;
    uint256 public fees;
    mapping(address => uint256) public credit;
    mapping(address => bool) public merchants;

    event Paid(address indexed customer, address indexed merchant, uint256 amount);
    event Closed(address indexed customer, uint256 refund);

    constructor() Ownable(msg.sender) {}

    function topUp() external payable {
        require(msg.value > 0, "no ether");
        credit[msg.sender] += msg.value;
    }

    function pay(address merchant, uint256 amount) external nonReentrant {
        require(merchants[merchant], "unknown merchant");
        uint256 fee = amount * feeBps / 10_000;
        credit[msg.sender] -= amount;
        credit[merchant] += amount - fee;
        fees += fee;
        emit Paid(msg.sender, merchant, amount);
    }

    function transferCredit(address to, uint256 amount) external {
        require(to != address(0), "zero address");
        credit[msg.sender] -= amount;
        credit[to] += amount;
    }

    function closeAccount() external nonReentrant {
        uint256 refund = credit[msg.sender];
        require(refund > 0, "no credit");
        // fix: delete credit[msg.sender];
        Address.sendValue(payable(msg.sender), refund);
        delete credit[msg.sender]; // fault
        emit Closed(msg.sender, refund);
    }

    function setMerchant(address merchant, bool on) external onlyOwner {
        merchants[merchant] = on;
    }

    function setFee(uint256 bps) external onlyOwner {
        require(bps <= 300, "fee too high");
        feeBps = bps;
    }

    function collectFees(address payable to) external onlyOwner nonReentrant {
        uint256 amount = fees;
        fees = 0;
        Address.sendValue(to, amount);
    }
}
