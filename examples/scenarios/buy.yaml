# yaml-language-server: $schema=../../config/scenario.schema.json
name: Buying during and after the sale

accounts:
  alice: 10 ether
contracts:
  shop: { artifact: contracts/Shop.json, args: [7 days] }
set:
  shop.products[Gold].stock: 3

steps:
  - call: shop.buy(Gold, 2)
    value: 3 ether
    expect:
      events: ["Bought(alice, Gold, 2, 3 ether)"]
      balances: { alice: 7 ether }
      variables:
        shop.products[Gold].stock: 1
        shop.orders: [{ buyer: alice, tier: Gold, quantity: 2 }]

  - wait: 7 days
  - call: shop.priceOf(Gold, 1)
    expect: { returns: 3 ether }

  - name: Only one is left
    call: shop.buy(Gold, 2)
    value: 6 ether
    expect:
      reverts: SoldOut(1)
