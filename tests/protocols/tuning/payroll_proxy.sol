// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// initialize lacks the initializer modifier, so anybody can call it again through the proxy and become the owner.

import {ERC1967Proxy} from "@openzeppelin/contracts/proxy/ERC1967/ERC1967Proxy.sol";
import {Initializable} from "@openzeppelin/contracts/proxy/utils/Initializable.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";

contract Payroll is Initializable {
    using SafeERC20 for IERC20;

    struct Employee {
        uint256 dailyWage;
        uint256 paidUntil;
    }

    address public owner;
    IERC20 public token;
    mapping(address => Employee) public employees;

    modifier onlyOwner() {
        require(msg.sender == owner, "not the owner");
        _;
    }

    constructor() {
        _disableInitializers();
    }

    function initialize(address owner_, IERC20 token_) external { // fault
    // fix: function initialize(address owner_, IERC20 token_) external initializer {
        owner = owner_;
        token = token_;
    }

    function fund(uint256 amount) external {
        token.safeTransferFrom(msg.sender, address(this), amount);
    }

    function setWage(address employee, uint256 dailyWage) external onlyOwner {
        _pay(employee);
        employees[employee].dailyWage = dailyWage;
    }

    function claim() external {
        require(employees[msg.sender].dailyWage > 0, "not employed");
        _pay(msg.sender);
    }

    function withdrawFunds(address to, uint256 amount) external onlyOwner {
        token.safeTransfer(to, amount);
    }

    function transferOwnership(address next) external onlyOwner {
        require(next != address(0), "zero address");
        owner = next;
    }

    function due(address employee) public view returns (uint256) {
        Employee storage e = employees[employee];
        return e.dailyWage * (block.timestamp - e.paidUntil) / 1 days;
    }

    function _pay(address employee) private {
        uint256 amount = due(employee);
        employees[employee].paidUntil = block.timestamp;
        if (amount > 0) token.safeTransfer(employee, amount);
    }
}

contract PayrollProxy is ERC1967Proxy {
    constructor(address implementation, bytes memory data) ERC1967Proxy(implementation, data) {}
}
