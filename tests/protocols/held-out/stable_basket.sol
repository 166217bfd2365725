// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// swap forgets that the coins have different decimals, so dust of an 18-decimal coin buys real amounts of a 6-decimal one.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {IERC20Metadata} from "@openzeppelin/contracts/token/ERC20/extensions/IERC20Metadata.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

/// A dollar token that is backed one to one by listed stablecoins.
contract StableBasket is ERC20, Ownable {
    using SafeERC20 for IERC20Metadata;

    uint256 public feeBps = 4;
    mapping(IERC20Metadata => uint256) public scale;

    constructor() ERC20("Basket Dollar", "bUSD") Ownable(msg.sender) {}

    modifier listed(IERC20Metadata coin) {
        require(scale[coin] != 0, "unknown coin");
        _;
    }

    function mint(IERC20Metadata coin, uint256 amount) external listed(coin) {
        coin.safeTransferFrom(msg.sender, address(this), amount);
        _mint(msg.sender, amount * scale[coin]);
    }

    function redeem(IERC20Metadata coin, uint256 dollars) external listed(coin) returns (uint256 out) {
        _burn(msg.sender, dollars);
        out = _takeFee(coin, dollars / scale[coin]);
        coin.safeTransfer(msg.sender, out);
    }

    function swap(IERC20Metadata from, IERC20Metadata to, uint256 amount) external listed(from) listed(to) returns (uint256 out) {
        require(from != to, "same coin");
        from.safeTransferFrom(msg.sender, address(this), amount);
        out = _takeFee(to, amount); // fault
        // fix: out = _takeFee(to, amount * scale[from] / scale[to]);
        to.safeTransfer(msg.sender, out);
    }

    function addCoin(IERC20Metadata coin) external onlyOwner {
        require(address(coin) != address(this), "not a coin");
        scale[coin] = 10 ** (18 - coin.decimals());
    }

    function setFee(uint256 bps) external onlyOwner {
        require(bps <= 50, "fee too high");
        feeBps = bps;
    }

    /// The fee stays in the basket, and the owner gets dollars for it.
    function _takeFee(IERC20Metadata coin, uint256 amount) private returns (uint256) {
        uint256 fee = Math.ceilDiv(amount * feeBps, 10_000);
        _mint(owner(), fee * scale[coin]);
        return amount - fee;
    }
}
