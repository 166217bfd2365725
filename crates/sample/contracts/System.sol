// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// Stand-ins for the contracts that the protocol calls in every block.

address constant SYSTEM = 0xffffFFFfFFffffffffffffffFfFFFfffFFFfFFfE;
uint256 constant RING_LENGTH = 8191;

/// EIP-4788: keeps recent beacon block roots, by timestamp.
contract BeaconRoots {
    uint256[RING_LENGTH] private timestamps;
    bytes32[RING_LENGTH] private roots;

    fallback(bytes calldata input) external returns (bytes memory) {
        bytes32 word = abi.decode(input, (bytes32));
        if (msg.sender == SYSTEM) {
            timestamps[block.timestamp % RING_LENGTH] = block.timestamp;
            roots[block.timestamp % RING_LENGTH] = word;
            return "";
        }
        uint256 timestamp = uint256(word);
        require(timestamp != 0 && timestamps[timestamp % RING_LENGTH] == timestamp);
        return abi.encode(roots[timestamp % RING_LENGTH]);
    }
}

/// EIP-2935: keeps recent block hashes, by number.
contract BlockHashes {
    bytes32[RING_LENGTH] private hashes;

    fallback(bytes calldata input) external returns (bytes memory) {
        bytes32 word = abi.decode(input, (bytes32));
        if (msg.sender == SYSTEM) {
            hashes[(block.number - 1) % RING_LENGTH] = word;
            return "";
        }
        uint256 number = uint256(word);
        require(number < block.number && block.number - number <= RING_LENGTH);
        return abi.encode(hashes[number % RING_LENGTH]);
    }
}

/// EIPs 7002, 7251 and 8282: a queue of requests that accepts none, and so returns none.
contract EmptyQueue {
    fallback() external {
        require(msg.sender == SYSTEM);
    }
}
