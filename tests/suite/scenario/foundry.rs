//! Sources in a Foundry project, against what `forge build` makes of them.

use crate::support::{Scratch, nodes::tool};
use serde_json::Value;
use std::fs;

const SETTINGS: &str = r#"[profile.default]
src = "code"
libs = ["vendor"]
optimizer = true
via_ir = true
evm_version = "cancun"
revert_strings = "strip"
additional_compiler_profiles = [{ name = "small", optimizer_runs = 1, via_ir = false }]
compilation_restrictions = [{ paths = "code/Small.sol", optimizer_runs = 1 }]
"#;

const YUL: &str = r#"object "Seven" {
    code { datacopy(0, dataoffset("Run"), datasize("Run")) return(0, datasize("Run")) }
    object "Run" { code { mstore(0, 7) return(0, 32) } }
}"#;

fn project() -> Scratch {
    let scratch = Scratch::new();
    let names = Vec::from_iter((0..14).map(|index| format!("a{index}")));
    // Without the IR pipeline, its stack is too deep.
    let wide = format!(
        "import '@tools/Stamp.sol'; import 'inner/Inner.sol';\r\n\
         contract Wide is Stamp, Inner {{ uint sum; function add(uint {}) external {{ sum = {}; }} }}",
        names.join(", uint "),
        names.join(" + ")
    );
    scratch.write_all(&[
        ("foundry.toml", SETTINGS),
        ("code/Wide.sol", &wide),
        ("code/Small.sol", "import 'tools/Stamp.sol'; contract Small is Stamp {}"),
        ("vendor/tools/foundry.toml", "[profile.default]\nsrc = 'contracts'"),
        ("vendor/tools/remappings.txt", "@tools/=contracts/"),
        (
            "vendor/tools/contracts/Stamp.sol",
            "contract Stamp { uint64 public time; function f() external view { require(time > 1, 'early'); } }",
        ),
        ("vendor/tools/lib/inner/src/Inner.sol", "contract Inner { bool flag; }"),
    ]);
    scratch
}

#[test]
#[cfg_attr(not(all(solc, forge)), ignore = "needs solc and forge: make tools")]
fn a_source_gives_the_very_code_that_forge_builds() {
    let scratch = project();
    let compiled = ["Wide", "Small"].map(|name| {
        let source = format!("code/{name}.sol");
        (name, scratch.equipped_report(&["variables", &source], 0)["artifact"]["bytecode"].take())
    });
    assert!(!scratch.path("out").exists() && !scratch.path("cache").exists());

    scratch.tool_output("forge", &["build", "--offline", "--use", tool("solc").to_str().unwrap()]);
    for (name, code) in compiled {
        let built = fs::read(scratch.path(&format!("out/{name}.sol/{name}.json"))).unwrap();
        let built: Value = serde_json::from_slice(&built).unwrap();
        assert_eq!(format!("0x{}", code.as_str().unwrap()), built["bytecode"]["object"], "{name}");
    }
}

#[test]
#[cfg_attr(not(all(solc, forge)), ignore = "needs solc and forge: make tools")]
fn a_librarys_source_and_a_linked_one_get_the_projects_settings() {
    let scratch = project();
    scratch.write_all(&[("elsewhere/Linked.sol", "contract Linked { uint public x = 1; }")]);
    std::os::unix::fs::symlink("../elsewhere", scratch.path("code/linked")).unwrap();
    let sources =
        [("Stamp", "vendor/tools/contracts/Stamp.sol"), ("Linked", "code/linked/Linked.sol")];
    fs::remove_file(scratch.path("code/Small.sol")).unwrap();
    scratch.tool_output("forge", &["build", "--offline", "--use", tool("solc").to_str().unwrap()]);
    for (name, source) in sources {
        let code =
            scratch.equipped_report(&["variables", source], 0)["artifact"]["bytecode"].take();
        let built = fs::read(scratch.path(&format!("out/{name}.sol/{name}.json"))).unwrap();
        let built: Value = serde_json::from_slice(&built).unwrap();
        assert_eq!(format!("0x{}", code.as_str().unwrap()), built["bytecode"]["object"], "{name}");
    }
}

#[test]
#[cfg_attr(not(solc), ignore = "needs solc: make tools")]
fn two_libraries_of_one_name_are_told_apart() {
    let scratch = Scratch::new();
    let library = |answer| {
        format!(
            "library Math {{ function f() external pure returns (uint) {{ return {answer}; }} }}"
        )
    };
    let user = "import {Math as Old} from './v1/Math.sol'; import {Math as New} from './v2/Math.sol';
        contract User { function both() external pure returns (uint) { return Old.f() * 10 + New.f(); } }";
    scratch.write_all(&[
        ("v1/Math.sol", &library(1)),
        ("v2/Math.sol", &library(2)),
        ("User.sol", user),
    ]);
    let scenario = |libraries: &str| {
        format!(
            "
contracts:
  Math: {{source: v1/Math.sol}}
  second: {{source: v2/Math.sol}}
  user: {{source: User.sol, libraries: {{{libraries}}}}}
steps: [{{call: user.both(), expect: {{returns: 12}}}}]"
        )
    };
    scratch.scenario(scenario("'v1/Math.sol:Math': Math, 'v2/Math.sol:Math': second"), 0);
    scratch.scenario(scenario(""), 2);
}

#[test]
#[cfg_attr(not(all(solc, forge)), ignore = "needs solc and forge: make tools")]
fn yul_is_compiled_too() {
    let scratch = Scratch::new();
    scratch.write_all(&[("foundry.toml", ""), ("code/Seven.yul", YUL)]);
    let yul = "
contracts: {seven: {source: code/Seven.yul}}
steps: [{call: seven, data: '0x', expect: {returns: '0x0000000000000000000000000000000000000000000000000000000000000007'}}]";
    scratch.scenario(yul, 0);
}

#[test]
#[cfg_attr(not(all(solc, forge)), ignore = "needs solc and forge: make tools")]
fn a_scenarios_settings_and_libraries_go_before_the_projects() {
    let scratch = project();
    let linked = "libraries = ['code/User.sol:Sums:0x00000000000000000000000000000000000000aa']";
    scratch.write_all(&[
        ("foundry.toml", &format!("{SETTINGS}{linked}")),
        ("elsewhere/Extra.sol", "contract Extra {}"),
        (
            "code/User.sol",
            "\u{feff}import 'extra/Extra.sol';
            library Sums { function two() external pure returns (uint) { return 2; } }
            contract User { function f() external pure { require(Sums.two() == 3, 'kept'); } }",
        ),
    ]);
    let scenario = "
compiler: {remappings: [extra/=elsewhere/], debug: {revertStrings: default}}
contracts: {Sums: {source: 'code/User.sol:Sums'}, user: {source: code/User.sol}}
steps: [{call: user.f(), expect: {reverts: kept}}]";
    scratch.scenario(scenario, 0);
}

#[test]
#[cfg_attr(not(all(solc, forge)), ignore = "needs solc and forge: make tools")]
fn the_compiler_is_the_one_that_forge_picks_unless_one_is_named() {
    let scratch = Scratch::new();
    scratch.write_all(&[
        ("foundry.toml", ""),
        ("src/Old.sol", "pragma solidity 0.7.6; contract Old {}"),
    ]);
    for version in ["0.7.6", "0.8.1"] {
        let lines = format!(
            "[ \"$1\" = --version ] && echo 'Version: {version}+commit.0' || echo {version} ran >&2"
        );
        scratch.write_script(&format!("home/.svm/{version}/solc-{version}"), &lines);
    }
    let refusal = |flags: &[&str]| {
        let args = [&["variables", "src/Old.sol"], flags].concat();
        scratch.equipped_report(&args, 2)["error"]["message"].to_string()
    };
    assert!(refusal(&[]).contains("0.7.6 ran"));
    // The whole project now has no build.
    scratch.write("src/Older.sol", "pragma solidity 0.6.0;");
    assert!(refusal(&[]).contains("0.7.6 ran"));
    assert!(!refusal(&["--solc", "solc"]).contains(" ran"));
}

#[test]
#[cfg_attr(not(all(solc, forge)), ignore = "needs solc and forge: make tools")]
fn imports_that_forge_does_not_find_are_still_looked_for() {
    let scratch = Scratch::new();
    scratch.write_all(&[
        ("foundry.toml", "[profile.default]\nlibs = []\nauto_detect_remappings = false"),
        ("node_modules/base/Base.sol", "contract Base { uint256 inherited; }"),
        ("src/Main.sol", "import 'base/Base.sol'; contract Main is Base {}"),
        ("src/Lost.sol", "import 'nowhere/Base.sol'; contract Lost {}"),
    ]);
    let output = scratch.equipped(&["variables", "src/Main.sol"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("inherited"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("without its Foundry settings"));
    let refusal = scratch.equipped_report(&["variables", "src/Lost.sol"], 2).to_string();
    assert!(refusal.contains("nowhere/Base.sol"), "{refusal}");
}
