// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// Dollars are minted and redeemed at a pool's spot price.
// A holder can push the price of the collateral down, and redeem for more of it than she paid.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {Pool, PriceFeed} from "../common.sol";

contract SyntheticDollar is ERC20, Ownable {
    using SafeERC20 for IERC20;

    IERC20 public immutable weth;
    Pool public immutable pool;
    PriceFeed public immutable feed;
    uint256 public feeBps = 30;
    uint256 public supplyCap = 2_000_000e18;

    constructor(Pool pool_, PriceFeed feed_) ERC20("Synthetic Dollar", "sUSD") Ownable(msg.sender) {
        weth = pool_.token0();
        pool = pool_;
        feed = feed_;
    }

    /// Dollars for one WETH, with 18 decimals. The pool and the feed count in USDC, which has 6.
    function price() public view returns (uint256) {
        return pool.reserve1() * 1e30 / pool.reserve0(); // fault
        // fix: return feed.price() * 1e12;
    }

    function mint(uint256 wethIn, uint256 minOut) external returns (uint256 out) {
        out = _lessFee(wethIn * price() / 1e18);
        require(out >= minOut, "slippage");
        require(totalSupply() + out <= supplyCap, "cap reached");
        weth.safeTransferFrom(msg.sender, address(this), wethIn);
        _mint(msg.sender, out);
    }

    function redeem(uint256 dollars, uint256 minOut) external returns (uint256 out) {
        out = _lessFee(dollars * 1e18 / price());
        require(out >= minOut, "slippage");
        _burn(msg.sender, dollars);
        weth.safeTransfer(msg.sender, out);
    }

    function setParameters(uint256 feeBps_, uint256 supplyCap_) external onlyOwner {
        require(feeBps_ >= 10 && feeBps_ <= 200, "bad fee");
        feeBps = feeBps_;
        supplyCap = supplyCap_;
    }

    function skimSurplus(address to) external onlyOwner {
        uint256 backing = Math.ceilDiv(totalSupply() * 1e6, feed.price());
        weth.safeTransfer(to, weth.balanceOf(address(this)) - backing);
    }

    function _lessFee(uint256 amount) private view returns (uint256) {
        return amount * (10_000 - feeBps) / 10_000;
    }
}
