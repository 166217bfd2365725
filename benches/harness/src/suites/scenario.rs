use crate::{
    bench::Bench,
    figure::{Figure, Target, Unit, figure_table},
    forge::Forge,
    measurements::Measurements,
    process::Run,
};
use comfy_table::Table;
use eyre::{Result, ensure};
use serde_json::json;
use std::{fs, path::Path, time::Instant};
use substate_sample::PROXY;

const EXAMPLE: &str = "examples/scenarios/buy.yaml";
const RUNS_PER_ROUND: u32 = 5;
const LIMIT: Target = Target::AtMost(0.050);

/// The example's state, steps and expectations.
const FORGE_TEST: &str = r#"
interface Vm {
    function deal(address, uint256) external;
    function expectEmit() external;
    function expectRevert(bytes calldata) external;
    function startPrank(address) external;
    function store(address, bytes32, bytes32) external;
    function warp(uint256) external;
}
contract Case {
    Vm constant vm = Vm(address(uint160(uint256(keccak256("hevm cheat code")))));
    function testBuy() external {
        (Shop shop, address alice) = (new Shop(7 days), address(0xa11ce));
        vm.deal(alice, 10 ether);
        vm.store(address(shop), bytes32(uint256(keccak256(abi.encode(1, 1))) + 1), bytes32(uint256(3 << 128 | 3 ether)));
        vm.startPrank(alice);
        vm.expectEmit();
        emit Shop.Bought(alice, Shop.Tier.Gold, 2, 3 ether);
        shop.buy{value: 3 ether}(Shop.Tier.Gold, 2);
        (,, uint64 stock) = shop.products(Shop.Tier.Gold);
        (address buyer, Shop.Tier tier, uint32 quantity) = shop.orders(0);
        require(alice.balance == 7 ether && stock == 1 && buyer == alice && tier == Shop.Tier.Gold && quantity == 2);
        vm.warp(block.timestamp + 7 days);
        require(shop.priceOf(Shop.Tier.Gold, 1) == 3 ether);
        vm.expectRevert(abi.encodeWithSelector(Shop.SoldOut.selector, 1));
        shop.buy{value: 6 ether}(Shop.Tier.Gold, 2);
    }
}"#;

pub(super) fn run(bench: &Bench) -> Result<Table> {
    let folder = bench.scratch()?;
    let rounds = bench.options.rounds * RUNS_PER_ROUND;
    let archive = folder.path().join("archive");
    let shop = fs::read_to_string("examples/scenarios/contracts/Shop.json")?;
    bench.record(&bench.chain(bench.short_sample())?, &archive).run()?;
    let forge = Forge::new(
        bench,
        &(fs::read_to_string("examples/scenarios/contracts/Shop.sol")? + FORGE_TEST),
        "",
    )?;
    let inline =
        fs::read_to_string(EXAMPLE)?.replace("contracts/Shop.json", &shop.replace('\n', ""));
    let file = |name: &str, text: String| {
        let path = folder.path().join(name);
        fs::write(&path, text).map(|()| path)
    };
    let long = |steps: usize| {
        let start =
            inline.split("steps:").next().unwrap_or_default().replace("stock: 3", "stock: max");
        start.replace("10 ether", "1e6 ether")
            + "steps:\n"
            + &"  - {call: 'shop.buy(Gold, 1)', value: 1.5 ether}\n".repeat(steps)
    };
    let recorded =
        format!("contracts: {{token: {{recorded: {PROXY}}}}}\nsteps: [call: token.claim()]");
    let files = [
        file("recorded.yaml", recorded)?,
        file("long.yaml", long(1000))?,
        file("longest.yaml", long(10_000))?,
    ];
    let server = bench.serve(&archive, folder.path())?;
    let time = |path: &Path| bench.substate("scenario", &archive).arg(path).seconds();

    let [ours, theirs, ratio, job, recorded, long, longest] = Measurements::gather(rounds, || {
        let ours = time(Path::new(EXAMPLE))?;
        let theirs = forge.command("test").seconds()?;
        let start = Instant::now();
        let job =
            server.finished(server.submit(&json!({ "type": "scenario", "scenario": inline })));
        ensure!(job["verdict"] == "pass", "{job}");
        Ok([
            ours,
            theirs,
            theirs / ours,
            start.elapsed().as_secs_f64(),
            time(&files[0])?,
            time(&files[1])?,
            time(&files[2])?,
        ])
    })?;
    Ok(figure_table([
        Figure::new("`buy.yaml`, as a whole process", Unit::Milliseconds, ours).with_target(LIMIT),
        Figure::new("The same test in forge, already compiled", Unit::Milliseconds, theirs),
        Figure::new("Speed against forge", Unit::Ratio, ratio),
        Figure::new("`buy.yaml` as a job, from request to result", Unit::Milliseconds, job),
        Figure::new("A call to a recorded contract", Unit::Milliseconds, recorded)
            .with_target(LIMIT),
        Figure::new("1,000 purchases", Unit::Milliseconds, long),
        Figure::new("10,000 purchases", Unit::Milliseconds, longest),
    ]))
}
