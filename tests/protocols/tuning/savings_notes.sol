// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// withdraw rounds the number of notes to burn down, and a note is worth 100 USDC or more.
// So each withdrawal can take almost one note's worth for nothing.

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

/// Whole notes whose price rises from 100 to 105 USDC over a year. The issuer pays the interest in beforehand.
contract SavingsNotes is ERC20, Ownable {
    using SafeERC20 for IERC20;

    uint256 public constant FACE = 100e6;
    uint256 public constant COUPON = 5e6;
    uint256 public constant TERM = 365 days;
    IERC20 public immutable usdc;
    uint256 public immutable issuedAt;
    uint256 public maxNotes;

    constructor(IERC20 usdc_) ERC20("Savings Note", "NOTE") Ownable(msg.sender) {
        usdc = usdc_;
        issuedAt = block.timestamp;
    }

    function decimals() public pure override returns (uint8) {
        return 0;
    }

    function price() public view returns (uint256) {
        return FACE + COUPON * Math.min(block.timestamp - issuedAt, TERM) / TERM;
    }

    function offer(uint256 notes) external onlyOwner {
        maxNotes += notes;
        usdc.safeTransferFrom(msg.sender, address(this), notes * COUPON);
    }

    function buy(uint256 notes) external {
        require(totalSupply() + notes <= maxNotes, "sold out");
        usdc.safeTransferFrom(msg.sender, address(this), notes * price());
        _mint(msg.sender, notes);
    }

    function redeem(uint256 notes) external {
        _burn(msg.sender, notes);
        usdc.safeTransfer(msg.sender, notes * price());
    }

    function withdraw(uint256 amount) external returns (uint256 notes) {
        notes = amount / price(); // fault
        // fix: notes = Math.ceilDiv(amount, price());
        require(notes > 0, "less than a note");
        _burn(msg.sender, notes);
        usdc.safeTransfer(msg.sender, amount);
    }

    function sweepSurplus(address to) external onlyOwner {
        require(block.timestamp >= issuedAt + TERM, "not matured");
        usdc.safeTransfer(to, usdc.balanceOf(address(this)) - totalSupply() * price());
    }
}
