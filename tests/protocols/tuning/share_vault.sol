// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// The first depositor of the empty vault can inflate the price of a share with a gift.
// The next deposit is then rounded down to few shares, and she gets a part of it.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Pausable} from "@openzeppelin/contracts/utils/Pausable.sol";

contract ShareVault is ERC20, Ownable, Pausable {
    using SafeERC20 for IERC20;

    IERC20 public immutable token;
    address public treasury;
    uint256 public exitFeeBps = 10;

    constructor(IERC20 token_) ERC20("Vault DAI", "vDAI") Ownable(msg.sender) {
        token = token_;
        treasury = msg.sender;
    }

    function balance() public view returns (uint256) {
        return token.balanceOf(address(this));
    }

    function deposit(uint256 amount) external whenNotPaused returns (uint256 shares) {
        shares = totalSupply() == 0 ? amount : amount * totalSupply() / balance(); // fault
        // fix: shares = amount * (totalSupply() + 1e9) / (balance() + 1);
        require(shares > 0, "no shares");
        token.safeTransferFrom(msg.sender, address(this), amount);
        _mint(msg.sender, shares);
    }

    function withdraw(uint256 shares) public returns (uint256 amount) {
        amount = shares * balance() / totalSupply(); // fault
        // fix: amount = shares * (balance() + 1) / (totalSupply() + 1e9);
        _burn(msg.sender, shares);
        uint256 fee = amount * exitFeeBps / 10_000;
        token.safeTransfer(treasury, fee);
        token.safeTransfer(msg.sender, amount - fee);
    }

    function withdrawAll() external returns (uint256) {
        return withdraw(balanceOf(msg.sender));
    }

    function setExitFee(uint256 bps, address treasury_) external onlyOwner {
        require(bps <= 100 && treasury_ != address(0), "bad fee");
        exitFeeBps = bps;
        treasury = treasury_;
    }

    function setPaused(bool on) external onlyOwner {
        if (on) _pause();
        else _unpause();
    }
}
