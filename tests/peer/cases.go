package main

import (
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"os"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/holiman/uint256"
)

// testCase is a substate as `substate show --json` prints it, with the code that no earlier case
// had, and the rules to run it under.
type testCase struct {
	Index uint64
	Fork  string
	Eips  []int
	// Whether the answer is to have the logs and writes.
	Effects bool
	Code    map[common.Hash]hexutil.Bytes
	Env     struct {
		ChainID           uint64 `json:"chain_id"`
		Number, Timestamp uint64
		Coinbase          common.Address
		GasLimit          uint64 `json:"gas_limit"`
		Difficulty        *uint256.Int
		PrevRandao        *common.Hash `json:"prev_randao"`
		BaseFee           uint64       `json:"base_fee"`
		BlobBaseFee       *uint256.Int `json:"blob_base_fee"`
	}
	Message caseMessage
	Input   struct {
		Accounts []struct {
			Address common.Address
			Account *struct {
				Nonce    uint64
				Balance  *uint256.Int
				CodeHash common.Hash `json:"code_hash"`
			}
			Storage []struct{ Key, Value *uint256.Int }
		}
		BlockHashes []struct {
			Number uint64
			Hash   common.Hash
		} `json:"block_hashes"`
	}
}

type caseMessage struct {
	Type           uint8
	From           common.Address
	To             *common.Address
	Nonce          uint64
	Value          *uint256.Int
	Data           hexutil.Bytes
	GasLimit       uint64           `json:"gas_limit"`
	FeeCap         *uint256.Int     `json:"max_fee_per_gas"`
	TipCap         *uint256.Int     `json:"max_priority_fee_per_gas"`
	AccessList     types.AccessList `json:"access_list"`
	BlobHashes     []common.Hash    `json:"blob_hashes"`
	BlobFeeCap     *uint256.Int     `json:"max_fee_per_blob_gas"`
	Authorizations []struct {
		ChainID uint256.Int `json:"chain_id"`
		Address common.Address
		Nonce   uint64
		V       uint8 `json:"y_parity"`
		R, S    uint256.Int
	}
}

// runCases answers each line of standard input with how that case ends.
func runCases([]string) error {
	executor, answers := newExecutor(), json.NewEncoder(os.Stdout)
	return eachCase(func(c *testCase, s *substate) error {
		config, err := alwaysAt(c.Fork, c.Env.ChainID)
		if err != nil {
			return err
		}
		executor.eips = c.Eips
		done, world, invalid := executor.execute(s, config)
		if invalid != nil {
			return answers.Encode(map[string]any{"invalid": invalid.Error()})
		}
		answer := map[string]any{"succeeded": done.succeeded, "gas": done.gasUsed}
		if c.Effects {
			answer["logs"], answer["writes"] = plainLogs(done.logs), writes(s.input, world.after(s.input))
		}
		return answers.Encode(answer)
	})
}

func plainLogs(logs []*types.Log) []map[string]any {
	plain := []map[string]any{}
	for _, log := range logs {
		topics := append([]common.Hash{}, log.Topics...)
		plain = append(plain, map[string]any{"address": log.Address, "topics": topics, "data": hexutil.Bytes(log.Data)})
	}
	return plain
}

// writes has the new value of each slot and balance that changed, by "ADDRESS KEY" or "ADDRESS".
func writes(before, after alloc) map[string]common.Hash {
	changed := map[string]common.Hash{}
	for address, now := range after {
		old := before[address]
		if old == nil {
			old = &account{balance: new(uint256.Int)}
		}
		name := hexutil.Encode(address[:])
		if !now.balance.Eq(old.balance) {
			changed[name] = now.balance.Bytes32()
		}
		for key, value := range now.storage {
			if old.storage[key] != value {
				changed[name+" "+key.Hex()] = value
			}
		}
	}
	return changed
}

func eachCase(visit func(*testCase, *substate) error) error {
	lines, code := json.NewDecoder(os.Stdin), map[common.Hash]hexutil.Bytes{}
	for {
		// The decoder adds to a map that is already there.
		c := testCase{Code: code}
		if err := lines.Decode(&c); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s := substate{input: c.alloc(), env: c.environment(), txType: c.Message.Type}
		s.message = c.Message.paying(c.Env.BaseFee)
		if err := visit(&c, &s); err != nil {
			return err
		}
	}
}

func (c *testCase) alloc() alloc {
	input := alloc{}
	for _, read := range c.Input.Accounts {
		if a := read.Account; a != nil {
			storage := map[common.Hash]common.Hash{}
			for _, slot := range read.Storage {
				storage[slot.Key.Bytes32()] = slot.Value.Bytes32()
			}
			input[read.Address] = &account{a.Nonce, a.Balance, c.Code[a.CodeHash], a.CodeHash, storage}
		}
	}
	return input
}

// environment gives the values that an older block lacks the defaults of docs/fork.md.
func (c *testCase) environment() environment {
	e := c.Env
	env := environment{
		coinbase: e.Coinbase, difficulty: e.Difficulty.ToBig(), gasLimit: e.GasLimit, number: e.Number,
		timestamp: e.Timestamp, random: e.PrevRandao, blockHashes: map[uint64]common.Hash{},
	}
	for _, known := range c.Input.BlockHashes {
		env.blockHashes[known.Number] = known.Hash
	}
	isFrom := func(fork string) bool { return slices.Index(forks, c.Fork) >= slices.Index(forks, fork) }
	if isFrom("london") {
		env.baseFee = new(big.Int).SetUint64(e.BaseFee)
	}
	if isFrom("paris") && env.random == nil {
		random := common.BigToHash(env.difficulty)
		env.random, env.difficulty = &random, new(big.Int)
	}
	if e.BlobBaseFee != nil {
		env.blobBaseFee = e.BlobBaseFee.ToBig()
	} else if isFrom("cancun") {
		env.blobBaseFee = big.NewInt(1)
	}
	return env
}

func (m *caseMessage) paying(baseFee uint64) core.Message {
	message := core.Message{
		To: m.To, From: m.From, Nonce: m.Nonce, Value: m.Value, GasLimit: m.GasLimit, Data: m.Data,
		GasPrice: m.FeeCap, GasFeeCap: m.FeeCap, GasTipCap: m.FeeCap,
	}
	if m.Type != types.LegacyTxType {
		message.AccessList = m.AccessList
	}
	if m.TipCap != nil {
		message.GasTipCap = m.TipCap
		if price := new(uint256.Int).AddUint64(m.TipCap, baseFee); price.Lt(m.FeeCap) {
			message.GasPrice = price
		}
	}
	if m.Type == types.BlobTxType {
		message.BlobHashes, message.BlobGasFeeCap = m.BlobHashes, m.BlobFeeCap
	}
	for _, entry := range m.Authorizations {
		message.SetCodeAuthorizations = append(message.SetCodeAuthorizations, types.SetCodeAuthorization(entry))
	}
	return message
}
