// Command peer runs substates on go-ethereum, to check substate against an EVM that shares no
// code with it. It also stands in for record-replay: it writes that tool's databases, and replays
// them as that tool does.
package main

import (
	"fmt"
	"os"
)

var commands = map[string]func(args []string) error{
	"run":    runCases,
	"write":  writeDatabase,
	"replay": replayDatabase,
	"dump":   dumpDatabase,
}

func main() {
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: peer run | write LAYOUT DIR | replay DIR PASSES [FORK CHAIN_ID] | dump DIR")
		os.Exit(2)
	}
	if err := commands[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(2)
	}
}
