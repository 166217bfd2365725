// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// reduce does not check that the caller made the order, and refunds the caller.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

/// Limit orders that sell the base token. A price is in units of the quote token for 1e18 of the base token.
contract OrderBook is Ownable {
    using SafeERC20 for IERC20;

    struct Order {
        address maker;
        uint256 remaining;
        uint256 price;
    }

    IERC20 public immutable base;
    IERC20 public immutable quote;
    uint256 public takerFeeBps = 20;
    uint256 public nextId = 1;
    mapping(uint256 => Order) public orders;

    event Placed(uint256 indexed id, address indexed maker, uint256 amount, uint256 price);

    constructor(IERC20 base_, IERC20 quote_) Ownable(msg.sender) {
        base = base_;
        quote = quote_;
    }

    function place(uint256 amount, uint256 price) external returns (uint256 id) {
        require(amount > 0 && price > 0, "empty order");
        id = nextId++;
        orders[id] = Order(msg.sender, amount, price);
        base.safeTransferFrom(msg.sender, address(this), amount);
        emit Placed(id, msg.sender, amount, price);
    }

    function fill(uint256 id, uint256 amount) external {
        Order storage order = orders[id];
        require(amount > 0 && amount <= order.remaining, "bad amount");
        order.remaining -= amount;
        uint256 cost = Math.mulDiv(amount, order.price, 1e18, Math.Rounding.Ceil);
        quote.safeTransferFrom(msg.sender, order.maker, cost);
        quote.safeTransferFrom(msg.sender, address(this), cost * takerFeeBps / 10_000);
        base.safeTransfer(msg.sender, amount);
    }

    function reduce(uint256 id, uint256 amount) external {
        Order storage order = orders[id];
        // fix: require(order.maker == msg.sender, "not the maker");
        require(amount < order.remaining, "cancel instead");
        order.remaining -= amount;
        base.safeTransfer(msg.sender, amount);
    }

    function cancel(uint256 id) external {
        Order memory order = orders[id];
        require(order.maker == msg.sender, "not the maker");
        delete orders[id];
        base.safeTransfer(msg.sender, order.remaining);
    }

    function setFee(uint256 bps) external onlyOwner {
        require(bps <= 100, "fee too high");
        takerFeeBps = bps;
    }

    function collectFees(address to) external onlyOwner {
        quote.safeTransfer(to, quote.balanceOf(address(this)));
    }
}
