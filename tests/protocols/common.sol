// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// What several protocols share. Nothing here has a fault.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {UUPSUpgradeable} from "@openzeppelin/contracts/proxy/utils/UUPSUpgradeable.sol";
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Address} from "@openzeppelin/contracts/utils/Address.sol";

/// A token whose whole supply goes to its deployer.
contract Token is ERC20 {
    uint8 private immutable _decimals;

    constructor(string memory name_, string memory symbol_, uint8 decimals_, uint256 supply) ERC20(name_, symbol_) {
        _decimals = decimals_;
        _mint(msg.sender, supply);
    }

    function decimals() public view override returns (uint8) {
        return _decimals;
    }
}

/// A constant-product pool with a fee of 0.3%. Its owner provides the liquidity.
contract Pool is Ownable {
    using SafeERC20 for IERC20;

    IERC20 public immutable token0;
    IERC20 public immutable token1;
    uint256 public reserve0;
    uint256 public reserve1;

    constructor(IERC20 token0_, IERC20 token1_) Ownable(msg.sender) {
        token0 = token0_;
        token1 = token1_;
    }

    function addLiquidity(uint256 amount0, uint256 amount1) external onlyOwner {
        reserve0 += amount0;
        reserve1 += amount1;
        token0.safeTransferFrom(msg.sender, address(this), amount0);
        token1.safeTransferFrom(msg.sender, address(this), amount1);
    }

    function swap(IERC20 tokenIn, uint256 amountIn, uint256 minOut) external returns (uint256 out) {
        require(tokenIn == token0 || tokenIn == token1, "unknown token");
        bool zeroForOne = tokenIn == token0;
        (uint256 reserveIn, uint256 reserveOut) = zeroForOne ? (reserve0, reserve1) : (reserve1, reserve0);
        out = amountIn * 997 * reserveOut / (reserveIn * 1000 + amountIn * 997);
        require(out >= minOut, "slippage");
        (reserve0, reserve1) = zeroForOne ? (reserve0 + amountIn, reserve1 - out) : (reserve0 - out, reserve1 + amountIn);
        tokenIn.safeTransferFrom(msg.sender, address(this), amountIn);
        (zeroForOne ? token1 : token0).safeTransfer(msg.sender, out);
    }
}

/// A price that only its owner can post.
contract PriceFeed is Ownable {
    uint256 public price;

    constructor(uint256 price_) Ownable(msg.sender) {
        price = price_;
    }

    function post(uint256 price_) external onlyOwner {
        require(price_ > 0, "zero price");
        price = price_;
    }
}

/// Makes calls for its owner. When one of them calls it back, it makes the calls that she has queued.
contract Helper is Ownable {
    struct Call {
        address to;
        bytes data;
    }

    Call[] private _queue;
    bool private _executing;

    constructor(address owner_) Ownable(owner_) {}

    function queue(address to, bytes calldata data) external onlyOwner {
        _queue.push(Call(to, data));
    }

    function execute(address to, bytes calldata data) external payable onlyOwner {
        _executing = true;
        Address.functionCallWithValue(to, data, msg.value);
        _executing = false;
    }

    receive() external payable {
        _runQueue();
    }

    fallback() external payable {
        _runQueue();
    }

    function _runQueue() private {
        if (!_executing) return;
        Call[] memory calls = _queue;
        delete _queue;
        for (uint256 i; i < calls.length; ++i) {
            Address.functionCall(calls[i].to, calls[i].data);
        }
    }
}

/// An implementation for a proxy that obeys one account only.
contract Replacement is UUPSUpgradeable {
    address private immutable _master;

    constructor(address master) {
        _master = master;
    }

    function execute(address to, bytes calldata data) external {
        require(msg.sender == _master, "not the master");
        Address.functionCall(to, data);
    }

    function _authorizeUpgrade(address) internal view override {
        require(msg.sender == _master, "not the master");
    }
}
