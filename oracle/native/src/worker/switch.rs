//! Passing the processor between the worker and the code under test.
//!
//! The worker has one thread, so the state that the assembly and the signal handler share is static.

use crate::protocol::{Area, Host, STUB_BYTES, Stop, TICK_MICROSECONDS};
use std::arch::{asm, naked_asm};
use std::mem::offset_of;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::SeqCst};

/// The registers of the code while it is stopped.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Registers {
    /// By their encodings.
    pub general: [u64; 16],
    pub vectors: [u128; 16],
    pub rip: u64,
}

impl Registers {
    pub const ZERO: Self = Self { general: [0; 16], vectors: [0; 16], rip: 0 };
}

static mut CODE: Registers = Registers::ZERO;
static mut WORKER_STACK: u64 = 0;
static mut SIGNAL_STACK: [u8; 1 << 17] = [0; 1 << 17];
/// It is only ever set in a child, so a new child finds it empty.
static HOST: OnceLock<Host> = OnceLock::new();
static IS_RUNNING: AtomicBool = AtomicBool::new(false);
static SIGNAL: AtomicI32 = AtomicI32::new(0);
static TICKS_LEFT: AtomicU32 = AtomicU32::new(0);

/// Loads every register from [`CODE`]. It "returns" through [`come_back`].
#[unsafe(naked)]
unsafe extern "C" fn enter() {
    naked_asm!(
        ".irp reg, rbx, rbp, r12, r13, r14, r15", "push \\reg", ".endr",
        "mov [rip + {worker_stack}], rsp",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movups xmm\\n, [rip + {code} + {vectors} + 16 * \\n]",
        ".endr",
        ".set .Lplace, 0",
        ".irp reg, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
        "mov \\reg, [rip + {code} + .Lplace]",
        ".set .Lplace, .Lplace + 8",
        ".endr",
        "jmp [rip + {code} + {rip}]",
        code = sym CODE,
        worker_stack = sym WORKER_STACK,
        vectors = const offset_of!(Registers, vectors),
        rip = const offset_of!(Registers, rip),
    )
}

/// What a stub calls. It stores every register, and its return address in place of `rip`.
#[unsafe(naked)]
unsafe extern "C" fn hook() {
    naked_asm!(
        "pop qword ptr [rip + {code} + {rip}]",
        ".set .Lplace, 0",
        ".irp reg, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
        "mov [rip + {code} + .Lplace], \\reg",
        ".set .Lplace, .Lplace + 8",
        ".endr",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movups [rip + {code} + {vectors} + 16 * \\n], xmm\\n",
        ".endr",
        "jmp {come_back}",
        code = sym CODE,
        come_back = sym come_back,
        vectors = const offset_of!(Registers, vectors),
        rip = const offset_of!(Registers, rip),
    )
}

#[unsafe(naked)]
unsafe extern "C" fn come_back() {
    naked_asm!(
        "mov rsp, [rip + {worker_stack}]",
        "cld",
        ".irp reg, r15, r14, r13, r12, rbp, rbx", "pop \\reg", ".endr",
        "ret",
        worker_stack = sym WORKER_STACK,
    )
}

pub fn hook_address() -> u64 {
    hook as *const () as u64
}

/// That of this thread, and so of a child that it forks.
pub fn thread_pointer() -> u64 {
    let pointer;
    // SAFETY: the first word of a thread's control block is its own address.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
    pointer
}

/// Lets the code take so many more whole ticks of processor time.
pub fn allow(ticks: u32) {
    TICKS_LEFT.store(ticks.saturating_add(1), SeqCst);
}

/// Runs the code until it reaches a stub or a signal stops it.
///
/// # Safety
///
/// The code may do anything, so only a worker that has [caught signals](catch_signals) may call this.
pub unsafe fn run(registers: &mut Registers) -> Stop {
    SIGNAL.store(0, SeqCst);
    IS_RUNNING.store(true, SeqCst);
    // SAFETY: there is one thread, and the handler only touches `CODE` in between.
    unsafe {
        CODE = *registers;
        enter();
        IS_RUNNING.store(false, SeqCst);
        *registers = CODE;
    }
    const INVALID_OPCODE: [u8; 2] = [0x0f, 0x0b];
    let is_in_code =
        HOST.get().is_some_and(|host| host.offset_in(Area::Code, registers.rip).is_some());
    match SIGNAL.load(SeqCst) {
        0 => Stop::Stub(registers.rip / STUB_BYTES * STUB_BYTES),
        libc::SIGVTALRM => Stop::OutOfTime,
        // SAFETY: the code's area is readable.
        libc::SIGILL
            if is_in_code && unsafe { *(registers.rip as *const [u8; 2]) } == INVALID_OPCODE =>
        {
            Stop::Trapped
        }
        signal => Stop::Crashed(signal, registers.rip),
    }
}

extern "C" fn on_signal(signal: i32, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    // SAFETY: the kernel passes the interrupted context.
    let registers = unsafe { &mut (*context).uc_mcontext.gregs };
    let [rip, rsp] = [libc::REG_RIP, libc::REG_RSP].map(|reg| registers[reg as usize] as u64);
    if signal == libc::SIGVTALRM {
        let is_in_code = HOST.get().is_some_and(|host| {
            host.offset_in(Area::Code, rip).or(host.offset_in(Area::Stack, rsp)).is_some()
        });
        if !is_in_code || TICKS_LEFT.fetch_sub(1, SeqCst) > 1 {
            return;
        }
    } else if !IS_RUNNING.swap(false, SeqCst) {
        // SAFETY: the worker itself is broken, and the parent sees its socket close.
        unsafe { libc::_exit(1) }
    }
    SIGNAL.store(signal, SeqCst);
    // SAFETY: the code is running, so nothing else refers to `CODE`.
    unsafe { CODE.rip = rip };
    registers[libc::REG_RIP as usize] = come_back as *const () as i64;
}

/// Makes a crash or the end of its time stop the code, and says whether that worked. The clock
/// counts the worker's own processor time, so a busy machine does not run it out.
pub fn catch_signals(host: Host) -> bool {
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGVTALRM};
    HOST.get_or_init(|| host);
    let tick = libc::timeval { tv_sec: 0, tv_usec: TICK_MICROSECONDS as i64 };
    let clock = libc::itimerval { it_interval: tick, it_value: tick };
    let memory: *mut [u8] = &raw mut SIGNAL_STACK;
    let stack = libc::stack_t { ss_sp: memory.cast(), ss_flags: 0, ss_size: memory.len() };
    let none = std::ptr::null_mut::<libc::sigaction>();
    // SAFETY: the structures are plain data, and the handler has the type that its flags promise.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        let is_unblocked = libc::sigprocmask(libc::SIG_SETMASK, &action.sa_mask, none.cast()) == 0;
        // The parent decides what an interrupt from the terminal means.
        libc::signal(libc::SIGINT, libc::SIG_IGN);
        libc::signal(libc::SIGTERM, libc::SIG_IGN);
        libc::sigfillset(&mut action.sa_mask);
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        let signals = [SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGVTALRM];
        is_unblocked
            && libc::sigaltstack(&stack, none.cast()) == 0
            && signals.into_iter().all(|signal| libc::sigaction(signal, &action, none) == 0)
            && libc::setitimer(libc::ITIMER_VIRTUAL, &clock, none.cast()) == 0
    }
}
