use substate_evm::revm::bytecode::opcode as op;

/// Each instruction that could run, with its position and what it pushes.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = (usize, u8, &[u8])> {
    // Solidity ends the code with a CBOR map and its length, which can look like anything.
    let trailer =
        code.last_chunk().map_or(0, |length| usize::from(u16::from_be_bytes(*length)) + 2);
    let end = code
        .len()
        .checked_sub(trailer)
        .filter(|start| code.get(*start).is_some_and(|map| (0xa1..=0xa5).contains(map)));
    let code = &code[..end.unwrap_or(code.len())];
    let mut pc = 0;
    let mut is_reachable = true;
    std::iter::from_fn(move || {
        loop {
            let start = pc;
            let opcode = *code.get(pc)?;
            pc += 1 + usize::from(if (op::PUSH1..=op::PUSH32).contains(&opcode) {
                opcode - op::PUSH0
            } else {
                0
            });
            let runs = is_reachable || opcode == op::JUMPDEST;
            is_reachable =
                runs && !matches!(opcode, op::STOP | op::JUMP | op::RETURN | op::REVERT..);
            if runs {
                return Some((start, opcode, &code[start + 1..pc.min(code.len())]));
            }
        }
    })
}
