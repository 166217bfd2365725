//! One thread's traces: finding them, making them, and bounding their memory.

use super::{
    constants::Constants,
    op::{Exit, Moves, Op, Operand, SCRATCH, SLOTS, Sequel, guard, kind},
    translator::{Dialect, Pause, Source, Translator},
};
use alloy_primitives::{Bytes, map::HashMap};
use revm::{
    bytecode::opcode::{EQ, LT},
    interpreter::instructions::GasTable,
    primitives::hardfork::SpecId,
    state::Bytecode,
};

/// Past this, all traces are dropped, and those that are still wanted are made again.
const MAX_BYTES: usize = 96 << 20;
/// A schedule is a dialect, and a server may be sent any number of those.
const MAX_DIALECTS: usize = 64;

#[derive(Debug)]
pub(crate) struct Traces {
    pub(super) ops: Vec<Op>,
    pub(super) exits: Vec<Exit>,
    pub(super) more_moves: Vec<Moves>,
    pub(super) constants: Constants,
    /// The op at which each trace starts.
    starts: HashMap<Entry, u32>,
    /// Code is known by its address in memory, so no other may come to have that.
    kept_code: HashMap<usize, Bytes>,
    kept_code_bytes: usize,
    dialects: Vec<Dialect>,
    dialect: usize,
    /// The trace that the run is in for the first time. It is the last one.
    open: Option<Open>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Entry {
    code: usize,
    pc: u32,
    code_length: u16,
    dialect: u16,
}

#[derive(Debug)]
struct Open {
    start: usize,
    translator: Translator,
}

impl Traces {
    /// The longest code that has traces. An op names its instruction in 16 bits.
    pub(super) const MAX_CODE_BYTES: usize = 1 << 16;

    pub(super) fn new() -> Self {
        // Memory that is not yet touched costs nothing, and a list that grew would be copied.
        Self {
            ops: Vec::with_capacity(MAX_BYTES / 2 / size_of::<Op>()),
            exits: Vec::with_capacity(MAX_BYTES / 4 / size_of::<Exit>()),
            more_moves: Vec::with_capacity(MAX_BYTES / 8 / size_of::<Moves>()),
            constants: Constants::new(),
            starts: HashMap::default(),
            kept_code: HashMap::default(),
            kept_code_bytes: 0,
            dialects: Vec::new(),
            dialect: 0,
            open: None,
        }
    }

    /// Chooses the rules of the coming runs.
    pub(crate) fn select(&mut self, prices: &GasTable, spec: SpecId) {
        let wanted = Dialect {
            prices: *prices,
            has_shifts: spec >= SpecId::PETERSBURG,
            has_push0: spec >= SpecId::SHANGHAI,
        };
        if !self.dialects.contains(&wanted) {
            if self.dialects.len() == MAX_DIALECTS {
                *self = Self::new();
            }
            self.dialects.push(wanted.clone());
        }
        self.dialect = self.dialects.iter().take_while(|dialect| **dialect != wanted).count();
    }

    /// Whether no more traces should be made before [`Self::clear`].
    pub(super) fn is_full(&self) -> bool {
        let bytes = size_of_val(&self.ops[..])
            + size_of_val(&self.exits[..])
            + size_of_val(&self.more_moves[..])
            + size_of_val(&self.constants.values[..])
            + 2 * size_of::<(Entry, u32)>() * self.starts.len()
            + self.kept_code_bytes;
        bytes > MAX_BYTES
    }

    pub(super) fn clear(&mut self) {
        let dialects = std::mem::take(&mut self.dialects);
        *self = Self { dialects, dialect: self.dialect, ..Self::new() };
    }

    /// The start of the trace from `pc`. A new one goes only as far as its first branch.
    #[inline(never)]
    pub(super) fn start_at(&mut self, code: &Bytecode, pc: usize, depth: usize) -> usize {
        let address = code.bytecode_ptr().addr();
        let entry = Entry {
            code: address,
            pc: pc as u32,
            code_length: code.len() as u16,
            dialect: self.dialect as u16,
        };
        let next = self.ops.len();
        let start = *self.starts.entry(entry).or_insert(next as u32) as usize;
        if start == next {
            self.kept_code.entry(address).or_insert_with(|| {
                self.kept_code_bytes += code.len();
                code.bytes()
            });
            self.add(kind::START, pc as u32);
            self.extend(Open { start, translator: Translator::new(pc, depth) }, code);
        }
        start
    }

    /// Takes the open trace past its branch, and returns the op at which the run goes on.
    #[cold]
    pub(super) fn pass_branch(&mut self, jumps: bool, code: &Bytecode) -> usize {
        let mut open = self.open.take().expect("only an open trace has an open end");
        let open_end = self.ops.pop().expect("that end is an op");
        self.add_guard(open_end.first(), jumps, &open);
        open.translator.branch(jumps, source(code, &self.dialects[self.dialect]), &self.constants);
        let next = self.ops.len();
        self.extend(open, code);
        next
    }

    /// Ends the open trace, if there is one, as the run will not reach its branch.
    pub(super) fn abandon(&mut self) {
        if let Some(open) = self.open.take() {
            self.ops.pop();
            self.close(open, Sequel::Revm);
        }
    }

    /// Makes the exit for a guard that fails for the first time, and returns its op.
    ///
    /// Most guards never fail, so none keeps the stack that it would leave. Translating the trace
    /// again as far as the guard gives that.
    #[cold]
    pub(super) fn add_way_out(&mut self, position: usize, code: &Bytecode) -> usize {
        let failed = self.ops[position];
        let start = failed.detail as usize;
        let source = source(code, &self.dialects[self.dialect]);
        let mut translator = Translator::new(self.ops[start].detail as usize, SLOTS);
        let mut unwanted = Vec::new();
        for (at, op) in (start..).zip(&self.ops[start..=position]) {
            if op.is_guard() {
                translator.advance(source, &mut self.constants, &mut unwanted);
                let jumped = op.result() & guard::JUMPED != 0;
                translator.branch(jumped != (at == position), source, &self.constants);
            }
        }
        let way_out = self.ops.len();
        self.add_exit(&mut translator, Sequel::Trace);
        let flags = failed.result() | guard::HAS_WAY_OUT;
        self.ops[position] =
            Op::new(failed.kind(), flags, failed.first(), failed.second(), way_out as u32);
        way_out
    }

    fn extend(&mut self, mut open: Open, code: &Bytecode) {
        let source = source(code, &self.dialects[self.dialect]);
        match open.translator.advance(source, &mut self.constants, &mut self.ops) {
            Pause::Branch(condition) => {
                self.ops.push(Op::new(kind::OPEN_END, SCRATCH, condition, condition, 0));
                self.open = Some(open);
            }
            Pause::End(sequel) => self.close(open, sequel),
        }
    }

    fn close(&mut self, Open { start, mut translator }: Open, sequel: Sequel) {
        self.add_exit(&mut translator, sequel);
        let first = self.ops[start];
        self.ops[start] = Op::new(
            kind::START,
            translator.needed_depth(),
            first.first(),
            first.second(),
            first.detail,
        );
    }

    /// A guard takes in the comparisons whose results only its branch uses.
    fn add_guard(&mut self, condition: Operand, jumps: bool, open: &Open) {
        let mut test = Op::new(EQ, SCRATCH, condition, Operand::ZERO, 0);
        let mut held = !jumps;
        while (test.kind(), test.second()) == (EQ, Operand::ZERO)
            && let Some(comparison) = self.ops.pop_if(|last| {
                matches!(last.kind(), EQ | LT)
                    && Operand::slot(last.result()) == test.first()
                    && !open.translator.holds_below_branch(test.first())
            })
        {
            test = comparison;
            held = !held;
        }
        let kind = if test.kind() == EQ { kind::GUARD_EQUAL } else { kind::GUARD_LESS };
        let flags = u8::from(held) * guard::HELD + u8::from(jumps) * guard::JUMPED;
        self.ops.push(Op::new(kind, flags, test.first(), test.second(), open.start as u32));
    }

    fn add_exit(&mut self, translator: &mut Translator, sequel: Sequel) {
        self.add(kind::EXIT, self.exits.len() as u32);
        self.exits.push(translator.exit(sequel, &mut self.more_moves));
    }

    /// Adds an op that has no operands.
    fn add(&mut self, kind: u8, detail: u32) {
        self.ops.push(Op::new(kind, 0, Operand::ZERO, Operand::ZERO, detail));
    }
}

fn source<'a>(code: &'a Bytecode, dialect: &'a Dialect) -> Source<'a> {
    let jumps = code.legacy_jump_table().expect("a delegation has no traces");
    Source { code: code.bytes_slice(), jumps, dialect }
}
