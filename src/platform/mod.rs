//! All code that is specific to the operating system, and all that is unsafe.

pub mod descriptors;
pub mod dirs;
pub mod environment;
pub mod groups;
pub mod landlock;
pub mod log;
pub mod memory;
pub mod occupants;
pub mod panics;
pub mod process;
pub mod run;
pub mod sweeper;
pub mod tail;
pub mod tty;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic is contained where it happens, so it must not make a lock useless.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Milliseconds since 1970 by the system's clock, which other programs read too. It can jump.
pub fn now() -> u64 {
    let elapsed = std::time::UNIX_EPOCH.elapsed();
    elapsed.unwrap_or_default().as_millis() as u64
}

/// Runs two blocking jobs at the same time.
pub fn both<A: Send, B>(one: impl FnOnce() -> A + Send, other: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (one, other) = (scope.spawn(one), other());
        let one = one.join();
        (
            one.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            other,
        )
    })
}

/// Runs a blocking job for each item, a few at a time. The results are in the order of the items.
pub fn map_in_parallel<T: Sync, R: Send>(items: &[T], job: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const THREADS: usize = 4;
    std::thread::scope(|scope| {
        let parts = items.chunks(items.len().div_ceil(THREADS).max(1));
        let threads =
            Vec::from_iter(parts.map(|part| scope.spawn(|| Vec::from_iter(part.iter().map(&job)))));
        let results = threads.into_iter().flat_map(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        results.collect()
    })
}
