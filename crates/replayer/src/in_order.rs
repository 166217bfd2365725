use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use std::{collections::VecDeque, sync::mpsc};

/// evm2 recurses for each call, up to 1,024 deep, which the usual 2 MiB may not hold.
const STACK_BYTES: usize = 16 << 20;

/// A pool of `threads` threads, named for profilers.
pub fn thread_pool(name: &'static str, threads: usize) -> Result<ThreadPool, ThreadPoolBuildError> {
    ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .num_threads(threads)
        .thread_name(move |n| format!("{name}-{n}"))
        .build()
}

/// Maps `items` on `pool`, and gives `consume` the results in their original order.
///
/// At most `ahead` items for each thread are started and not yet consumed, which bounds memory and
/// lets several callers share a pool fairly. A panic in `map` reaches the caller.
pub fn map_in_order<T: Send, U: Send, R>(
    pool: &ThreadPool,
    ahead: usize,
    items: impl Iterator<Item = T>,
    map: impl Fn(T) -> U + Sync,
    consume: impl FnOnce(&mut dyn Iterator<Item = U>) -> R,
) -> R {
    let mut items = items.fuse();
    let map = &map;
    pool.in_place_scope_fifo(|scope| {
        let mut started = VecDeque::new();
        consume(&mut std::iter::from_fn(|| {
            for item in items.by_ref().take(ahead * pool.current_num_threads() - started.len()) {
                let (sender, receiver) = mpsc::sync_channel(1);
                started.push_back(receiver);
                scope.spawn_fifo(move |_| {
                    let result =
                        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| map(item)));
                    // The consumer may have stopped early.
                    let _ = sender.send(result);
                });
            }
            let result = started.pop_front()?.recv().expect("every task sends a result");
            // Ending the iterator instead would pass for the end of the work.
            Some(result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        }))
    })
}
