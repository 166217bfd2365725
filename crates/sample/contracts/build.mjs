// Compiles the contracts into bytecode/. From the repository's root:
//
//     npm --prefix crates/sample/contracts run build

import { mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import solc from "solc";

const files = readdirSync(".").filter((file) => file.endsWith(".sol"));
const input = {
  language: "Solidity",
  sources: Object.fromEntries(files.map((file) => [file, { content: readFileSync(file, "utf8") }])),
  settings: {
    // The oldest fork of the sample chain.
    evmVersion: "petersburg",
    optimizer: { enabled: true, runs: 200 },
    // Without the sources' hash, editing a comment leaves every block hash as it is.
    metadata: { bytecodeHash: "none" },
    outputSelection: { "*": { "*": ["evm.bytecode.object", "evm.deployedBytecode.object"] } },
  },
};

const { contracts, errors = [] } = JSON.parse(solc.compile(JSON.stringify(input)));
for (const error of errors) console.error(error.formattedMessage);
if (errors.some((error) => error.severity === "error")) process.exit(1);

rmSync("bytecode", { recursive: true, force: true });
mkdirSync("bytecode");
for (const file of files) {
  for (const [name, { evm }] of Object.entries(contracts[file])) {
    // System contracts are placed in the genesis state, where no constructor runs.
    const { object } = file === "System.sol" ? evm.deployedBytecode : evm.bytecode;
    writeFileSync(`bytecode/${name}.hex`, `${object}\n`);
  }
}
