package main

import (
	"cmp"
	"iter"
	"maps"
	"math/big"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/holiman/uint256"
	"google.golang.org/protobuf/encoding/protowire"
)

// proto is a message on the wire. Reading it directly is quicker than generated code would be.
type proto []byte

func (p proto) bytes(field protowire.Number, value []byte) proto {
	return protowire.AppendBytes(protowire.AppendTag(p, field, protowire.BytesType), value)
}

func (p proto) number(field protowire.Number, value uint64) proto {
	return protowire.AppendVarint(protowire.AppendTag(p, field, protowire.VarintType), value)
}

// wrapped adds a BytesValue, which leaves out an empty value.
func (p proto) wrapped(field protowire.Number, value []byte) proto {
	if len(value) == 0 {
		return p.bytes(field, nil)
	}
	return p.bytes(field, proto{}.bytes(1, value))
}

type value struct {
	proto
	number uint64
}

// fields panics on a message that is cut short.
func (p proto) fields() iter.Seq2[protowire.Number, value] {
	return func(yield func(protowire.Number, value) bool) {
		for len(p) > 0 {
			field, kind, length := protowire.ConsumeTag(p)
			var v value
			if p = p[length:]; kind == protowire.VarintType {
				v.number, length = protowire.ConsumeVarint(p)
			} else {
				v.proto, length = protowire.ConsumeBytes(p)
			}
			if p = p[length:]; !yield(field, v) {
				return
			}
		}
	}
}

// field is the last value of one field; empty if there is none.
func (p proto) field(wanted protowire.Number) (found value) {
	for field, v := range p.fields() {
		if field == wanted {
			found = v
		}
	}
	return found
}

func (p proto) hashes(wanted protowire.Number) (all []common.Hash) {
	for field, v := range p.fields() {
		if field == wanted {
			all = append(all, common.Hash(v.proto))
		}
	}
	return all
}

func (p proto) withHashes(field protowire.Number, all []common.Hash) proto {
	for _, hash := range all {
		p = p.bytes(field, hash[:])
	}
	return p
}

func (p proto) int() *uint256.Int { return new(uint256.Int).SetBytes(p) }

// canonical is the same for equal substates. Go's protobuf writes the member of a oneof last, which
// moves a field only in the transaction's message.
func (p proto) canonical() (whole proto) {
	for field, v := range p.fields() {
		if field == 4 {
			v.proto = v.sorted()
		}
		whole = whole.bytes(field, v.proto)
	}
	return whole
}

// sorted has the fields in the order of their numbers.
func (p proto) sorted() proto {
	var fields []proto
	for len(p) > 0 {
		_, _, length := protowire.ConsumeField(p)
		fields, p = append(fields, p[:length]), p[length:]
	}
	number := func(field proto) protowire.Number {
		found, _, _ := protowire.ConsumeTag(field)
		return found
	}
	slices.SortStableFunc(fields, func(a, b proto) int { return cmp.Compare(number(a), number(b)) })
	return slices.Concat(fields...)
}

func encodeProtobuf(s *substate) []byte {
	e := &s.env
	env := proto{}.bytes(1, e.coinbase[:]).bytes(2, e.difficulty.Bytes()).number(3, e.gasLimit).number(4, e.number).number(5, e.timestamp)
	for _, number := range slices.Sorted(maps.Keys(e.blockHashes)) {
		hash := e.blockHashes[number]
		env = env.bytes(6, proto{}.number(1, number).bytes(2, hash[:]))
	}
	if e.baseFee != nil {
		env = env.wrapped(7, e.baseFee.Bytes())
	}
	if e.random != nil {
		env = env.wrapped(8, e.random[:])
	}
	if e.blobBaseFee != nil {
		env = env.wrapped(9, e.blobBaseFee.Bytes())
	}
	outcome := proto{}.number(1, s.result.status()).bytes(2, s.result.bloom())
	for _, log := range s.result.logs {
		outcome = outcome.bytes(3, proto{}.bytes(1, log.Address[:]).withHashes(2, log.Topics).bytes(3, log.Data))
	}
	whole := proto{}.bytes(1, encodeAlloc(s.input)).bytes(2, encodeAlloc(s.output)).bytes(3, env)
	return whole.bytes(4, encodeMessage(s)).bytes(5, outcome.number(4, s.result.gasUsed))
}

func encodeAlloc(accounts alloc) (all proto) {
	for _, address := range accounts.addresses() {
		a := accounts[address]
		one := proto{}.number(1, a.nonce).bytes(2, a.balance.Bytes())
		for _, slot := range a.slots() {
			one = one.bytes(3, proto{}.bytes(1, slot[0][:]).bytes(2, slot[1][:]))
		}
		all = all.bytes(1, proto{}.bytes(1, address[:]).bytes(2, one.bytes(5, a.codeHash[:])))
	}
	return all
}

func encodeMessage(s *substate) proto {
	m := &s.message
	p := proto{}.number(1, m.Nonce).bytes(2, m.GasPrice.Bytes()).number(3, m.GasLimit).bytes(4, m.From[:])
	if m.To != nil {
		p = p.wrapped(5, m.To[:]).bytes(6, m.Value.Bytes()).bytes(7, m.Data)
	} else {
		p = p.bytes(6, m.Value.Bytes()).bytes(8, s.initCodeHash())
	}
	p = p.number(9, uint64(s.txType))
	for _, entry := range m.AccessList {
		p = p.bytes(10, proto{}.bytes(1, entry.Address[:]).withHashes(2, entry.StorageKeys))
	}
	if s.txType >= types.DynamicFeeTxType {
		p = p.wrapped(11, m.GasFeeCap.Bytes()).wrapped(12, m.GasTipCap.Bytes())
	}
	if s.txType == types.BlobTxType {
		p = p.wrapped(13, m.BlobGasFeeCap.Bytes()).withHashes(14, m.BlobHashes)
	}
	for _, a := range m.SetCodeAuthorizations {
		entry := proto{}.bytes(1, a.ChainID.Bytes()).bytes(2, a.Address[:]).number(3, a.Nonce)
		p = p.bytes(15, entry.bytes(4, []byte{a.V}).bytes(5, a.R.Bytes()).bytes(6, a.S.Bytes()))
	}
	return p
}

func decodeProtobuf(whole proto, code func(common.Hash) []byte) *substate {
	s := &substate{input: decodeAlloc(whole.field(1).proto, code), output: decodeAlloc(whole.field(2).proto, nil)}
	s.env = decodeEnvironment(whole.field(3).proto)
	decodeMessage(whole.field(4).proto, s, code)
	for field, v := range whole.field(5).fields() {
		switch field {
		case 1:
			s.result.succeeded = v.number == types.ReceiptStatusSuccessful
		case 3:
			log := &types.Log{Address: common.Address(v.field(1).proto), Topics: v.hashes(2), Data: v.field(3).proto}
			s.result.logs = append(s.result.logs, log)
		case 4:
			s.result.gasUsed = v.number
		}
	}
	return s
}

func decodeAlloc(all proto, code func(common.Hash) []byte) alloc {
	accounts := alloc{}
	for _, entry := range all.fields() {
		a := &account{storage: map[common.Hash]common.Hash{}}
		for field, v := range entry.field(2).fields() {
			switch field {
			case 1:
				a.nonce = v.number
			case 2:
				a.balance = v.int()
			case 3:
				a.storage[common.Hash(v.field(1).proto)] = common.Hash(v.field(2).proto)
			case 5:
				if a.codeHash = common.Hash(v.proto); code != nil {
					a.code = code(a.codeHash)
				}
			}
		}
		accounts[common.Address(entry.field(1).proto)] = a
	}
	return accounts
}

func decodeEnvironment(p proto) environment {
	e := environment{blockHashes: map[uint64]common.Hash{}}
	for field, v := range p.fields() {
		switch field {
		case 1:
			e.coinbase = common.Address(v.proto)
		case 2:
			e.difficulty = new(big.Int).SetBytes(v.proto)
		case 3:
			e.gasLimit = v.number
		case 4:
			e.number = v.number
		case 5:
			e.timestamp = v.number
		case 6:
			e.blockHashes[v.field(1).number] = common.Hash(v.field(2).proto)
		case 7:
			e.baseFee = new(big.Int).SetBytes(v.field(1).proto)
		case 8:
			random := common.Hash(v.field(1).proto)
			e.random = &random
		case 9:
			e.blobBaseFee = new(big.Int).SetBytes(v.field(1).proto)
		}
	}
	return e
}

func decodeMessage(p proto, s *substate, code func(common.Hash) []byte) {
	m := &s.message
	for field, v := range p.fields() {
		switch field {
		case 1:
			m.Nonce = v.number
		case 2:
			m.GasPrice, m.GasFeeCap, m.GasTipCap = v.int(), v.int(), v.int()
		case 3:
			m.GasLimit = v.number
		case 4:
			m.From = common.Address(v.proto)
		case 5:
			to := common.Address(v.field(1).proto)
			m.To = &to
		case 6:
			m.Value = v.int()
		case 7:
			m.Data = v.proto
		case 8:
			m.Data = code(common.Hash(v.proto))
		case 9:
			s.txType = uint8(v.number)
		case 10:
			m.AccessList = append(m.AccessList, types.AccessTuple{Address: common.Address(v.field(1).proto), StorageKeys: v.hashes(2)})
		case 11:
			m.GasFeeCap = v.field(1).int()
		case 12:
			m.GasTipCap = v.field(1).int()
		case 13:
			m.BlobGasFeeCap = v.field(1).int()
		case 14:
			m.BlobHashes = append(m.BlobHashes, common.Hash(v.proto))
		case 15:
			m.SetCodeAuthorizations = append(m.SetCodeAuthorizations, types.SetCodeAuthorization{
				ChainID: *v.field(1).int(), Address: common.Address(v.field(2).proto), Nonce: v.field(3).number,
				V: v.field(4).proto[0], R: *v.field(5).int(), S: *v.field(6).int(),
			})
		}
	}
}
