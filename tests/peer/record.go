package main

import (
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/tracing"
	"github.com/ethereum/go-ethereum/core/vm"
	"github.com/ethereum/go-ethereum/params"
	"github.com/holiman/uint256"
)

// recording lists state as record-replay does: every account that its geth looks up, every slot
// that it reads, and every operand of BLOCKHASH.
type recording struct {
	*watched
	rules        params.Rules
	slots        map[common.Address]map[common.Hash]bool
	blockNumbers map[uint64]bool
	// record-replay keeps the keys on the account's object, which an undone creation discards.
	created           []common.Address
	createdAtRevision map[int]int
	// Whether the account that was last priced had been accessed before.
	wasWarm bool
}

// record runs a substate, and returns the one that record-replay would make of that run.
func (e *executor) record(s *substate, config *params.ChainConfig) (*substate, error) {
	world, err := e.watch(s.input)
	if err != nil {
		return nil, err
	}
	r := &recording{
		watched: world, rules: s.env.rules(config), slots: map[common.Address]map[common.Hash]bool{},
		blockNumbers: map[uint64]bool{}, createdAtRevision: map[int]int{},
	}
	recorded := *s
	if recorded.result, err = e.apply(s, config, r, &tracing.Hooks{OnOpcodeV2: r.onOpcode}); err != nil {
		return nil, err
	}
	recorded.input, recorded.output = r.allocs(s.input)
	recorded.env.blockHashes = map[uint64]common.Hash{}
	for number := range r.blockNumbers {
		var hash common.Hash
		if number < s.env.number && s.env.number-number <= 256 {
			hash = s.env.blockHashes[number]
		}
		recorded.env.blockHashes[number] = hash
	}
	return &recorded, world.Error()
}

func (r *recording) allocs(given alloc) (input, output alloc) {
	input, output = alloc{}, alloc{}
	for address := range r.touched {
		old, now := map[common.Hash]common.Hash{}, map[common.Hash]common.Hash{}
		for key := range r.slots[address] {
			old[key], _ = given.Storage(address, key)
			now[key] = r.StateDB.GetState(address, key)
		}
		if a := given[address]; a != nil {
			input[address] = &account{a.nonce, a.balance, a.code, a.codeHash, old}
		}
		if r.Exist(address) {
			output[address] = &account{r.GetNonce(address), r.GetBalance(address), r.GetCode(address), r.GetCodeHash(address), now}
		}
	}
	return input, output
}

func (r *recording) noteSlot(address common.Address, key common.Hash) {
	if r.slots[address] == nil {
		r.slots[address] = map[common.Hash]bool{}
	}
	r.slots[address][key] = true
}

func (r *recording) GetState(address common.Address, key common.Hash) common.Hash {
	r.noteSlot(address, key)
	return r.StateDB.GetState(address, key)
}

func (r *recording) GetStateAndCommittedState(address common.Address, key common.Hash) (common.Hash, common.Hash) {
	r.noteSlot(address, key)
	return r.StateDB.GetStateAndCommittedState(address, key)
}

func (r *recording) CreateContract(address common.Address) {
	r.created = append(r.created, address)
	r.StateDB.CreateContract(address)
}

func (r *recording) Snapshot() int {
	revision := r.StateDB.Snapshot()
	r.createdAtRevision[revision] = len(r.created)
	return revision
}

func (r *recording) RevertToSnapshot(revision int) {
	kept := r.createdAtRevision[revision]
	for _, address := range r.created[kept:] {
		delete(r.slots, address)
	}
	r.created = r.created[:kept]
	r.StateDB.RevertToSnapshot(revision)
}

func (r *recording) AddressInAccessList(address common.Address) bool {
	r.wasWarm = r.StateDB.AddressInAccessList(address)
	return r.wasWarm
}

func (r *recording) onOpcode(_ uint64, op byte, gas tracing.Gas, _ tracing.OpCost, scope tracing.OpContext, _ []byte, _ int, err error) {
	if err == nil {
		if vm.OpCode(op) == vm.BLOCKHASH {
			r.blockNumbers[operands(scope)[0].Uint64()] = true
		}
	} else if !r.rules.IsPrague && strings.HasPrefix(err.Error(), "out of gas: ") {
		r.readAsOldGeth(vm.OpCode(op), gas.Execution, scope)
	}
}

// readAsOldGeth is for an instruction that this geth has given up on while working out its price.
// record-replay's geth, 1.13, reads the state first and gives up afterwards.
func (r *recording) readAsOldGeth(op vm.OpCode, gas uint64, scope tracing.OpContext) {
	stack := operands(scope)
	switch op {
	case vm.SSTORE:
		if !r.rules.IsIstanbul || gas > params.SstoreSentryGasEIP2200 {
			r.GetState(scope.Address(), stack[0].Bytes32())
		}
	case vm.SELFDESTRUCT:
		r.Exist(stack[0].Bytes20())
	case vm.CALL:
		paysForAccess := !r.rules.IsBerlin || r.wasWarm || gas >= params.ColdAccountAccessCostEIP2929
		if paysForAccess && (!r.rules.IsEIP158 || !stack[2].IsZero()) {
			r.Exist(stack[1].Bytes20())
		}
	}
}

// operands has the top of the stack first.
func operands(scope tracing.OpContext) []uint256.Int {
	stack := slices.Clone(scope.StackData())
	slices.Reverse(stack)
	return stack
}
