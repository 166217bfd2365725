// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// The borrowing limit values collateral at a pool's spot price, which a borrower can push up with a swap.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Pool, PriceFeed} from "../common.sol";

contract SpotLender is Ownable {
    using SafeERC20 for IERC20;

    uint256 public constant LTV_BPS = 7000;
    uint256 public constant LIQUIDATION_BPS = 8500;
    uint256 public constant RATE_BPS = 500;
    IERC20 public immutable weth;
    IERC20 public immutable usdc;
    Pool public immutable pool;
    PriceFeed public immutable feed;
    mapping(address => uint256) public collateral;
    mapping(address => uint256) public principal;
    mapping(address => uint256) public borrowedAt;

    constructor(Pool pool_, PriceFeed feed_) Ownable(msg.sender) {
        weth = pool_.token0();
        usdc = pool_.token1();
        pool = pool_;
        feed = feed_;
    }

    function addCollateral(uint256 amount) external {
        collateral[msg.sender] += amount;
        weth.safeTransferFrom(msg.sender, address(this), amount);
    }

    function removeCollateral(uint256 amount) external {
        collateral[msg.sender] -= amount;
        require(debtOf(msg.sender) <= borrowLimit(msg.sender), "undercollateralized");
        weth.safeTransfer(msg.sender, amount);
    }

    function borrow(uint256 amount) external {
        _setDebt(msg.sender, debtOf(msg.sender) + amount);
        require(principal[msg.sender] <= borrowLimit(msg.sender), "undercollateralized");
        usdc.safeTransfer(msg.sender, amount);
    }

    function repay(uint256 amount) external {
        _setDebt(msg.sender, debtOf(msg.sender) - amount);
        usdc.safeTransferFrom(msg.sender, address(this), amount);
    }

    function liquidate(address user) external onlyOwner {
        uint256 seized = collateral[user];
        require(debtOf(user) > seized * feed.price() / 1e18 * LIQUIDATION_BPS / 10_000, "healthy");
        collateral[user] = 0;
        _setDebt(user, 0);
        weth.safeTransfer(msg.sender, seized);
    }

    function withdrawLiquidity(uint256 amount) external onlyOwner {
        usdc.safeTransfer(msg.sender, amount);
    }

    function debtOf(address user) public view returns (uint256) {
        uint256 elapsed = block.timestamp - borrowedAt[user];
        return principal[user] + principal[user] * RATE_BPS * elapsed / (10_000 * 365 days);
    }

    function borrowLimit(address user) public view returns (uint256) {
        uint256 price = pool.reserve1() * 1e18 / pool.reserve0(); // fault
        // fix: uint256 price = feed.price();
        return collateral[user] * price / 1e18 * LTV_BPS / 10_000;
    }

    function _setDebt(address user, uint256 debt) private {
        principal[user] = debt;
        borrowedAt[user] = block.timestamp;
    }
}
