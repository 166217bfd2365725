package main

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core"
	"github.com/ethereum/go-ethereum/core/state"
	"github.com/ethereum/go-ethereum/core/tracing"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/core/vm"
	"github.com/ethereum/go-ethereum/params"
)

var forks = []string{
	"frontier", "homestead", "tangerine-whistle", "spurious-dragon", "byzantium", "petersburg",
	"istanbul", "berlin", "london", "paris", "shanghai", "cancun", "prague", "osaka", "amsterdam",
}

// alwaysAt is a chain that has been at one fork since its genesis.
func alwaysAt(fork string, chainID uint64) (*params.ChainConfig, error) {
	level := slices.Index(forks, fork)
	if level < 0 {
		return nil, fmt.Errorf("unknown fork %q", fork)
	}
	c := &params.ChainConfig{
		ChainID:            new(big.Int).SetUint64(chainID),
		BlobScheduleConfig: params.MainnetChainConfig.BlobScheduleConfig,
	}
	blocks := [][]**big.Int{
		{&c.HomesteadBlock}, {&c.EIP150Block}, {&c.EIP155Block, &c.EIP158Block}, {&c.ByzantiumBlock},
		{&c.ConstantinopleBlock, &c.PetersburgBlock}, {&c.IstanbulBlock}, {&c.BerlinBlock},
		{&c.LondonBlock}, {&c.TerminalTotalDifficulty},
	}
	for _, setting := range slices.Concat(blocks[:min(level, len(blocks))]...) {
		*setting = new(big.Int)
	}
	times := []**uint64{&c.ShanghaiTime, &c.CancunTime, &c.PragueTime, &c.OsakaTime, &c.AmsterdamTime}
	for _, setting := range times[:max(0, level-len(blocks))] {
		*setting = new(uint64)
	}
	return c, nil
}

// executor belongs to one goroutine.
type executor struct {
	database  state.Database
	jumpDests vm.JumpDestCache
	eips      []int
}

func newExecutor() *executor {
	return &executor{database: state.NewDatabaseForTesting(), jumpDests: jumpDests{}}
}

// execute returns an error for a transaction that is not valid.
func (e *executor) execute(s *substate, config *params.ChainConfig) (result, *watched, error) {
	world, err := e.watch(s.input)
	if err != nil {
		return result{}, nil, err
	}
	done, err := e.apply(s, config, world, nil)
	if err != nil {
		return result{}, nil, err
	}
	return done, world, world.Error()
}

func (e *executor) watch(input alloc) (*watched, error) {
	touched := map[common.Address]map[common.Hash]bool{}
	plain, err := state.NewWithReader(types.EmptyRootHash, e.database, watchedAlloc{input, touched})
	return &watched{plain, touched}, err
}

type loggingState interface {
	vm.StateDB
	Logs() []*types.Log
}

func (env *environment) rules(config *params.ChainConfig) params.Rules {
	return config.Rules(new(big.Int).SetUint64(env.number), env.random != nil, env.timestamp)
}

func (e *executor) apply(s *substate, config *params.ChainConfig, world loggingState, hooks *tracing.Hooks) (result, error) {
	block := vm.BlockContext{
		CanTransfer: core.CanTransfer,
		Transfer:    core.Transfer,
		GetHash:     func(number uint64) common.Hash { return s.env.blockHashes[number] },
		Coinbase:    s.env.coinbase,
		GasLimit:    s.env.gasLimit,
		BlockNumber: new(big.Int).SetUint64(s.env.number),
		Time:        s.env.timestamp,
		Difficulty:  s.env.difficulty,
		BaseFee:     s.env.baseFee,
		BlobBaseFee: s.env.blobBaseFee,
		Random:      s.env.random,

		CostPerStateByte: params.CostPerStateByte,
	}
	evm := vm.NewEVM(block, world, config, vm.Config{ExtraEips: e.eips, Tracer: hooks})
	defer evm.Release()
	evm.SetJumpDestCache(e.jumpDests)
	done, err := core.ApplyMessage(evm, &s.message, core.NewGasPool(s.env.gasLimit))
	if err != nil {
		return result{}, err
	}
	world.Finalise(evm.GetRules())
	return result{!done.Failed(), world.Logs(), done.UsedGas}, nil
}

// jumpDests keeps each code's analysis from one transaction to the next.
type jumpDests map[common.Hash]vm.BitVec

func (j jumpDests) Load(hash common.Hash) (vm.BitVec, bool) {
	found, ok := j[hash]
	return found, ok
}

func (j jumpDests) Store(hash common.Hash, analysis vm.BitVec) { j[hash] = analysis }

// An alloc is a state.Reader, with no trie behind it. What it lacks reads as zero.

func (a alloc) Account(address common.Address) (*types.StateAccount, error) {
	found := a[address]
	if found == nil {
		return nil, nil
	}
	return &types.StateAccount{
		Nonce: found.nonce, Balance: found.balance.Clone(), Root: types.EmptyRootHash, CodeHash: found.codeHash[:],
	}, nil
}

func (a alloc) Storage(address common.Address, key common.Hash) (common.Hash, error) {
	if found := a[address]; found != nil {
		return found.storage[key], nil
	}
	return common.Hash{}, nil
}

func (a alloc) Code(address common.Address, _ common.Hash) []byte {
	if found := a[address]; found != nil {
		return found.code
	}
	return nil
}

func (a alloc) CodeSize(address common.Address, hash common.Hash) int {
	return len(a.Code(address, hash))
}

func (a alloc) Has(address common.Address, hash common.Hash) bool {
	return a.CodeSize(address, hash) > 0
}
