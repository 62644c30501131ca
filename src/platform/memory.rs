//! Keeps the allocator from holding memory that is not in use.

/// glibc gives threads up to eight heaps for each core, and each keeps its own free memory. Our other threads mostly wait for git.
/// Call this before any thread has started.
pub fn use_few_heaps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt takes no pointer.
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 2)
    };
}

/// glibc keeps freed pages that lie below one in use. A closed shell's history, or a batch of agents, leaves many megabytes of those.
pub fn release_freed() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: malloc_trim takes no pointer, and locks the heap itself.
    tokio::task::spawn_blocking(|| unsafe { nix::libc::malloc_trim(0) });
}
