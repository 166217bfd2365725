package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/params"
	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/filter"
	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/util"
)

// writeDatabase runs each case of standard input, and stores it in one of the peers' layouts.
func writeDatabase(args []string) error {
	layout, folders := args[0], []string{args[1]}
	if layout == "0.1" {
		folders = []string{filepath.Join(args[1], "substate"), filepath.Join(args[1], "code")}
	}
	var databases []*leveldb.DB
	for _, folder := range folders {
		database, err := leveldb.OpenFile(folder, &opt.Options{Filter: filter.NewBloomFilter(10)})
		if err != nil {
			return err
		}
		defer database.Close()
		databases = append(databases, database)
	}
	executor, stored := newExecutor(), map[common.Hash]bool{}
	err := eachCase(func(c *testCase, s *substate) error {
		config, err := alwaysAt(c.Fork, c.Env.ChainID)
		if err != nil {
			return err
		}
		done, world, err := executor.execute(s, config)
		if err != nil {
			return err
		}
		s.result, s.output = done, world.after(s.input)
		key := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte("1s"), s.env.number), c.Index)
		codePrefix, code := "1c", new(leveldb.Batch)
		if layout == "0.1" {
			key, codePrefix = fmt.Appendf(nil, "%d_%d", s.env.number, c.Index), ""
		}
		keep := func(hash common.Hash, bytes []byte) {
			if len(bytes) > 0 && !stored[hash] {
				code.Put(append([]byte(codePrefix), hash[:]...), bytes)
				stored[hash] = true
			}
		}
		for _, accounts := range []alloc{s.input, s.output} {
			for _, a := range accounts {
				keep(a.codeHash, a.code)
			}
		}
		if hash := s.initCodeHash(); hash != nil {
			keep(common.Hash(hash), s.message.Data)
		}
		value := encodeProtobuf(s)
		if layout != "protobuf" {
			if value, err = encodeRLP(s, layout); err != nil {
				return err
			}
		}
		if err := databases[len(databases)-1].Write(code, nil); err != nil {
			return err
		}
		return databases[0].Put(key, value, nil)
	})
	if err != nil || layout != "protobuf" {
		// These keep their last rows in the journal, as a database does that was only closed.
		return err
	}
	if err := databases[0].CompactRange(util.Range{}); err != nil {
		return err
	}
	sizes, err := databases[0].SizeOf([]util.Range{*util.BytesPrefix([]byte("1s")), *util.BytesPrefix([]byte("1c"))})
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]int64{"substates": sizes[0], "code": sizes[1]})
}

// replayDatabase replays mainnet substates in protobuf on one goroutine, and compares their output.
// Like substate, it keeps code and its analysis from one pass to the next, and nothing else.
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
	executor, cache := newExecutor(), map[common.Hash][]byte{}
	code := func(hash common.Hash) []byte {
		if _, isKnown := cache[hash]; !isKnown {
			cache[hash], _ = database.Get(append([]byte("1c"), hash[:]...), nil)
		}
		return cache[hash]
	}
	var report struct {
		Transactions uint64    `json:"transactions"`
		Gas          uint64    `json:"gas"`
		Mismatches   []string  `json:"mismatches"`
		Passes       []float64 `json:"passes"`
	}
	for range passes {
		start, rows := time.Now(), database.NewIterator(util.BytesPrefix([]byte("1s")), nil)
		report.Transactions, report.Gas, report.Mismatches = 0, 0, []string{}
		for rows.Next() {
			s := decodeProtobuf(rows.Value(), code)
			done, world, err := executor.execute(s, params.MainnetChainConfig)
			if err != nil || !done.equal(&s.result) || !world.after(s.input).equal(s.output) {
				report.Mismatches = append(report.Mismatches, fmt.Sprint(s.env.number, ":", binary.BigEndian.Uint64(rows.Key()[10:]), " ", err))
			}
			report.Transactions++
			report.Gas += done.gasUsed
		}
		if rows.Release(); rows.Error() != nil {
			return rows.Error()
		}
		report.Passes = append(report.Passes, time.Since(start).Seconds())
	}
	return json.NewEncoder(os.Stdout).Encode(report)
}
