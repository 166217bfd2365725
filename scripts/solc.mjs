#!/usr/bin/env node
// The two commands of the native solc that forge and substate use, over the compiler from npm.
import { readFileSync } from "node:fs";
import solc from "solc";

function read(path) {
  try {
    return { contents: readFileSync(path, "utf8") };
  } catch (error) {
    return { error: error.message };
  }
}

if (process.argv.includes("--version")) {
  console.log(`solc, the solidity compiler commandline interface\nVersion: ${solc.version()}`);
} else {
  console.log(solc.compile(readFileSync(0, "utf8"), { import: read }));
}
