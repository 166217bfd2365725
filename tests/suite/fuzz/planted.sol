// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// Contracts with one planted fault each, named after the oracle that must find it.
//
// A line that ends in `// fault` is left out of the repaired twin, and one that starts with
// `// fix:` is in the twin only. `// history:` lists the harmless calls that a user has made: `$`
// pays one ether, and every argument is 1. Each contract is deployed with ten ether.

abstract contract Owned {
    address owner = msg.sender;

    constructor() payable {}

    modifier onlyOwner() {
        require(msg.sender == owner);
        _;
    }

    function pay(address to, uint amount) internal {
        (bool ok,) = to.call{value: amount}("");
        require(ok);
    }
}

abstract contract Bank is Owned {
    mapping(address => uint) public credit;

    function deposit() external payable {
        credit[msg.sender] += msg.value;
    }

    function take() internal returns (uint amount) {
        (amount, credit[msg.sender]) = (credit[msg.sender], 0);
    }
}

contract Helper {
    function note(uint value) external pure {
        require(value < 1000);
    }
}

// history: deposit()$ withdraw()
contract GaslessSend1 is Bank {
    constructor() payable {}
    function withdraw() external {
        payable(msg.sender).send(take()); // fault
        // fix: pay(msg.sender, take());
    }
}

// history: bid()$
contract GaslessSend2 is Bank {
    address leader = address(0xdead);
    uint highest;
    constructor() payable {}
    function bid() external payable {
        require(msg.value > highest);
        (address old, uint refund) = (leader, highest);
        (leader, highest) = (msg.sender, msg.value);
        if (refund > 0) payable(old).transfer(refund); // fault
        // fix: credit[old] += refund;
    }
    function withdraw() external { pay(msg.sender, take()); }
}

// history: deposit()$ forward(address)
contract GaslessSend3 is Bank {
    constructor() payable {}
    function forward(address payable to) external {
        uint amount = take();
        to.send(amount); // fault
        // fix: if (!to.send(amount)) credit[msg.sender] = amount;
    }
}

// history: deposit()$ withdraw()
contract ExceptionDisorder1 is Bank {
    constructor() payable {}
    function withdraw() external {
        msg.sender.call{value: take()}(""); // fault
        // fix: pay(msg.sender, take());
    }
}

// history: report(uint256)
contract ExceptionDisorder2 is Owned {
    Helper helper = new Helper();
    uint reports;
    constructor() payable {}
    function report(uint value) external {
        address(helper).call(abi.encodeCall(Helper.note, value)); reports++; // fault
        // fix: try helper.note(value) { reports++; } catch {}
    }
}

// history: enrol(uint256)
contract ExceptionDisorder3 is Owned {
    Helper helper = new Helper();
    mapping(address => bool) enrolled;
    constructor() payable {}
    function enrol(uint code) external {
        (bool ok,) = address(helper).staticcall(abi.encodeCall(Helper.note, code % 7 == 3 ? 5000 : 1));
        enrolled[msg.sender] = true; // fault
        // fix: enrolled[msg.sender] = ok;
    }
}

// history: deposit()$ withdraw()
contract Reentrancy1 is Bank {
    constructor() payable {}
    function withdraw() external {
        pay(msg.sender, credit[msg.sender]); credit[msg.sender] = 0; // fault
        // fix: pay(msg.sender, take());
    }
}

// history: deposit()$ give(address) withdraw()
contract Reentrancy2 is Bank {
    bool locked;
    constructor() payable {}
    function give(address to) external {
        uint amount = take();
        credit[to] += amount;
    }
    function withdraw() external {
        require(!locked);
        locked = true;
        pay(msg.sender, credit[msg.sender]); credit[msg.sender] = 0; // fault
        // fix: pay(msg.sender, take());
        locked = false;
    }
}

// history: claim()
contract Reentrancy3 is Owned {
    mapping(address => bool) claimed;
    mapping(address => uint) tokens;
    constructor() payable {}
    function claim() external {
        require(!claimed[msg.sender]);
        tokens[msg.sender] += 100;
        // fix: claimed[msg.sender] = true;
        pay(msg.sender, 0);
        claimed[msg.sender] = true; // fault
    }
}

// history: play()$
contract TimestampDependency1 is Bank {
    constructor() payable {}
    function play() external payable {
        if (block.timestamp % 5 == 0) pay(msg.sender, msg.value); // fault
        // fix: require(block.timestamp < 4e9); pay(msg.sender, msg.value);
    }
}

// history: deposit()$ withdraw()
contract TimestampDependency2 is Bank {
    uint lastWithdrawal;
    constructor() payable {}
    function withdraw() external {
        uint amount = take();
        amount -= amount * (uint(keccak256(abi.encode(block.timestamp))) % 10) / 100; // fault
        lastWithdrawal = block.timestamp;
        pay(msg.sender, amount);
    }
}

// history: deposit()$
contract TimestampDependency3 is Bank {
    uint opens = block.timestamp + 60;
    constructor() payable {}
    function withdraw() external {
        require(block.timestamp % 7 == 3); // fault
        // fix: require(block.timestamp >= opens);
        pay(msg.sender, take());
    }
}

// history: play()$
contract BlockDependency1 is Bank {
    uint lastBlock;
    constructor() payable {}
    function play() external payable {
        lastBlock = block.number;
        if (block.number % 3 == 0) // fault
        pay(msg.sender, msg.value);
    }
}

// history: play(uint256)$
contract BlockDependency2 is Bank {
    constructor() payable {}
    function play(uint guess) external payable {
        uint drawn = block.prevrandao % 4; // fault
        // fix: uint drawn = 2;
        pay(guess % 4 == drawn ? msg.sender : owner, msg.value);
    }
}

// history: deposit()$
contract BlockDependency3 is Bank {
    uint opens = block.number + 3;
    constructor() payable {}
    function withdraw() external {
        uint amount = take();
        amount >>= uint(blockhash(block.number - 1)) % 2; // fault
        // fix: require(block.number >= opens);
        pay(msg.sender, amount);
    }
}

// history: deposit()$
contract DangerousDelegatecall1 is Bank {
    constructor() payable {}
    function execute(address code, bytes calldata data) external {
        // fix: require(msg.sender == owner);
        (bool ok,) = code.delegatecall(data);
        require(ok);
    }
    function sweep() external onlyOwner { pay(owner, 1); }
}

// history: note(uint256)
contract DangerousDelegatecall2 is Owned {
    address implementation = address(new Helper());
    constructor() payable {}
    function upgrade(address next) external {
        // fix: require(msg.sender == owner);
        implementation = next;
    }
    fallback() external {
        (bool ok,) = implementation.delegatecall(msg.data);
        require(ok);
    }
}

// history: run(uint256)
contract DangerousDelegatecall3 is Owned {
    mapping(uint => address) plugins;
    constructor() payable { plugins[1] = address(new Helper()); }
    function register(uint slot, address plugin) external {
        require(msg.sender == owner || slot == 0xc0ffee); // fault
        // fix: require(msg.sender == owner);
        plugins[slot] = plugin;
    }
    function run(uint slot) external {
        (bool ok,) = plugins[slot].delegatecall(abi.encodeCall(Helper.note, 1));
        require(ok);
    }
}

// history: deposit()$
contract FrozenEther1 is Bank {
    constructor() payable {}
    // fix: function withdraw() external { pay(msg.sender, take()); }
}

// history: count()
contract FrozenEther2 is Owned {
    uint counter;
    constructor() payable {}
    function count() external { counter++; }
    receive() external payable {} // fault
}

contract Till is Bank {
    // fix: function withdraw() external { pay(msg.sender, take()); }
}

// history: deposit()$
contract FrozenEther3 is Owned {
    address immutable implementation = address(new Till());
    constructor() payable {}
    fallback() external payable {
        (bool ok,) = implementation.delegatecall(msg.data);
        require(ok);
    }
}

// history: set(uint256)
contract Assertion1 is Owned {
    uint stored;
    constructor() payable {}
    function set(uint value) external {
        // fix: require(value != 0x1badc0de - 17);
        stored = value;
        assert(value + 17 != 0x1badc0de);
    }
}

// history: push() pop()
contract Assertion2 is Owned {
    uint size;
    constructor() payable {}
    function push() external {
        require(size <= 6); // fault
        // fix: require(size < 6);
        assert(++size <= 6);
    }
    function pop() external { size--; }
}

// history: setLow(uint256) check()
contract Assertion3 is Owned {
    uint low;
    uint high = 100;
    constructor() payable {}
    function setLow(uint value) external { require(value < high); low = value; }
    function setHigh(uint value) external {
        require(value > 10); // fault
        // fix: require(value > low);
        high = value;
    }
    function check() external view { assert(low < high); }
}

// history: deposit()$ withdraw(uint256)
contract EtherGain1 is Bank {
    constructor() payable {}
    function withdraw(uint amount) external {
        unchecked { credit[msg.sender] -= amount; } // fault
        // fix: credit[msg.sender] -= amount;
        pay(msg.sender, amount);
    }
}

// history: deposit()$
contract EtherGain2 is Bank {
    constructor() payable {}
    function initialize(address next) external {
        // fix: require(msg.sender == owner);
        owner = next;
    }
    function sweep() external onlyOwner { pay(owner, address(this).balance); }
}

// history: deposit()$ move(address,uint256) withdraw()
contract EtherGain3 is Bank {
    constructor() payable {}
    function move(address to, uint amount) external {
        (uint ours, uint theirs) = (credit[msg.sender], credit[to]);
        // fix: require(to != msg.sender);
        credit[msg.sender] = ours - amount;
        credit[to] = theirs + amount;
    }
    function withdraw() external { pay(msg.sender, take()); }
}

// history: deposit()$
contract Destruction1 is Bank {
    constructor() payable {}
    function close() external {
        // fix: require(msg.sender == owner);
        selfdestruct(payable(owner));
    }
}

// history: deposit()$
contract Destruction2 is Bank {
    constructor() payable {}
    function close(uint password) external {
        require(password ^ 0x5eed5eed5eed == 0xfeedfacecafe); // fault
        // fix: require(password == 1 && msg.sender == owner);
        selfdestruct(payable(owner));
    }
}

// history: vote()
contract Destruction3 is Owned {
    uint votes;
    mapping(address => bool) voted;
    constructor() payable {}
    function vote() external {
        // fix: require(!voted[msg.sender]);
        voted[msg.sender] = true;
        votes++;
    }
    function close() external {
        require(votes >= 8);
        selfdestruct(payable(owner));
    }
}

// history: deposit()$ withdraw(uint256)
// invariant: balance >= owed()
contract Invariant1 is Owned {
    mapping(address => uint) credit;
    uint public owed = msg.value;
    constructor() payable {}
    function deposit() external payable {
        uint amount = msg.value;
        if (amount > 500 ether) amount += 1; // fault
        credit[msg.sender] += amount;
        owed += amount;
    }
    function withdraw(uint amount) external {
        credit[msg.sender] -= amount;
        owed -= amount;
        pay(msg.sender, amount);
    }
}

// history: mint(uint256)
// invariant: slot(1) <= 1000
contract Invariant2 is Owned {
    uint supply;
    constructor() payable {}
    function mint(uint amount) external {
        require(amount <= 400);
        require(supply < 1000); // fault
        // fix: require(supply + amount <= 1000);
        supply += amount;
    }
}

// history: shift(uint256)
// invariant: part(0) + part(1) == 100
contract Invariant3 is Owned {
    uint[2] public part = [100, 0];
    constructor() payable {}
    function shift(uint amount) external { part[0] -= amount; part[1] += amount; }
    function reset() external {
        if (part[1] > 50) part[0] = 100; // fault
        // fix: if (part[1] > 50) part = [100, 0];
    }
}
