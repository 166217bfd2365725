use super::stored_state::{Snapshot, StoredState, put_ancestor, put_snapshot};
use crate::{
    BlockFault, GenesisFile, RecordError, SealedHeader,
    block::{Lineage, Prepared, execute},
    chain::initial_state,
    recorder::Checked,
    world::{MerkleWorld, World},
};
use alloy_primitives::Bytes;
use alloy_trie::EMPTY_ROOT_HASH;
use std::time::{Duration, Instant};
use substate_archive::{Archive, Writer};

/// Past this many trie nodes in memory, about 300 MB, they are saved and dropped.
const MAX_NODES_IN_MEMORY: usize = 1_500_000;
/// Bounds the size of a snapshot's write.
const MAX_UNSAVED_NODES: usize = 400_000;
/// Bounds the work of recovering from a crash.
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(60);

/// Extends a chain block by block.
///
/// Writing trie nodes with every block would cost more than all the rest, and the records already
/// hold every change. So the tries are saved only now and then, and whenever the world in memory
/// is lost or spoilt, it is rebuilt from the last snapshot and the records since.
#[derive(Debug)]
pub(crate) struct Importer {
    lineage: Lineage,
    /// The state at the head. Absent until needed, and after a block that failed.
    world: Option<MerkleWorld<StoredState>>,
    last_snapshot: Instant,
}

impl Importer {
    pub(crate) fn open(writer: &mut Writer, genesis: &GenesisFile) -> Result<Self, RecordError> {
        let (lineage, world) = match StoredState(writer.archive().clone()).lineage()? {
            Some(lineage) => (lineage, None),
            None => {
                let lineage = Lineage::starting_at(genesis.header.clone());
                let world = store_genesis(writer, genesis, &lineage)?;
                (lineage, Some(world))
            }
        };
        Ok(Self { lineage, world, last_snapshot: Instant::now() })
    }

    pub(crate) fn head(&self) -> &SealedHeader {
        &self.lineage.head().header
    }

    /// Verifies, records and commits a child of the head. If that fails, nothing has changed.
    pub(crate) fn import(
        &mut self,
        writer: &mut Writer,
        block: &Prepared,
    ) -> Result<Checked, RecordError> {
        let rules = &writer.chain().rules;
        let in_block = BlockFault::in_block(block.header.number);
        self.lineage.check(rules, block).map_err(&in_block)?;
        let mut world = self.take_world(writer.archive())?;
        let executed =
            execute(rules, block, &mut world).and_then(|executed| executed.check(&block.header));
        let checked = Checked::new(block, executed.map_err(in_block)?)?;

        let ancestor =
            self.lineage.child(&block.header, block.ommers.as_deref().unwrap_or_default());
        let mut write = writer.begin()?;
        checked.put(&mut write)?;
        put_ancestor(&mut write, &ancestor);
        write.commit()?;
        self.lineage.push(ancestor);

        let usage = self.world.insert(world).usage;
        if usage.in_memory > MAX_NODES_IN_MEMORY {
            self.save(writer)?;
            self.world = None;
        } else if usage.unsaved > MAX_UNSAVED_NODES
            || self.last_snapshot.elapsed() > SNAPSHOT_INTERVAL
        {
            self.save(writer)?;
        }
        Ok(checked)
    }

    /// Stores the tries at the head, so that the next import starts there.
    pub(crate) fn save(&mut self, writer: &mut Writer) -> Result<(), RecordError> {
        let snapshot = Snapshot { number: self.head().number, state_root: self.head().state_root };
        if StoredState(writer.archive().clone()).snapshot()?.number == snapshot.number {
            return Ok(());
        }
        let mut world = self.take_world(writer.archive())?;
        let mut write = writer.begin()?;
        put_snapshot(&mut write, &mut world, snapshot)?;
        write.commit()?;
        (self.world, self.last_snapshot) = (Some(world), Instant::now());
        Ok(())
    }

    fn take_world(&mut self, archive: &Archive) -> Result<MerkleWorld<StoredState>, RecordError> {
        self.world.take().map_or_else(|| self.recover(archive), Ok)
    }

    fn recover(&self, archive: &Archive) -> Result<MerkleWorld<StoredState>, RecordError> {
        let stored = StoredState(archive.clone());
        let head = self.head();
        let snapshot = stored.snapshot()?;
        let mut world = MerkleWorld::new(stored, snapshot.state_root);
        for number in snapshot.number + 1..=head.number {
            for (_, writes) in archive.block(number)?.transitions() {
                world.apply(writes, Vec::new())?;
            }
        }
        BlockFault::compare("stateRoot", head.state_root, world.state_root()?)
            .map_err(BlockFault::in_block(head.number))?;
        Ok(world)
    }
}

fn store_genesis(
    writer: &mut Writer,
    genesis: &GenesisFile,
    lineage: &Lineage,
) -> Result<MerkleWorld<StoredState>, RecordError> {
    let header = &lineage.head().header;
    let (writes, code) = initial_state(&genesis.alloc);
    let mut world = MerkleWorld::new(StoredState(writer.archive().clone()), EMPTY_ROOT_HASH);
    world.apply(&writes, code.clone())?;
    BlockFault::compare("stateRoot", header.state_root, world.state_root()?)
        .map_err(BlockFault::in_block(0))?;

    let block = Checked::genesis(&genesis.chain, header)?;
    let mut write = writer.begin()?;
    block.put(&mut write)?;
    for (hash, code) in code {
        write.put_code(hash, || Some(Bytes::copy_from_slice(code.bytes())))?;
    }
    put_ancestor(&mut write, lineage.head());
    put_snapshot(&mut write, &mut world, Snapshot { number: 0, state_root: header.state_root })?;
    write.commit()?;
    Ok(world)
}
