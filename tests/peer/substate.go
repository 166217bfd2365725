package main

import (
	"math/big"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/holiman/uint256"
)

// substate is a transaction as record-replay and Aida hold it.
type substate struct {
	input, output alloc
	env           environment
	txType        uint8
	message       core.Message
	result        result
}

// alloc leaves out the accounts that do not exist.
type alloc map[common.Address]*account

type account struct {
	nonce    uint64
	balance  *uint256.Int
	code     []byte
	codeHash common.Hash
	storage  map[common.Hash]common.Hash
}

type environment struct {
	coinbase                    common.Address
	difficulty                  *big.Int
	gasLimit, number, timestamp uint64
	blockHashes                 map[uint64]common.Hash
	baseFee, blobBaseFee        *big.Int
	random                      *common.Hash
}

type result struct {
	succeeded bool
	logs      []*types.Log
	gasUsed   uint64
}
