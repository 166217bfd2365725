package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/params"
	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/util"
)

// replayer runs on one goroutine. Like substate, it keeps code and its analysis from one pass to
// the next, and nothing else.
type replayer struct {
	*executor
	rows   *leveldb.DB
	config *params.ChainConfig
	code   map[common.Hash][]byte
}

type replayReport struct {
	Transactions uint64    `json:"transactions"`
	Gas          uint64    `json:"gas"`
	Mismatches   []string  `json:"mismatches"`
	Passes       []float64 `json:"passes"`
}

// replayDatabase times some passes over substates in protobuf, and then checks them as strictly as
// record-replay does. That check takes a tracer, which would make the stand-in slower than the tool.
func replayDatabase(args []string) error {
	database, err := leveldb.OpenFile(args[0], &opt.Options{ReadOnly: true, ErrorIfMissing: true})
	if err != nil {
		return err
	}
	defer database.Close()
	passes, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	config, err := chainOf(args[2:])
	if err != nil {
		return err
	}
	r := replayer{newExecutor(), database, config, map[common.Hash][]byte{}}
	var seconds []float64
	for range passes {
		start := time.Now()
		if _, err := r.pass(r.checkEffects); err != nil {
			return err
		}
		seconds = append(seconds, time.Since(start).Seconds())
	}
	report, err := r.pass(r.checkMessage)
	if err != nil {
		return err
	}
	report.Passes = seconds
	return json.NewEncoder(os.Stdout).Encode(report)
}

// chainOf takes a fork and a chain id, or nothing for mainnet.
func chainOf(args []string) (*params.ChainConfig, error) {
	if len(args) < 2 {
		return params.MainnetChainConfig, nil
	}
	chainID, err := strconv.ParseUint(args[1], 10, 64)
	if err != nil {
		return nil, err
	}
	return alwaysAt(args[0], chainID)
}

func (r *replayer) pass(check func(*substate, proto) error) (replayReport, error) {
	report, rows := replayReport{Mismatches: []string{}}, r.rows.NewIterator(util.BytesPrefix([]byte("1s")), nil)
	defer rows.Release()
	for rows.Next() {
		s := decodeProtobuf(rows.Value(), r.codeOf)
		if err := check(s, rows.Value()); err != nil {
			index := binary.BigEndian.Uint64(rows.Key()[10:])
			report.Mismatches = append(report.Mismatches, fmt.Sprintf("%d:%d %v", s.env.number, index, err))
		}
		report.Transactions++
		report.Gas += s.result.gasUsed
	}
	return report, rows.Error()
}

func (r *replayer) codeOf(hash common.Hash) []byte {
	if _, isKnown := r.code[hash]; !isKnown {
		r.code[hash], _ = r.rows.Get(append([]byte("1c"), hash[:]...), nil)
	}
	return r.code[hash]
}

// checkEffects takes a slot that is left out to be zero.
func (r *replayer) checkEffects(s *substate, _ proto) error {
	done, world, err := r.execute(s, r.config)
	if err == nil && !(done.equal(&s.result) && world.after(s.input).equal(s.output)) {
		return errors.New("other effects")
	}
	return err
}

// checkMessage records the transaction anew, and requires the same message.
func (r *replayer) checkMessage(s *substate, stored proto) error {
	// record-replay ends at Cancun, so there is no listing to hold later forks to.
	if s.env.rules(r.config).IsPrague {
		return r.checkEffects(s, stored)
	}
	for _, accounts := range []alloc{s.input, s.output} {
		for _, a := range accounts {
			if a.codeHash != types.EmptyCodeHash && len(r.codeOf(a.codeHash)) == 0 {
				return errors.New("code is missing")
			}
		}
	}
	recorded, err := r.record(s, r.config)
	if err == nil && !bytes.Equal(encodeProtobuf(recorded), stored.canonical()) {
		return errors.New("not faithful")
	}
	return err
}
