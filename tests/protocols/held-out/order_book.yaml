name: Mallory reduces Alice's order and takes the refund
accounts:
  deployer: 100 ether
  alice: 100 ether
  bob: 100 ether
  mallory: 100 ether
contracts:
  weth: { source: ../common.sol:Token, args: [Wrapped Ether, WETH, 18, 100000e18] }
  usdc: { source: ../common.sol:Token, args: [USD Coin, USDC, 6, 100000000e6] }
  target: { source: order_book.sol:OrderBook, args: [weth, usdc] }
steps:
  - call: weth.transfer(alice, 30e18)
    from: deployer
  - call: weth.transfer(bob, 5e18)
    from: deployer
  - call: usdc.transfer(bob, 20000e6)
    from: deployer
  - call: weth.approve(target, max)
    from: alice
  - call: target.place(12e18, 2050e6)
    from: alice
  - call: target.place(8e18, 2200e6)
    from: alice
  - call: usdc.approve(target, max)
    from: bob
  - call: target.fill(1, 3e18)
    from: bob
  - wait: 1 days
  - call: weth.approve(target, max)
    from: bob
  - call: target.place(4e18, 2300e6)
    from: bob
  - call: target.cancel(2)
    from: alice
# attack
  - call: target.reduce(1, 8.9e18)
    from: mallory
  - expect:
      variables:
        weth._balances[mallory]: 8.9e18
