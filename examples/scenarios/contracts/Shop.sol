// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.20;

/// Sells tickets, at half price until the sale ends, and gives a loyalty point for each.
contract Shop {
    enum Tier { Standard, Gold }

    struct Product {
        string title;
        uint128 price;
        uint64 stock;
    }

    struct Order {
        address buyer;
        Tier tier;
        uint32 quantity;
    }

    address public owner;
    uint64 public saleEnds;
    mapping(Tier => Product) public products;
    /// Loyalty points.
    mapping(address => uint256) public balances;
    Order[] public orders;

    event Bought(address indexed buyer, Tier tier, uint256 quantity, uint256 paid);

    error SoldOut(uint256 left);

    constructor(uint64 saleSeconds) {
        owner = msg.sender;
        saleEnds = uint64(block.timestamp) + saleSeconds;
        products[Tier.Standard] = Product("Standard", 1 ether, 100);
        products[Tier.Gold] = Product("Gold", 3 ether, 10);
    }

    function priceOf(Tier tier, uint32 quantity) public view returns (uint256) {
        uint256 price = uint256(products[tier].price) * quantity;
        return block.timestamp < saleEnds ? price / 2 : price;
    }

    function buy(Tier tier, uint32 quantity) external payable {
        Product storage product = products[tier];
        if (quantity > product.stock) revert SoldOut(product.stock);
        require(msg.value == priceOf(tier, quantity), "Wrong price");
        product.stock -= quantity;
        balances[msg.sender] += quantity;
        orders.push(Order(msg.sender, tier, quantity));
        emit Bought(msg.sender, tier, quantity, msg.value);
    }

    function withdraw() external {
        require(msg.sender == owner, "Not the owner");
        (bool isPaid,) = owner.call{value: address(this).balance}("");
        require(isPaid);
    }
}
