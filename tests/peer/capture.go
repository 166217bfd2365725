package main

import (
	"bytes"
	"reflect"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/state"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
)

// watched notes every address and slot that the EVM asks for or stores to.
type watched struct {
	*state.StateDB
	touched map[common.Address]map[common.Hash]bool
}

// watchedAlloc is the reader under it, which sees each first access.
type watchedAlloc struct {
	alloc
	touched map[common.Address]map[common.Hash]bool
}

func (w watchedAlloc) Account(address common.Address) (*types.StateAccount, error) {
	if _, isKnown := w.touched[address]; !isKnown {
		w.touched[address] = nil
	}
	return w.alloc.Account(address)
}

func (w *watched) SetState(address common.Address, key, value common.Hash) common.Hash {
	if w.touched[address] == nil {
		w.touched[address] = map[common.Hash]bool{}
	}
	w.touched[address][key] = true
	return w.StateDB.SetState(address, key, value)
}

// after is the output alloc: all that was read or written, as it now is.
func (w *watched) after(input alloc) alloc {
	output := make(alloc, len(w.touched))
	for address := range input {
		w.Exist(address)
	}
	for address, written := range w.touched {
		if !w.Exist(address) {
			continue
		}
		a := &account{w.GetNonce(address), w.GetBalance(address), nil, w.GetCodeHash(address), map[common.Hash]common.Hash{}}
		before := input[address]
		if before != nil {
			for key := range before.storage {
				a.storage[key] = w.GetState(address, key)
			}
		}
		if before != nil && before.codeHash == a.codeHash {
			a.code = before.code
		} else {
			a.code = w.GetCode(address)
		}
		for key := range written {
			a.storage[key] = w.GetState(address, key)
		}
		output[address] = a
	}
	return output
}

// equal takes a slot that is left out to be zero.
func (a alloc) equal(b alloc) bool {
	for address, ours := range a {
		theirs := b[address]
		if theirs == nil || ours.nonce != theirs.nonce || !ours.balance.Eq(theirs.balance) || ours.codeHash != theirs.codeHash {
			return false
		}
		for _, pair := range [][2]*account{{ours, theirs}, {theirs, ours}} {
			for key, value := range pair[0].storage {
				if pair[1].storage[key] != value {
					return false
				}
			}
		}
	}
	return len(a) == len(b)
}

func (r *result) equal(other *result) bool {
	if r.succeeded != other.succeeded || r.gasUsed != other.gasUsed || len(r.logs) != len(other.logs) {
		return false
	}
	for i, log := range r.logs {
		theirs := other.logs[i]
		hasTopics := len(log.Topics)+len(theirs.Topics) == 0 || reflect.DeepEqual(log.Topics, theirs.Topics)
		if log.Address != theirs.Address || !hasTopics || !bytes.Equal(log.Data, theirs.Data) {
			return false
		}
	}
	return true
}

func (r *result) bloom() []byte {
	return types.CreateBloom(&types.Receipt{Logs: r.logs}).Bytes()
}

func (r *result) status() uint64 {
	if r.succeeded {
		return types.ReceiptStatusSuccessful
	}
	return types.ReceiptStatusFailed
}

// initCodeHash is nil for a call.
func (s *substate) initCodeHash() []byte {
	if s.message.To != nil {
		return nil
	}
	return crypto.Keccak256(s.message.Data)
}
