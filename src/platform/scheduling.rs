//! Asks the scheduler to run a thread soon after it wakes.

/// Gives the thread short time slices, so that it need not wait for a busy agent's slice to end. It gets no larger share
/// of the processor, and what it starts does not inherit this. Linux before 6.12 ignores it. `0` is the calling thread.
#[cfg(target_os = "linux")]
pub fn prefer_low_latency(thread: u32) {
    use nix::libc::{self, sched_attr, syscall};

    const SLICE_NANOSECONDS: u64 = 500_000;
    // SAFETY: zero is a valid value of each field, and each call gets a pointer to a whole `sched_attr`.
    unsafe {
        let mut own: sched_attr = std::mem::zeroed();
        let size = size_of::<sched_attr>();
        let is_read = syscall(libc::SYS_sched_getattr, thread, &raw mut own, size, 0) == 0;
        // The reset would also take a raised priority from the thread's children.
        if is_read && own.sched_policy == libc::SCHED_OTHER as u32 && own.sched_nice >= 0 {
            own.sched_runtime = SLICE_NANOSECONDS;
            own.sched_flags = libc::SCHED_FLAG_RESET_ON_FORK as u64;
            syscall(libc::SYS_sched_setattr, thread, &raw const own, 0);
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn prefer_low_latency(_thread: u32) {}
