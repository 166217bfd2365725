// SPDX-License-Identifier: UNLICENSED
pragma solidity >=0.8.20;

// SUMMARY
//
// Put this file among a Foundry project's tests. It needs no node and no library, and it fails for
// as long as the fault is there. To try a repair, put its code in place in `repair`.
contract FindingTest {
    function repair() internal {
        // vm.etch(TARGET, address(new Repaired()).code);
    }

    function test_fault_is_gone() external {
        // TEST
    }

    // CONSTANTS
    Cheats constant vm = Cheats(address(uint160(uint256(keccak256("hevm cheat code")))));
    uint256 failures;
    bool succeeded;
    bytes answer;

    // STEPS

    // All the state that the calls read.
    function setUp() external {
        // STATE
        repair();
    }

    function send(address from, address to, uint256 value, uint256 gas, bytes memory data) internal {
        if (from.balance < value) vm.deal(from, value);
        vm.prank(from, from);
        (succeeded, answer) = to.call{value: value, gas: gas}(data);
        if (!succeeded) failures++;
    }

    function ask(address to, bytes memory data) internal returns (uint256) {
        vm.prank(STRANGER, STRANGER);
        (bool ok, bytes memory result) = to.call(data);
        require(ok, "a call that the check needs has failed");
        return result.length < 32 ? 1 : abi.decode(result, (uint256));
    }

    // What the stranger and its contract own of a token, or of ether.
    function holding(address token) internal returns (uint256) {
        if (token == address(0)) return STRANGER.balance + STRANGER_CONTRACT.balance;
        return ask(token, abi.encodeWithSignature("balanceOf(address)", STRANGER))
            + ask(token, abi.encodeWithSignature("balanceOf(address)", STRANGER_CONTRACT));
    }

    function slot(address account, uint256 key) internal view returns (uint256) {
        return uint256(vm.load(account, bytes32(key)));
    }

    // Counts the instructions that could send ether, up to the compiler's metadata.
    function waysOut(address account) internal view returns (uint256 count) {
        bytes memory code = account.code;
        bool runs = true;
        for (uint256 pc; pc < code.length; pc++) {
            uint8 op = uint8(code[pc]);
            if (op == 0xfe && pc + 64 > code.length) break;
            runs = runs || op == 0x5b;
            if (runs && (op >= 0xf0 && op <= 0xf5 && op != 0xf3 || op == 0xff)) count++;
            if (op == 0x00 || op == 0x56 || op == 0xf3 || op >= 0xfd) runs = false;
            if (op >= 0x60 && op <= 0x7f) pc += op - 0x5f;
        }
    }
}

interface Cheats {
    function chainId(uint256) external;
    function coinbase(address) external;
    function deal(address, uint256) external;
    function etch(address, bytes calldata) external;
    function fee(uint256) external;
    function load(address, bytes32) external view returns (bytes32);
    function prank(address, address) external;
    function prevrandao(uint256) external;
    function revertToState(uint256) external returns (bool);
    function roll(uint256) external;
    function setBlockhash(uint256, bytes32) external;
    function setNonceUnsafe(address, uint64) external;
    function snapshotState() external returns (uint256);
    function store(address, bytes32, bytes32) external;
    function txGasPrice(uint256) external;
    function warp(uint256) external;
}
