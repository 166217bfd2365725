// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// deposit prices shares without first accruing interest, while withdraw does accrue it.
// So a new depositor shares in the interest of the time before her deposit.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

contract InterestAccount is Ownable {
    using SafeERC20 for IERC20;

    uint256 private constant VIRTUAL_SHARES = 1e6;
    IERC20 public immutable token;
    uint256 public rateBps = 800;
    uint256 public accruedAt;
    uint256 public interestReserve;
    uint256 public totalAssets;
    uint256 public totalShares;
    mapping(address => uint256) public sharesOf;

    constructor(IERC20 token_) Ownable(msg.sender) {
        token = token_;
        accruedAt = block.timestamp;
    }

    function deposit(uint256 amount) external returns (uint256 shares) {
        // fix: accrue();
        shares = amount * (totalShares + VIRTUAL_SHARES) / (totalAssets + 1);
        require(shares > 0, "no shares");
        sharesOf[msg.sender] += shares;
        totalShares += shares;
        totalAssets += amount;
        token.safeTransferFrom(msg.sender, address(this), amount);
    }

    function withdraw(uint256 amount) external {
        accrue();
        _payOut(Math.ceilDiv(amount * (totalShares + VIRTUAL_SHARES), totalAssets + 1), amount);
    }

    function close() external {
        accrue();
        _payOut(sharesOf[msg.sender], balanceOf(msg.sender));
    }

    /// Moves the interest since the last accrual from the reserve to the depositors, as far as the reserve goes.
    function accrue() public {
        uint256 interest = totalAssets * rateBps * (block.timestamp - accruedAt) / (10_000 * 365 days);
        interest = Math.min(interest, interestReserve);
        interestReserve -= interest;
        totalAssets += interest;
        accruedAt = block.timestamp;
    }

    function fundReserve(uint256 amount) external onlyOwner {
        accrue();
        interestReserve += amount;
        token.safeTransferFrom(msg.sender, address(this), amount);
    }

    function setRate(uint256 bps) external onlyOwner {
        require(bps <= 2000, "rate too high");
        accrue();
        rateBps = bps;
    }

    function balanceOf(address user) public view returns (uint256) {
        return sharesOf[user] * (totalAssets + 1) / (totalShares + VIRTUAL_SHARES);
    }

    function _payOut(uint256 shares, uint256 amount) private {
        sharesOf[msg.sender] -= shares;
        totalShares -= shares;
        totalAssets -= amount;
        token.safeTransfer(msg.sender, amount);
    }
}
