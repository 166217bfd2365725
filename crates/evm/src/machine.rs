//! revm, with its generics fixed and the one consensus rule that it lacks.

use crate::{
    Call, Exit, State, StateDatabase,
    fast::{self, Shortcuts},
    observer::Watch,
    precompiles::Provider,
};
use revm::{
    Context, Journal,
    context::{BlockEnv, CfgEnv, Evm, FrameStack, TxEnv},
    handler::{
        EthFrame, EvmTr, FrameInitOrResult, FrameResult, ItemOrResult,
        evm::{ContextDbError, FrameInitResult},
        instructions::InstructionProvider,
    },
    interpreter::{
        FrameInput, InstructionContext, InstructionResult, Interpreter, InterpreterAction,
        instructions::{GasTable, InstructionTable, instruction_table},
        interpreter::EthInterpreter,
        interpreter_action::FrameInit,
        interpreter_types::Jumps,
    },
    state::AccountStatus,
};

/// One dynamic state type keeps revm's interpreter from being compiled once for each caller.
pub(crate) type Database<'a> = StateDatabase<&'a mut dyn State>;

pub(crate) type EvmContext<'a> =
    Context<&'a BlockEnv, TxEnv, &'a CfgEnv, Database<'a>, Journal<Database<'a>>>;

type Fault<'a> = ContextDbError<EvmContext<'a>>;

/// revm's instructions, borrowed: its own provider copies both tables whenever it is made.
pub(crate) struct Instructions<'a> {
    pub(crate) table: &'a InstructionTable<EthInterpreter, EvmContext<'a>>,
    pub(crate) gas: &'a GasTable,
}

impl<'a> Instructions<'a> {
    /// Not inlined, or every crate that observes a run would compile the instructions again.
    #[inline(never)]
    pub(crate) fn new(gas: &'a GasTable) -> Self {
        Self { table: const { &instruction_table() }, gas }
    }

    /// [`Interpreter::step`], for a caller that knows the opcode.
    #[inline(always)]
    fn step(
        &self,
        opcode: u8,
        interpreter: &mut Interpreter,
        host: &mut EvmContext<'a>,
    ) -> Result<(), InstructionResult> {
        interpreter.bytecode.relative_jump(1);
        if !interpreter.gas.record_regular_cost(self.gas[usize::from(opcode)].into()) {
            return Err(InstructionResult::OutOfGas);
        }
        self.table[usize::from(opcode)].execute(InstructionContext { interpreter, host })
    }
}

impl<'a> InstructionProvider for Instructions<'a> {
    type Context = EvmContext<'a>;
    type InterpreterTypes = EthInterpreter;

    fn instruction_table(&self) -> &InstructionTable<EthInterpreter, EvmContext<'a>> {
        self.table
    }

    fn gas_table(&self) -> &GasTable {
        self.gas
    }
}

/// The EVM for one run.
pub(crate) struct Machine<'a> {
    pub(crate) evm: Evm<EvmContext<'a>, (), Instructions<'a>, Provider<'a>, EthFrame>,
    pub(crate) observer: Option<&'a mut dyn Watch>,
    /// Present under the fast engine.
    pub(crate) shortcuts: Option<&'a mut Shortcuts>,
    /// What the transaction's authorizations have earned back (EIP-7702).
    pub(crate) authorization_refund: u64,
    /// Whether EIP-7610 is waived.
    pub(crate) creates_over_storage: bool,
}

impl<'a> Machine<'a> {
    /// Ends a new creation frame whose address already has storage (EIP-7610).
    fn refuse_collision(&mut self) -> Result<Option<FrameResult>, Fault<'a>> {
        let Evm { ctx, frame_stack, .. } = &mut self.evm;
        let frame = frame_stack.get();
        let Some(address) = frame.data.created_address() else { return Ok(None) };
        if !ctx.journaled_state.database.state.has_storage(address)? {
            return Ok(None);
        }
        if self.creates_over_storage {
            // With this mark, revm would take all of the account's slots for zero.
            let accounts = &mut ctx.journaled_state.inner.state;
            accounts.entry(address).and_modify(|new| new.status.remove(AccountStatus::Created));
            return Ok(None);
        }
        let halt =
            InterpreterAction::new_halt(InstructionResult::CreateCollision, frame.interpreter.gas);
        let ended = frame.process_next_action::<_, Fault<'a>>(ctx, halt)?;
        frame_stack.pop();
        Ok(match ended {
            ItemOrResult::Result(result) => Some(result),
            ItemOrResult::Item(_) => unreachable!("a halt starts no frame"),
        })
    }

    #[inline]
    fn report_exit(&mut self, result: &FrameResult) {
        if let Some(observer) = &mut self.observer {
            observer.exit(&Exit::of(result, &self.evm.ctx));
        }
    }
}

impl<'a> EvmTr for Machine<'a> {
    type Context = EvmContext<'a>;
    type Instructions = Instructions<'a>;
    type Precompiles = Provider<'a>;
    type Frame = EthFrame;

    #[inline]
    fn all(&self) -> (&EvmContext<'a>, &Instructions<'a>, &Provider<'a>, &FrameStack<EthFrame>) {
        self.evm.all()
    }

    #[inline]
    fn all_mut(
        &mut self,
    ) -> (&mut EvmContext<'a>, &mut Instructions<'a>, &mut Provider<'a>, &mut FrameStack<EthFrame>)
    {
        self.evm.all_mut()
    }

    #[inline]
    fn frame_init(&mut self, init: FrameInit) -> Result<FrameInitResult<'_, EthFrame>, Fault<'a>> {
        if let Some(observer) = &mut self.observer {
            observer.enter(&Call::of(&init.frame_input, &self.evm.ctx));
            match &init.frame_input {
                FrameInput::Call(call) => observer.call_data(&call.input.as_bytes(&self.evm.ctx)),
                FrameInput::Create(create) => observer.init_code(create.init_code()),
                FrameInput::Empty => {}
            }
        }
        let result = match self.evm.frame_init(init)? {
            ItemOrResult::Result(result) => result,
            ItemOrResult::Item(_) => match self.refuse_collision()? {
                Some(result) => result,
                None => return Ok(ItemOrResult::Item(self.evm.frame_stack.get())),
            },
        };
        self.report_exit(&result);
        Ok(ItemOrResult::Result(result))
    }

    #[inline]
    fn frame_run(&mut self) -> Result<FrameInitOrResult<EthFrame>, Fault<'a>> {
        let Evm { ctx, frame_stack, instruction, .. } = &mut self.evm;
        let frame = frame_stack.get();
        let action = match (&mut self.observer, &mut self.shortcuts) {
            (Some(observer), Some(shortcuts)) if observer.skips_pure_instructions() => fast::run(
                &mut frame.interpreter,
                ctx,
                instruction.gas,
                shortcuts,
                |_, interpreter, ctx| observer.step(interpreter, ctx, instruction),
            ),
            (Some(observer), _) => observer.run(&mut frame.interpreter, ctx, instruction),
            (None, Some(shortcuts)) => fast::run(
                &mut frame.interpreter,
                ctx,
                instruction.gas,
                shortcuts,
                |opcode, interpreter, ctx| instruction.step(opcode, interpreter, ctx),
            ),
            (None, None) => return self.evm.frame_run(),
        };
        let next = frame.process_next_action::<_, Fault<'a>>(ctx, action)?;
        if let ItemOrResult::Result(result) = &next {
            frame.set_finished(true);
            self.report_exit(result);
        }
        Ok(next)
    }

    #[inline]
    fn frame_return_result(
        &mut self,
        result: FrameResult,
    ) -> Result<Option<FrameResult>, Fault<'a>> {
        self.evm.frame_return_result(result)
    }
}
