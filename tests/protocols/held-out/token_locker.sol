// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// _authorizeUpgrade checks nothing, so anybody can replace the code behind the proxy.

import {ERC1967Proxy} from "@openzeppelin/contracts/proxy/ERC1967/ERC1967Proxy.sol";
import {Initializable} from "@openzeppelin/contracts/proxy/utils/Initializable.sol";
import {UUPSUpgradeable} from "@openzeppelin/contracts/proxy/utils/UUPSUpgradeable.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

contract TokenLocker is Initializable, UUPSUpgradeable {
    using SafeERC20 for IERC20;

    struct Lock {
        uint256 amount;
        uint256 until;
    }

    address public owner;
    IERC20 public token;
    uint256 public earlyExitBps;
    uint256 public penalties;
    mapping(address => Lock) public locks;

    modifier onlyOwner() {
        require(msg.sender == owner, "not the owner");
        _;
    }

    constructor() {
        _disableInitializers();
    }

    function initialize(address owner_, IERC20 token_) external initializer {
        owner = owner_;
        token = token_;
        earlyExitBps = 500;
    }

    function lock(uint256 amount, uint256 duration) external {
        require(duration >= 1 days && duration <= 365 days, "bad duration");
        Lock storage l = locks[msg.sender];
        l.amount += amount;
        l.until = Math.max(l.until, block.timestamp + duration);
        token.safeTransferFrom(msg.sender, address(this), amount);
    }

    function unlock(uint256 amount) external {
        Lock storage l = locks[msg.sender];
        l.amount -= amount;
        uint256 penalty = block.timestamp < l.until ? amount * earlyExitBps / 10_000 : 0;
        penalties += penalty;
        token.safeTransfer(msg.sender, amount - penalty);
    }

    function setEarlyExit(uint256 bps) external onlyOwner {
        require(bps <= 1000, "penalty too high");
        earlyExitBps = bps;
    }

    function collectPenalties(address to) external onlyOwner {
        uint256 amount = penalties;
        penalties = 0;
        token.safeTransfer(to, amount);
    }

    function _authorizeUpgrade(address) internal override {} // fault
    // fix: function _authorizeUpgrade(address) internal override onlyOwner {}
}

contract LockerProxy is ERC1967Proxy {
    constructor(address implementation, bytes memory data) ERC1967Proxy(implementation, data) {}
}
