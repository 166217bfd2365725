// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

import {Token} from "Token.sol";

/// A constant-product exchange between ether and one token. Its reserves are its balances.
contract Pool {
    uint256 private constant FEE_PER_MILLE = 3;

    Token public immutable token;
    uint256 public swaps;
    uint256 private entered = 1;

    event Bought(address indexed buyer, uint256 etherIn, uint256 tokensOut);
    event Sold(address indexed seller, uint256 tokensIn, uint256 etherOut);

    error Slippage(uint256 offered, uint256 wanted);

    modifier swap() {
        require(entered == 1, "reentered");
        entered = 2;
        _;
        swaps += 1;
        entered = 1;
    }

    constructor(Token token_) payable {
        token = token_;
    }

    function buy(uint256 minTokens) external payable swap returns (uint256 tokens) {
        tokens = quote(msg.value, address(this).balance - msg.value, token.balanceOf(address(this)));
        if (tokens < minTokens) revert Slippage(tokens, minTokens);
        token.transfer(msg.sender, tokens);
        emit Bought(msg.sender, msg.value, tokens);
    }

    function sell(uint256 tokens, uint256 minEther) external swap returns (uint256 proceeds) {
        proceeds = quote(tokens, token.balanceOf(address(this)), address(this).balance);
        if (proceeds < minEther) revert Slippage(proceeds, minEther);
        token.transferFrom(msg.sender, address(this), tokens);
        (bool paid,) = msg.sender.call{value: proceeds}("");
        require(paid, "payment refused");
        emit Sold(msg.sender, tokens, proceeds);
    }

    function quote(uint256 amountIn, uint256 reserveIn, uint256 reserveOut) public pure returns (uint256) {
        uint256 afterFee = amountIn * (1000 - FEE_PER_MILLE);
        return afterFee * reserveOut / (reserveIn * 1000 + afterFee);
    }
}
