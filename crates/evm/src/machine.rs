//! revm, with its generics fixed and the one consensus rule that it lacks.

use crate::{State, StateDatabase};
use revm::{
    Context, Journal,
    context::{BlockEnv, CfgEnv, Evm, FrameStack, TxEnv},
    handler::{
        EthFrame, EthPrecompiles, EvmTr, FrameInitOrResult, FrameResult, ItemOrResult,
        evm::{ContextDbError, FrameInitResult},
        instructions::InstructionProvider,
    },
    interpreter::{
        InstructionResult, InterpreterAction,
        instructions::{GasTable, InstructionTable, instruction_table},
        interpreter::EthInterpreter,
        interpreter_action::FrameInit,
    },
};

/// One dynamic state type keeps revm's interpreter from being compiled once for each caller.
pub(crate) type Database<'a> = StateDatabase<&'a mut dyn State>;

pub(crate) type EvmContext<'a> =
    Context<&'a BlockEnv, TxEnv, &'a CfgEnv, Database<'a>, Journal<Database<'a>>>;

type Fault<'a> = ContextDbError<EvmContext<'a>>;

/// revm's instructions, borrowed: its own provider copies both tables whenever it is made.
pub(crate) struct Instructions<'a> {
    table: &'a InstructionTable<EthInterpreter, EvmContext<'a>>,
    gas: &'a GasTable,
}

impl<'a> Instructions<'a> {
    pub(crate) const fn new(gas: &'a GasTable) -> Self {
        Self { table: const { &instruction_table() }, gas }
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
pub(crate) struct Machine<'a>(
    pub(crate) Evm<EvmContext<'a>, (), Instructions<'a>, EthPrecompiles, EthFrame>,
);

impl<'a> Machine<'a> {
    /// Ends a new creation frame whose address already has storage (EIP-7610).
    fn refuse_collision(&mut self) -> Result<Option<FrameResult>, Fault<'a>> {
        let Evm { ctx, frame_stack, .. } = &mut self.0;
        let frame = frame_stack.get();
        let Some(address) = frame.data.created_address() else { return Ok(None) };
        if !ctx.journaled_state.database.state.has_storage(address)? {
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
}

impl<'a> EvmTr for Machine<'a> {
    type Context = EvmContext<'a>;
    type Instructions = Instructions<'a>;
    type Precompiles = EthPrecompiles;
    type Frame = EthFrame;

    #[inline]
    fn all(&self) -> (&EvmContext<'a>, &Instructions<'a>, &EthPrecompiles, &FrameStack<EthFrame>) {
        self.0.all()
    }

    #[inline]
    fn all_mut(
        &mut self,
    ) -> (&mut EvmContext<'a>, &mut Instructions<'a>, &mut EthPrecompiles, &mut FrameStack<EthFrame>)
    {
        self.0.all_mut()
    }

    #[inline]
    fn frame_init(&mut self, init: FrameInit) -> Result<FrameInitResult<'_, EthFrame>, Fault<'a>> {
        if let ItemOrResult::Result(result) = self.0.frame_init(init)? {
            return Ok(ItemOrResult::Result(result));
        }
        Ok(match self.refuse_collision()? {
            Some(result) => ItemOrResult::Result(result),
            None => ItemOrResult::Item(self.0.frame_stack.get()),
        })
    }

    #[inline]
    fn frame_run(&mut self) -> Result<FrameInitOrResult<EthFrame>, Fault<'a>> {
        self.0.frame_run()
    }

    #[inline]
    fn frame_return_result(
        &mut self,
        result: FrameResult,
    ) -> Result<Option<FrameResult>, Fault<'a>> {
        self.0.frame_return_result(result)
    }
}
