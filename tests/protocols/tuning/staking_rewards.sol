// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// stake updates the global reward index but not the staker's own checkpoint.
// So a new stake earns rewards for the time before it was made.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

contract StakingRewards is Ownable {
    using SafeERC20 for IERC20;

    uint256 public constant DURATION = 30 days;
    IERC20 public immutable stakingToken;
    IERC20 public immutable rewardToken;
    uint256 public rewardRate;
    uint256 public periodEnd;
    uint256 public updatedAt;
    uint256 public rewardIndex;
    uint256 public totalStaked;
    mapping(address => uint256) public staked;
    mapping(address => uint256) public checkpoint;
    mapping(address => uint256) public owed;

    constructor(IERC20 stakingToken_, IERC20 rewardToken_) Ownable(msg.sender) {
        stakingToken = stakingToken_;
        rewardToken = rewardToken_;
    }

    function stake(uint256 amount) external {
        require(amount > 0, "zero amount");
        _updateIndex(); // fault
        // fix: _settle(msg.sender);
        staked[msg.sender] += amount;
        totalStaked += amount;
        stakingToken.safeTransferFrom(msg.sender, address(this), amount);
    }

    function unstake(uint256 amount) external {
        _settle(msg.sender);
        staked[msg.sender] -= amount;
        totalStaked -= amount;
        stakingToken.safeTransfer(msg.sender, amount);
    }

    function claim() external returns (uint256 reward) {
        _settle(msg.sender);
        reward = owed[msg.sender];
        owed[msg.sender] = 0;
        rewardToken.safeTransfer(msg.sender, reward);
    }

    function fund(uint256 reward) external onlyOwner {
        _updateIndex();
        uint256 left = periodEnd > block.timestamp ? (periodEnd - block.timestamp) * rewardRate : 0;
        rewardRate = (reward + left) / DURATION;
        updatedAt = block.timestamp;
        periodEnd = block.timestamp + DURATION;
        rewardToken.safeTransferFrom(msg.sender, address(this), reward);
    }

    function _updateIndex() private {
        uint256 until = Math.min(block.timestamp, periodEnd);
        if (totalStaked > 0) rewardIndex += (until - updatedAt) * rewardRate * 1e30 / totalStaked;
        updatedAt = until;
    }

    function _settle(address user) private {
        _updateIndex();
        owed[user] += Math.mulDiv(staked[user], rewardIndex - checkpoint[user], 1e30);
        checkpoint[user] = rewardIndex;
    }
}
