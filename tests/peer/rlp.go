package main

import (
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/rlp"
)

// layouts has the number of items in the environment and in the message.
var layouts = map[string][2]int{
	"0.1": {6, 9}, "legacy": {6, 9}, "berlin": {6, 10}, "london": {7, 12}, "cancun": {8, 14}, "prague": {8, 15},
}

func encodeRLP(s *substate, layout string) ([]byte, error) {
	lengths, isKnown := layouts[layout]
	if !isKnown {
		return nil, fmt.Errorf("unknown layout %q", layout)
	}
	e, m := &s.env, &s.message
	var hashes [][2]common.Hash
	for number, hash := range e.blockHashes {
		hashes = append(hashes, [2]common.Hash{common.BigToHash(new(big.Int).SetUint64(number)), hash})
	}
	difficulty := e.difficulty
	if e.random != nil {
		difficulty = e.random.Big()
	}
	env := []any{e.coinbase, difficulty, e.gasLimit, e.number, e.timestamp, hashes, word(e.baseFee), word(e.blobBaseFee)}
	data, to := m.Data, []byte{}
	if m.To == nil {
		data = nil
	} else {
		to = m.To[:]
	}
	message := []any{
		m.Nonce, true, m.GasPrice, m.GasLimit, m.From, to, m.Value, data, s.initCodeHash(),
		m.AccessList, m.GasFeeCap, m.GasTipCap, m.BlobGasFeeCap, m.BlobHashes, m.SetCodeAuthorizations,
	}
	outcome := []any{s.result.status(), s.result.bloom(), s.result.logs, common.Address{}, s.result.gasUsed}
	return rlp.EncodeToBytes([]any{s.input.items(), s.output.items(), env[:lengths[0]], message[:lengths[1]], outcome})
}

func word(number *big.Int) []byte {
	if number == nil {
		return nil
	}
	return common.BigToHash(number).Bytes()
}

func (a alloc) addresses() []common.Address {
	return slices.SortedFunc(maps.Keys(a), common.Address.Cmp)
}

func (a *account) slots() (slots [][2]common.Hash) {
	for _, key := range slices.SortedFunc(maps.Keys(a.storage), common.Hash.Cmp) {
		slots = append(slots, [2]common.Hash{key, a.storage[key]})
	}
	return slots
}

func (a alloc) items() []any {
	accounts := []any{}
	for _, address := range a.addresses() {
		accounts = append(accounts, []any{a[address].nonce, a[address].balance, a[address].codeHash, a[address].slots()})
	}
	return []any{a.addresses(), accounts}
}
