package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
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
		if s, err = executor.record(s, config); err != nil {
			return err
		}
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

// dumpDatabase prints each row of a database in protobuf, so that equal messages are equal lines.
func dumpDatabase(args []string) error {
	database, err := leveldb.OpenFile(args[0], &opt.Options{ReadOnly: true, ErrorIfMissing: true})
	if err != nil {
		return err
	}
	defer database.Close()
	rows, lines := database.NewIterator(nil, nil), json.NewEncoder(os.Stdout)
	defer rows.Release()
	for rows.Next() {
		value := proto(rows.Value())
		if bytes.HasPrefix(rows.Key(), []byte("1s")) {
			value = value.canonical()
		}
		if err := lines.Encode(map[string]hexutil.Bytes{"key": rows.Key(), "value": hexutil.Bytes(value)}); err != nil {
			return err
		}
	}
	return rows.Error()
}
