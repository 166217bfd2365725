// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// A flash loan counts as repaid once the balance is back, and deposit is open during the loan.
// So a borrower can repay by depositing, and then withdraw the deposit.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {ReentrancyGuard} from "@openzeppelin/contracts/utils/ReentrancyGuard.sol";

interface IFlashBorrower {
    function onFlashLoan(uint256 amount, uint256 fee, bytes calldata data) external;
}

contract FlashReserve is Ownable, ReentrancyGuard {
    using SafeERC20 for IERC20;

    IERC20 public immutable token;
    uint256 public feeBps = 5;
    uint256 public totalDeposits;
    mapping(address => uint256) public deposits;

    constructor(IERC20 token_) Ownable(msg.sender) {
        token = token_;
    }

    function deposit(uint256 amount) external { // fault
    // fix: function deposit(uint256 amount) external nonReentrant {
        token.safeTransferFrom(msg.sender, address(this), amount);
        deposits[msg.sender] += amount;
        totalDeposits += amount;
    }

    function withdraw(uint256 amount) external nonReentrant {
        require(deposits[msg.sender] >= amount, "more than deposited");
        deposits[msg.sender] -= amount;
        totalDeposits -= amount;
        token.safeTransfer(msg.sender, amount);
    }

    function flashFee(uint256 amount) public view returns (uint256) {
        return amount * feeBps / 10_000;
    }

    function flashLoan(uint256 amount, bytes calldata data) external nonReentrant {
        uint256 before = token.balanceOf(address(this));
        uint256 fee = flashFee(amount);
        token.safeTransfer(msg.sender, amount);
        IFlashBorrower(msg.sender).onFlashLoan(amount, fee, data);
        require(token.balanceOf(address(this)) >= before + fee, "not repaid");
    }

    function setFee(uint256 bps) external onlyOwner {
        require(bps <= 100, "fee too high");
        feeBps = bps;
    }

    function collectFees(address to) external onlyOwner nonReentrant {
        token.safeTransfer(to, token.balanceOf(address(this)) - totalDeposits);
    }
}
