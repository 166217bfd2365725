// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// swap calls any address with any data, and users have approved the router.
// So a caller can have it call a token's transferFrom.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Address} from "@openzeppelin/contracts/utils/Address.sol";
import {ReentrancyGuard} from "@openzeppelin/contracts/utils/ReentrancyGuard.sol";

contract SwapRouter is Ownable, ReentrancyGuard {
    using SafeERC20 for IERC20;

    uint256 public feeBps = 10;
    mapping(address => bool) public listed;

    event Swapped(address indexed user, address indexed exchange, bool listed, uint256 amountIn, uint256 amountOut);

    constructor() Ownable(msg.sender) {}

    /// `data` is the call to the exchange, as the front end has built it.
    function swap(IERC20 tokenIn, uint256 amountIn, IERC20 tokenOut, uint256 minOut, address exchange, bytes memory data)
        external
        nonReentrant
    {
        require(tokenIn != tokenOut, "same token");
        // fix: require(listed[exchange], "unknown exchange");
        uint256 heldIn = tokenIn.balanceOf(address(this));
        uint256 heldOut = tokenOut.balanceOf(address(this));

        tokenIn.safeTransferFrom(msg.sender, address(this), amountIn);
        tokenIn.forceApprove(exchange, amountIn);
        Address.functionCall(exchange, data);
        tokenIn.forceApprove(exchange, 0);

        uint256 out = tokenOut.balanceOf(address(this)) - heldOut;
        out -= out * feeBps / 10_000;
        require(out >= minOut, "slippage");
        tokenOut.safeTransfer(msg.sender, out);
        _refund(tokenIn, heldIn);
        emit Swapped(msg.sender, exchange, listed[exchange], amountIn, out);
    }

    function list(address exchange, bool on) external onlyOwner {
        listed[exchange] = on;
    }

    function setFee(uint256 bps) external onlyOwner {
        require(bps <= 50, "fee too high");
        feeBps = bps;
    }

    function collectFees(IERC20 token, address to) external onlyOwner nonReentrant {
        token.safeTransfer(to, token.balanceOf(address(this)));
    }

    function _refund(IERC20 token, uint256 held) private {
        uint256 unspent = token.balanceOf(address(this)) - held;
        if (unspent > 0) token.safeTransfer(msg.sender, unspent);
    }
}
