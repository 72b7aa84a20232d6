//! The worker process, as its parent sees it.
//!
//! It is a fork with no `exec`, so it works the same in the command line, under `cargo test` and
//! under a fuzzer. The parent may have other threads, so the child takes no lock and allocates
//! nothing. It serves one script after another until its socket closes.

#![expect(unsafe_code, reason = "this module runs machine code")]

mod player;
mod switch;

use crate::Skip;
use crate::link::Linked;
use crate::protocol::{Area, Host, MAX_READS, Order, Report, Step};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use strum::IntoEnumIterator;

/// Whether this host can run the code.
pub const IS_SUPPORTED: bool = true;

const MAPPED_BYTES: usize = (Area::Report.offset() + Area::BYTES) as usize;

/// What is in [`Area::Report`].
#[repr(C)]
struct Mailbox {
    order: Order,
    report: Report,
    reads: [u64; MAX_READS],
}

/// Memory that a child shares. Only one of the two processes uses it at a time.
struct Shared(Host);

impl Shared {
    fn new() -> Option<Self> {
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let base = unsafe { libc::mmap(std::ptr::null_mut(), MAPPED_BYTES, access, flags, -1, 0) };
        let (hook, thread_pointer) = (switch::hook_address(), switch::thread_pointer());
        (base != libc::MAP_FAILED).then(|| Self(Host { base: base as u64, hook, thread_pointer }))
    }

    fn start<T>(&self, area: Area) -> *mut T {
        self.0.start_of(area) as *mut T
    }

    fn fill<T: Copy>(&mut self, area: Area, values: &[T]) -> Result<(), Skip> {
        if size_of_val(values) as u64 > Area::BYTES {
            return Err(Skip::TooLarge);
        }
        // SAFETY: the area is mapped, aligned to a page, and large enough.
        unsafe { self.start::<T>(area).copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Ok(())
    }

    /// Limits what the code can touch. Only the child calls this.
    fn protect(&self) -> bool {
        Area::iter().all(|area| {
            let access = match area {
                Area::Code => libc::PROT_READ | libc::PROT_EXEC,
                Area::Sites | Area::Script | Area::Initial => libc::PROT_READ,
                _ => libc::PROT_READ | libc::PROT_WRITE,
            };
            let (start, size) = (self.start::<libc::c_void>(area), Area::BYTES as usize);
            let gap = if area == Area::Report { 0 } else { Area::GAP as usize };
            // SAFETY: both ranges are within the mapping, and nothing refers to them yet.
            unsafe {
                libc::mprotect(start, size, access) == 0
                    && libc::mprotect(start.byte_add(size), gap, libc::PROT_NONE) == 0
            }
        })
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and every borrow of it has ended.
        unsafe { libc::munmap(self.0.base as *mut libc::c_void, MAPPED_BYTES) };
    }
}

pub struct Worker {
    shared: Shared,
    socket: UnixStream,
    process: libc::pid_t,
    order: Order,
}

impl Worker {
    pub fn start() -> Result<Self, Skip> {
        let shared = Shared::new().ok_or(Skip::NoWorker)?;
        let (socket, theirs) = UnixStream::pair().map_err(|_| Skip::NoWorker)?;
        // honggfuzz traces children, and would take each trap that the code means to run for a crash.
        let flags = libc::c_long::from(libc::CLONE_UNTRACED | libc::SIGCHLD);
        // SAFETY: with no stack and no sharing, this is a fork. The child makes only system calls
        // and runs code that neither locks nor allocates.
        let process = unsafe { libc::syscall(libc::SYS_clone, flags, 0_usize) } as libc::pid_t;
        if process == 0 {
            drop(socket);
            serve(&shared, theirs);
        } else if process < 0 {
            return Err(Skip::NoWorker);
        }
        drop(theirs);
        // SAFETY: this only keeps the mapping out of later workers.
        unsafe { libc::madvise(shared.start(Area::Code), MAPPED_BYTES, libc::MADV_DONTFORK) };
        let mut worker =
            Self { shared, socket, process, order: Order { sites: 0, steps: 0, data_bytes: 0 } };
        worker.socket.read_exact(&mut [0]).map_err(|_| Skip::NoWorker)?;
        Ok(worker)
    }

    pub fn host(&self) -> Host {
        self.shared.0
    }

    pub fn load(&mut self, linked: &Linked) -> Result<(), Skip> {
        self.shared.fill(Area::Code, &linked.code)?;
        self.shared.fill(Area::Sites, &linked.sites)?;
        self.shared.fill(Area::Initial, &linked.data)?;
        (self.order.sites, self.order.data_bytes) = (linked.sites.len(), linked.data.len());
        Ok(())
    }

    /// Gives the report and the words that were read, unless the worker has died.
    pub fn play(&mut self, steps: &[Step]) -> Result<Option<(Report, &[u64])>, Skip> {
        self.shared.fill(Area::Script, steps)?;
        self.shared.fill(Area::Report, &[Order { steps: steps.len(), ..self.order }])?;
        if self.socket.write_all(&[0]).and_then(|()| self.socket.read_exact(&mut [0])).is_err() {
            return Ok(None);
        }
        // SAFETY: the worker wrote a whole report after the code last ran, and now waits.
        let mailbox = unsafe { &*self.shared.start::<Mailbox>(Area::Report) };
        Ok(Some((mailbox.report, &mailbox.reads[..mailbox.report.reads])))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // SAFETY: the process is our child and has not been waited for, so its number is its own.
        unsafe {
            libc::kill(self.process, libc::SIGKILL);
            libc::waitpid(self.process, std::ptr::null_mut(), 0);
        }
    }
}

/// The life of the child.
fn serve(shared: &Shared, mut socket: UnixStream) -> ! {
    let kept = socket.as_raw_fd() as libc::c_uint;
    // SAFETY: the child never uses the other descriptors. If it kept them, a pipe of the parent's
    // would never report its end.
    unsafe {
        libc::syscall(libc::SYS_close_range, 0, kept.saturating_sub(1), 0);
        libc::syscall(libc::SYS_close_range, kept + 1, libc::c_uint::MAX, 0);
    }
    if shared.protect() && switch::catch_signals(shared.0) {
        let mut player = player::Player::new(shared.0);
        while socket.write_all(&[0]).and_then(|()| socket.read_exact(&mut [0])).is_ok() {
            let mailbox = shared.start::<Mailbox>(Area::Report);
            // SAFETY: the parent has written the order and so many sites and steps, and now waits.
            unsafe {
                let order = (*mailbox).order;
                let sites = std::slice::from_raw_parts(shared.start(Area::Sites), order.sites);
                let steps = std::slice::from_raw_parts(shared.start(Area::Script), order.steps);
                let report = player.play(sites, steps, order.data_bytes);
                let reads = &player.reads[..report.reads];
                (&raw mut (*mailbox).reads).cast::<u64>().copy_from(reads.as_ptr(), reads.len());
                (&raw mut (*mailbox).report).write(report);
            }
        }
    }
    // SAFETY: the parent's exit handlers must not run here.
    unsafe { libc::_exit(0) }
}

/// The address of a function that the code calls for real.
pub fn library_function(name: &str) -> Option<u64> {
    macro_rules! lookup {
        ($($function:ident)*) => {{
            unsafe extern "C" {
                $(fn $function();)*
            }
            [$((stringify!($function), $function as unsafe extern "C" fn())),*]
        }};
    }
    let name = match name {
        "memmove" => return Some(libc::memmove as *const () as u64),
        "memset" => return Some(libc::memset as *const () as u64),
        "setjmp" | "sigsetjmp" | "__sigsetjmp" => "_setjmp",
        "longjmp" | "siglongjmp" | "__longjmp_chk" => "_longjmp",
        _ => name,
    };
    let functions = lookup! {
        fmodf fmod fmaf fma roundf round _setjmp _longjmp __udivti3 __divti3 __umodti3 __modti3
        __floatuntisf __floatuntidf __floattisf __floattidf __fixunssfti __fixunsdfti __fixsfti __fixdfti
    };
    functions
        .iter()
        .find(|(known, _)| *known == name)
        .map(|&(_, function)| function as usize as u64)
}
