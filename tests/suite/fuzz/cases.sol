// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.30;

// One contract for each thing that the fuzzer must find, or must not.

import {AccessControl} from "@openzeppelin/contracts/access/AccessControl.sol";
import {VestingWallet} from "@openzeppelin/contracts/finance/VestingWallet.sol";
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

abstract contract Funded {
    uint256 public notes;

    constructor() payable {}

    function note() external { notes++; }
}

contract Coin is ERC20("Coin", "COIN") {
    constructor() { _mint(msg.sender, 1_000_000 ether); }
}

contract FreeCoin is Coin {
    function mint(address to, uint128 amount) external { _mint(to, amount); }
}

contract Safe {
    IERC20 immutable coin;
    uint256 public total;
    mapping(address => uint256) deposits;

    constructor(IERC20 coin_) { coin = coin_; }

    function deposit(uint256 amount) external {
        coin.transferFrom(msg.sender, address(this), amount);
        (deposits[msg.sender], total) = (deposits[msg.sender] + amount, total + amount);
    }

    function withdraw(uint256 amount) external {
        (deposits[msg.sender], total) = (deposits[msg.sender] - amount, total - amount);
        coin.transfer(msg.sender, amount);
    }
}

contract Feed {
    uint256 public price;

    function post(uint256 next) external { require(price == 0); price = next; }
}

contract Shop {
    Feed feed;
    uint256 sold;

    constructor(Feed feed_) { feed = feed_; }

    function buy(uint256 paid) external {
        require(feed.price() > 0, "no price");
        sold++;
        assert(paid != feed.price());
    }
}

contract Closed {
    uint256 stored;

    constructor() payable {}

    function store(uint256 value) external { require(stored > 0, "not open yet"); stored = value; }
}

interface Vm {
    function warp(uint256) external;
}

contract Handler is Funded {
    constructor() payable {}

    function skip() external { Vm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D).warp(1); }
}

contract Hungry is Funded {
    mapping(uint256 => uint256) filled;

    constructor() payable {}

    function fill(uint256 password) external {
        for (uint256 i; i < 20_000; i++) filled[i % 100] = i + 1;
        assert(password != 7654321);
    }
}

contract Vesting is VestingWallet {
    constructor() payable VestingWallet(msg.sender, uint64(block.timestamp), 365 days) {}
}

contract Careless is Funded {
    mapping(address => uint256) credit;

    constructor() payable {}

    function deposit() external payable { credit[msg.sender] += msg.value; }

    function withdraw() external {
        msg.sender.call{value: credit[msg.sender]}("");
        credit[msg.sender] = 0;
    }
}

contract Patient is Funded {
    uint256 opens = block.timestamp + 40 days;
    uint256 armed;

    constructor() payable {}

    function arm(uint256 code) external { require(code == 77 && block.timestamp > opens); armed = block.timestamp; }

    function fire() external view { assert(armed == 0 || block.timestamp < armed + 3 days); }
}

contract Exchange {
    IERC20 immutable one;
    IERC20 immutable other;
    address immutable owner = msg.sender;

    constructor(IERC20 one_, IERC20 other_) { (one, other) = (one_, other_); }

    // Half of the fee goes to whoever the trader names.
    function swap(bool isOne, uint256 amount, address referrer) external {
        (IERC20 given, IERC20 taken) = isOne ? (one, other) : (other, one);
        given.transferFrom(msg.sender, address(this), amount);
        taken.transfer(msg.sender, amount * 99 / 100);
        taken.transfer(referrer, amount / 200);
    }

    function sweep(address to) external { require(msg.sender == owner); one.transfer(to, 1000 ether); }
}

contract Airdrop {
    IERC20 immutable coin;
    mapping(address => bool) claimed;

    constructor(IERC20 coin_) { coin = coin_; }

    function claim() external { require(!claimed[msg.sender]); claimed[msg.sender] = true; coin.transfer(msg.sender, 10 ether); }
}

contract Leaky {
    IERC20 immutable coin;
    uint256 immutable most;

    constructor(IERC20 coin_, uint256 most_) payable { (coin, most) = (coin_, most_); }

    function takeCoins() external { coin.transfer(msg.sender, most * 2); }

    function takeEther() external { (bool ok,) = msg.sender.call{value: most}(""); require(ok); }
}

// Lends against its own receipts, which stay with the borrower.
contract Lender is ERC20("Receipt", "R") {
    IERC20 immutable coin;
    mapping(address => uint256) debt;

    constructor(IERC20 coin_) { coin = coin_; }

    function supply(uint256 amount) external { coin.transferFrom(msg.sender, address(this), amount); _mint(msg.sender, amount); }

    function borrow(uint256 amount) external {
        debt[msg.sender] += amount;
        require(debt[msg.sender] * 2 <= balanceOf(msg.sender));
        coin.transfer(msg.sender, amount);
    }

    function _update(address from, address to, uint256 amount) internal override {
        super._update(from, to, amount);
        require(debt[from] * 2 <= balanceOf(from));
    }
}

contract PrivateBoss is Funded {
    address boss = msg.sender;
    bool paused;

    constructor() payable {}

    function init(address next) external { boss = next; }

    function pause(bool on) external { require(msg.sender == boss); paused = on; }
}

contract OpenRoles is Funded, AccessControl {
    constructor() payable {}

    function setUp() external { _grantRole(DEFAULT_ADMIN_ROLE, msg.sender); }
}

contract Auction is Funded {
    address leader = msg.sender;
    uint256 highest;
    mapping(address => uint256) refunds;
    string motto;

    constructor() payable {}

    function bid() external payable {
        require(msg.value > highest);
        refunds[leader] += highest;
        (leader, highest) = (msg.sender, msg.value);
    }

    function setMotto(string calldata text) external { require(msg.sender == leader); motto = text; }

    function refund() external {
        uint256 amount = refunds[msg.sender];
        refunds[msg.sender] = 0;
        (bool ok,) = msg.sender.call{value: amount}("");
        require(ok);
    }
}

contract WideWrap is Funded {
    uint256 lockedUntil = block.timestamp;

    constructor() payable {}

    function extend(uint256 time) external { unchecked { lockedUntil += time; } }
}

contract NarrowWrap is Funded {
    uint8 level = 200;

    constructor() payable {}

    function raise(uint8 more) external { unchecked { level += more; } }
}

contract CountDown is Funded {
    uint256 left;

    constructor() payable {}

    function use() external { unchecked { left--; } }
}

contract SoundArithmetic is Funded {
    int256 profit;
    int64 small;
    uint256 share;
    uint256 left = 5;
    string text;

    constructor() payable {}

    function book(int128 income, int128 cost) external { profit = profit + income - cost; small = int64(-(profit % 1000)); }

    function divide(uint256 a, uint256 b, uint256 c) external { share = Math.mulDiv(a, b, c); }

    function saturate(uint256 a, uint256 b) external { share = Math.saturatingAdd(a, b) ^ Math.saturatingSub(a, b); }

    function use() external { left--; }

    function write(string calldata next) external { text = next; }
}

interface Borrower {
    function onLoan() external returns (bytes32);
}

// Wants an answer, and two calls with ether inside its callback.
contract Demanding is Funded {
    uint256 stage;

    constructor() payable {}

    function lend() external {
        stage = 1;
        require(Borrower(msg.sender).onLoan() == keccak256("Borrower.onLoan"));
        assert(stage != 3);
        stage = 0;
    }

    function first() external payable { require(stage == 1 && msg.value > 0); stage = 2; }

    function second() external payable { require(stage == 2 && msg.value > 0); stage = 3; }

    function close() external { require(msg.sender == address(this)); selfdestruct(payable(msg.sender)); }
}

contract Greeter is Funded {
    string secret = "open sesame, said Ali Baba to the cave door";

    constructor() payable {}

    function greet(string calldata text) external view {
        string memory word = "good morning";
        assert(sha256(bytes(text)) != sha256(bytes(word)));
    }
}

contract Child {}

contract Tickets is Funded {
    mapping(bytes32 => bool) issued;
    mapping(address => bool) children;
    uint256 stage;

    event Issued(bytes32 ticket);

    constructor() payable {}

    function issue() external {
        bytes32 ticket = keccak256(abi.encode(notes, msg.sender));
        issued[ticket] = true;
        emit Issued(ticket);
    }

    function use(bytes32 ticket) external { require(issued[ticket]); stage = 1; }

    function spawn() external { require(stage == 1); children[address(new Child())] = true; }

    function adopt(address child) external view { assert(!children[child]); }
}

contract Notifier is Funded {
    constructor() payable {}

    function notify() external { notes++; address(0x1234567890123456789012345678901234567890).call(""); }
}

contract Capped {
    address public owner = msg.sender;
    uint64 public cap = 1000;
    int32 drift = -3;
    uint256 public total;
    mapping(address => uint256) public held;

    function setCap(uint64 next) external { require(msg.sender == owner); cap = next; }

    function add(uint256 amount) external { require(amount <= 30); total += amount; held[msg.sender] += amount; }

    function reset() external { total = 0; }
}

contract Properties is Capped {
    function invariant_small() external view { require(total < 100); }

    function echidna_capped() external view returns (bool) { return cap > 0; }

    function property_owned() external view returns (bool) { return owner != address(0); }
}

// What is locked can be taken out again and again, unless `keepsBooks`.
contract Locker {
    IERC20 immutable coin;
    bool immutable keepsBooks;
    mapping(address => uint256) locked;
    mapping(address => uint256) since;

    constructor(IERC20 coin_, bool keepsBooks_) { (coin, keepsBooks) = (coin_, keepsBooks_); }

    function lock(uint256 amount) external {
        coin.transferFrom(msg.sender, address(this), amount);
        locked[msg.sender] += amount;
        since[msg.sender] = block.timestamp;
    }

    function unlock() external {
        require(block.timestamp >= since[msg.sender] + 7 days);
        uint256 amount = locked[msg.sender];
        if (keepsBooks) locked[msg.sender] = 0;
        coin.transfer(msg.sender, amount + amount / 100);
    }
}

contract Batcher {
    struct Order { address to; uint256 value; bytes data; }

    IERC20 public immutable coin;

    constructor(IERC20 coin_) { coin = coin_; }

    function run(Order[] calldata orders) external {
        for (uint256 i; i < orders.length; i++) {
            (bool isDone,) = orders[i].to.call{value: orders[i].value}(orders[i].data);
            require(isDone);
        }
    }
}

// It should pay only the one whom it was told of.
contract Bounty {
    IERC20 immutable coin;
    mapping(address => bool) isListed;
    mapping(address => bool) isPaid;

    constructor(IERC20 coin_, address winner) { (coin, isListed[winner]) = (coin_, true); }

    function claim() external {
        require(!isPaid[msg.sender]);
        isPaid[msg.sender] = true;
        coin.transfer(msg.sender, 10 ether);
    }
}

contract ForSale {
    address public owner = msg.sender;
    mapping(address => uint256) owed;

    constructor() payable {}

    function buy() external payable {
        require(msg.value == 1 ether);
        owed[owner] += msg.value;
        owner = msg.sender;
    }

    function collect() external {
        uint256 amount = owed[msg.sender];
        owed[msg.sender] = 0;
        (bool isPaid,) = msg.sender.call{value: amount}("");
        require(isPaid);
    }
}

// It does not look at what its token answers, and its token never answers false.
contract Trusting {
    IERC20 immutable coin;
    uint256 public total;

    constructor(IERC20 coin_) { coin = coin_; }

    function put(uint96 amount) external {
        coin.transferFrom(msg.sender, address(this), amount);
        total += amount;
        assert(coin.balanceOf(address(this)) >= total);
    }
}

contract Raffle {
    uint256 public sold;

    constructor() payable {}

    function buy(uint8 count) external payable {
        require(msg.value == count * uint256(0.0123 ether));
        assert(count < 200);
        sold += count;
    }
}

// It takes a payment in any token, and then makes whatever calls the payer lists.
contract Bridge {
    struct Call { address to; uint256 value; bytes data; }

    function bridge(IERC20 token, uint256 amount, Call[] calldata calls) external payable {
        require(amount > 0);
        token.transferFrom(msg.sender, address(0xb1d6e), amount);
        for (uint256 i; i < calls.length; i++) {
            (bool succeeded,) = calls[i].to.call{value: calls[i].value}(calls[i].data);
            require(succeeded);
        }
    }
}
