# yaml-language-server: $schema=../../config/scenario.schema.json
# This one needs Chromium or Chrome.
name: With her points at their maximum, Alice cannot buy

accounts:
  alice: 10 ether
contracts:
  shop: { artifact: contracts/Shop.json, args: [7 days] }
set:
  shop.balances[alice]: max - 2

steps:
  - open: dapp/index.html?shop={shop}
  - click: Connect wallet
    expect: { text: "Connected as {alice}" }
  - { select: Gold, in: Tier }
  - { type: 2, in: Quantity }
  - click: Buy
    expect:
      text: Thank you
      events: ["shop.Bought(alice, Gold, 2, 3 ether)"]
      variables:
        shop.balances[alice]: max

  - click: Buy
    expect:
      reverts: Panic(0x11)
      text: The purchase failed
