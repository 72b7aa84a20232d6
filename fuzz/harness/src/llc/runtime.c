// Plays the outside world for compiled code, from a script of what it should do.
//
// The driver module has a function that calls each case and a stub for each outside function. They
// pass values through `phizz_cells`. At the first step that does not hold, this prints what
// happened instead and exits with 1.

#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>
#include <unwind.h>

// What a term's offset is added to: nothing, the cells, an entry of `phizz_addresses`, or the
// pointer in a cell.
enum anchor { ZERO, CELLS, ADDRESS, POINTER };

enum action {
  BEGIN,     // Starts a run. Its addresses start at `value`, and it may take `mask` ticks.
  STORE,     // Writes the bytes of `value` that `mask` covers to `place`.
  WATCH,     // The variable at `place` has `mask` bytes, and is restored after the run.
  ENTER,     // Calls the case at `place`, through the driver's function at `value`.
  CALLS,     // The code calls the outside function with the number `value`...
  RETURNS,   // ...or returns...
  UNWINDS,   // ...or unwinds...
  TRAPS,     // ...or traps.
  CHECK,     // The bits of `mask` at `place` are those of `value`.
  CHECK_NAN, // The float of `mask` bits at `place` is a NaN.
  UNCHANGED, // The variable at `place` has only changed where it was checked.
  RETURN,    // The outside function returns...
  THROW,     // ...or unwinds...
  LEAVE,     // ...or ends the run.
  END,
};

struct term {
  uint32_t anchor, index;
  uint64_t offset;
};

struct step {
  uint64_t action;
  struct term place, value;
  uint64_t mask;
};

struct variable {
  unsigned char *start, *initial, *expected;
  size_t size;
  struct variable *next;
};

enum {
  ARENA_BYTES = 1 << 24,
  SCRUBBED_BYTES = 1 << 13,
  SIGNAL_STACK_BYTES = 1 << 16,
  TICK_MICROSECONDS = 20000,
};
#define ARENA ((void *)0x1000000000)

extern char *const phizz_addresses[];
_Alignas(16) uint64_t phizz_cells[4096];
uint64_t phizz_callee;

static const struct step *script, *volatile step;
static char *const *addresses = phizz_addresses;
static struct variable *watched;
static volatile uint64_t ticks_left = UINT64_MAX;
static sigjmp_buf run_start;

static _Noreturn void fail(const char *format, uint64_t first, uint64_t second) {
  char text[100];
  snprintf(text, sizeof text, format, first, second);
  dprintf(STDOUT_FILENO, "step %td: %s\n", step - script, text);
  _exit(1);
}

static uint64_t evaluate(struct term term) {
  switch (term.anchor) {
  case CELLS: return (uint64_t)phizz_cells + term.offset;
  case ADDRESS: return (uint64_t)addresses[term.index] + term.offset;
  case POINTER: return phizz_cells[term.index] + term.offset;
  default: return term.offset;
  }
}

// A word may hang over the end of its object, so only the bytes that count are touched.
static uint64_t load(const unsigned char *place, uint64_t mask) {
  uint64_t word = 0;
  for (int byte = 0; byte < 8; byte++)
    if (mask >> 8 * byte & 0xff) word |= (uint64_t)place[byte] << 8 * byte;
  return word & mask;
}

static void store(unsigned char *place, uint64_t word, uint64_t mask) {
  for (int byte = 0; byte < 8; byte++)
    if (mask >> 8 * byte & 0xff) place[byte] = word >> 8 * byte;
}

static struct variable *variable_at(const unsigned char *place) {
  struct variable *variable = watched;
  while (variable && (uintptr_t)place - (uintptr_t)variable->start >= variable->size)
    variable = variable->next;
  return variable;
}

static void watch(unsigned char *start, size_t size) {
  struct variable *variable = malloc(sizeof *variable + 2 * size);
  if (!variable) exit(2);
  unsigned char *copies = (unsigned char *)(variable + 1);
  *variable = (struct variable){start, memcpy(copies, start, size),
                                memcpy(copies + size, start, size), size, watched};
  watched = variable;
}

static void restore_variables(void) {
  for (struct variable *variable; (variable = watched); free(variable)) {
    memcpy(variable->start, variable->initial, variable->size);
    watched = variable->next;
  }
}

static void check(const unsigned char *place, uint64_t expected, uint64_t mask) {
  if (load(place, mask) != (expected & mask))
    fail("expected 0x%lx, got 0x%lx", expected & mask, load(place, mask));
  struct variable *variable = variable_at(place);
  if (variable) {
    size_t offset = place - variable->start, left = variable->size - offset;
    memcpy(variable->expected + offset, place, left < 8 ? left : 8);
  }
}

static void check_nan(const unsigned char *place, uint64_t bits) {
  uint64_t mask = UINT64_MAX >> (64 - bits), word = load(place, mask);
  if ((word & mask >> 1) <= (bits == 32 ? 0x7f800000 : 0x7ff0000000000000))
    fail("expected a NaN, got 0x%lx", word, 0);
}

static void check_unchanged(const struct variable *variable) {
  if (!memcmp(variable->start, variable->expected, variable->size)) return;
  for (size_t offset = 0;; offset++)
    if (variable->start[offset] != variable->expected[offset])
      fail("writes to the byte at offset %lu", offset, 0);
}

// Takes steps up to the next one that passes control to the code, or to another run.
static enum action advance(void) {
  for (;; step++) {
    unsigned char *place = (unsigned char *)evaluate(step->place);
    switch (step->action) {
    case STORE: store(place, evaluate(step->value), step->mask); break;
    case WATCH: watch(place, step->mask); break;
    case CHECK: check(place, evaluate(step->value), step->mask); break;
    case CHECK_NAN: check_nan(place, step->mask); break;
    case UNCHANGED: check_unchanged(variable_at(place)); break;
    default: return step->action;
    }
  }
}

// Wrong code often reads a register or a stack slot that it never wrote. What it finds there must
// not depend on the runs before it, or on where the process was loaded.
#if defined(__x86_64__)
#define SCRUB_REGISTERS()                                                                          \
  __asm__ volatile(".irp r, ax,bx,cx,dx,si,di,bp,8,9,10,11,12,13,14,15\n"                          \
                   "movabs $0x5a5a5a5a5a5a5a5a, %%r\\r\n.endr" ::                                  \
                       : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r10",       \
                         "r11", "r12", "r13", "r14", "r15")
#else
// QEMU loads a static program at the same place every time.
#define SCRUB_REGISTERS()
#endif

static __attribute__((noinline)) void scrub_stack(void) {
  char below[SCRUBBED_BYTES];
  __asm__ volatile("" ::"r"(memset(below, 0x5a, sizeof below)) : "memory");
}

static __attribute__((noinline)) void enter(uint64_t address) {
  void (*volatile code)(void) = (void (*)(void))address;
  scrub_stack();
  SCRUB_REGISTERS();
  code();
}

static void expect(enum action action, uint64_t number, const char *format) {
  if (step->action != action || step->value.offset != number) fail(format, number, 0);
  step++;
}

// A forced unwind stops at every landing pad, whatever it catches, as the interpreter's does.
_Unwind_Reason_Code __gcc_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class,
                                         struct _Unwind_Exception *, struct _Unwind_Context *);

_Unwind_Reason_Code __gxx_personality_v0(int version, _Unwind_Action actions,
                                         _Unwind_Exception_Class class,
                                         struct _Unwind_Exception *exception,
                                         struct _Unwind_Context *context) {
  return __gcc_personality_v0(version, actions, class, exception, context);
}

static _Unwind_Reason_Code stop_at_end(int version, _Unwind_Action actions,
                                       _Unwind_Exception_Class class,
                                       struct _Unwind_Exception *exception,
                                       struct _Unwind_Context *context, void *unused) {
  (void)version, (void)class, (void)exception, (void)context, (void)unused;
  if (!(actions & _UA_END_OF_STACK)) return _URC_NO_REASON;
  expect(UNWINDS, 0, "unwinds");
  siglongjmp(run_start, 1);
}

void phizz_call(uint64_t callee) {
  static struct _Unwind_Exception exception;
  expect(CALLS, callee, "calls function %lu");
  enum action reply = advance();
  step++;
  if (reply == LEAVE) siglongjmp(run_start, 1);
  if (reply == THROW) {
    _Unwind_ForcedUnwind(&exception, stop_at_end, NULL);
    fail("has a stack that cannot be unwound", 0, 0);
  }
  SCRUB_REGISTERS();
}

static void on_signal(int number) {
  if (number == SIGPROF) {
    if (--ticks_left == 0) fail("does not end", 0, 0);
  } else if ((number == SIGILL || number == SIGTRAP) && step->action == TRAPS) {
    step++;
    siglongjmp(run_start, 1);
  } else {
    fail("dies of signal %lu", number, 0);
  }
}

static int prepare(void) {
  static char stack[SIGNAL_STACK_BYTES];
  static const int signals[] = {SIGILL, SIGTRAP, SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGPROF};
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_NODEFER};
  struct itimerval timer = {{0, TICK_MICROSECONDS}, {0, TICK_MICROSECONDS}};
  int failed = sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  for (size_t index = 0; index < sizeof signals / sizeof *signals; index++)
    failed |= sigaction(signals[index], &action, NULL);
  int private = MAP_PRIVATE | MAP_ANONYMOUS;
  failed |= mmap(ARENA, ARENA_BYTES, PROT_READ | PROT_WRITE, private, -1, 0) != ARENA;
  return failed | setitimer(ITIMER_PROF, &timer, NULL);
}

static int play(const struct step *steps) {
  if (steps == MAP_FAILED || prepare()) return perror("cannot start"), 2;
  for (script = step = steps; step->action == BEGIN; restore_variables()) {
    addresses = phizz_addresses + step->value.offset;
    ticks_left = step++->mask;
    advance();
    if (!sigsetjmp(run_start, 0)) {
      phizz_callee = evaluate(step->place);
      enter(evaluate(step++->value));
      expect(RETURNS, 0, "returns");
    }
    advance();
  }
  puts("all steps held");
  return 0;
}

#ifdef SCRIPT
int main(void) {
  static const struct step steps[] = {
#include SCRIPT
  };
  return play(steps);
}
#else
int main(void) {
  struct stat file;
  if (fstat(STDIN_FILENO, &file)) return 2;
  return play(mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0));
}
#endif
