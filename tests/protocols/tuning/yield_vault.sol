// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// The vault's own _withdraw does not spend the caller's allowance, so anybody can withdraw anybody's shares.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {ERC4626} from "@openzeppelin/contracts/token/ERC20/extensions/ERC4626.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";

contract YieldVault is ERC4626, Ownable {
    using SafeERC20 for IERC20;

    uint256 public constant VESTING = 7 days;
    uint256 public lastProfit;
    uint256 public lastHarvest;
    mapping(address => uint256) public totalWithdrawn;

    constructor(IERC20 asset_) ERC20("Yield USDC", "yUSDC") ERC4626(asset_) Ownable(msg.sender) {}

    /// Pays in the strategy's profit, which the shares earn over a week.
    function harvest(uint256 profit) external onlyOwner {
        lastProfit = lockedProfit() + profit;
        lastHarvest = block.timestamp;
        IERC20(asset()).safeTransferFrom(msg.sender, address(this), profit);
    }

    function sweep(IERC20 token, address to) external onlyOwner {
        require(address(token) != asset(), "not the asset");
        token.safeTransfer(to, token.balanceOf(address(this)));
    }

    function lockedProfit() public view returns (uint256) {
        uint256 elapsed = block.timestamp - lastHarvest;
        return elapsed >= VESTING ? 0 : lastProfit * (VESTING - elapsed) / VESTING;
    }

    function totalAssets() public view override returns (uint256) {
        return super.totalAssets() - lockedProfit();
    }

    function _withdraw(address caller, address receiver, address holder, uint256 assets, uint256 shares) internal override {
        // fix: if (caller != holder) _spendAllowance(holder, caller, shares);
        _burn(holder, shares);
        totalWithdrawn[holder] += assets;
        IERC20(asset()).safeTransfer(receiver, assets);
        emit Withdraw(caller, receiver, holder, assets, shares);
    }

    function _decimalsOffset() internal pure override returns (uint8) {
        return 6;
    }
}
