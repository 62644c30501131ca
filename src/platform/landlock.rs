//! Has Linux's Landlock keep a process from connecting to Unix sockets that other processes have made.

use std::io;

/// The first version of Landlock that covers abstract sockets, which came with Linux 6.12.
#[cfg(target_os = "linux")]
const WITH_ABSTRACT_SOCKETS: i64 = 6;
/// The first version that covers socket files.
const WITH_SOCKET_FILES: i64 = 9;

/// Whether [`deny_other_sockets`] covers socket files on this kernel.
pub fn covers_socket_files() -> bool {
    version() >= WITH_SOCKET_FILES
}

/// Negative if the kernel has no Landlock.
#[cfg(target_os = "linux")]
fn version() -> i64 {
    const ASK_FOR_VERSION: usize = 1;
    let call = nix::libc::SYS_landlock_create_ruleset;
    // SAFETY: with this flag, the kernel reads no memory.
    unsafe { nix::libc::syscall(call, 0usize, 0usize, ASK_FOR_VERSION) }
}

/// Holds for this thread and all that it starts, as far as the kernel supports it. They can still connect to each other.
/// The process must not be able to gain privileges, which bubblewrap has seen to.
#[cfg(target_os = "linux")]
pub fn deny_other_sockets() -> io::Result<()> {
    use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

    use nix::errno::Errno;
    use nix::libc::{
        SYS_landlock_add_rule, SYS_landlock_create_ruleset, SYS_landlock_restrict_self, syscall,
    };

    #[repr(C)]
    struct Ruleset {
        files: u64,
        network: u64,
        scopes: u64,
    }
    #[repr(C, packed)]
    struct Rule {
        access: u64,
        folder: i32,
    }
    const MOVE_BETWEEN_FOLDERS: u64 = 1 << 13;
    const CONNECT_TO_SOCKET_FILE: u64 = 1 << 16;
    const ABSTRACT_SOCKETS: u64 = 1;
    const RULE_FOR_A_FOLDER: usize = 1;

    if version() < WITH_ABSTRACT_SOCKETS {
        return Ok(());
    }
    let mut ruleset = Ruleset {
        files: 0,
        network: 0,
        scopes: ABSTRACT_SOCKETS,
    };
    if covers_socket_files() {
        ruleset.files = CONNECT_TO_SOCKET_FILE | MOVE_BETWEEN_FOLDERS;
    }
    // Any rule on files also forbids moves between folders, unless another rule allows them.
    let root = std::fs::File::open("/")?;
    let rule = Rule {
        access: MOVE_BETWEEN_FOLDERS,
        folder: root.as_raw_fd(),
    };
    // SAFETY: both structures have the kernel's layout and outlive the calls. The new descriptor has no other owner.
    unsafe {
        let size = size_of::<Ruleset>();
        let created = syscall(SYS_landlock_create_ruleset, &ruleset, size, 0usize);
        let owned = OwnedFd::from_raw_fd(Errno::result(created)? as i32);
        let id = owned.as_raw_fd() as usize;
        if ruleset.files != 0 {
            let added = syscall(SYS_landlock_add_rule, id, RULE_FOR_A_FOLDER, &rule, 0usize);
            Errno::result(added)?;
        }
        Errno::result(syscall(SYS_landlock_restrict_self, id, 0usize))?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn version() -> i64 {
    -1
}

#[cfg(not(target_os = "linux"))]
pub fn deny_other_sockets() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
