/* One of each kind of symbol, section and stack object. With OTHER_FILE, the rest of the program. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#ifdef OTHER_FILE
_Thread_local int their_local = 7;
int replaced(void) { return 2; }
void run(void);
int main(void) { run(); }
#else

static int order;
__attribute__((constructor(200))) static void second(void) { order = order * 10 + (printf("%s", "") + 2); }
__attribute__((constructor(101))) static void first(void) { order = order * 10 + (printf("%s", "") + 1); }
__attribute__((destructor)) static void last(void) { puts("destructor"); }

int tentative, numbers[4] = {1, 2, 3, 4}, *const inner = &numbers[2];
__attribute__((visibility("hidden"))) int hidden = 5;
__attribute__((visibility("protected"))) int protected_one = 6;
__attribute__((aligned(256))) char aligned[3] = "ab";
__attribute__((weak)) int replaced(void) { return 1; }
__attribute__((weak)) extern int missing(void);
extern int also_numbers[4] __attribute__((alias("numbers")));
int odd_name __asm__("odd name") = 8;
int (*volatile printer)(const char *) = puts;
__attribute__((section("listed"), used)) static const int listed_a = 10, listed_b = 20;
extern const int __start_listed[], __stop_listed[];

extern _Thread_local int their_local;
_Thread_local long own_local[2] = {3, 4};
static _Thread_local int zero_local;
static _Atomic long counter;
static _Atomic unsigned __int128 wide_counter;
static unsigned char bits;

static void *count(void *result) {
    for (int i = 0; i < 20000; i++) {
        counter++, wide_counter += ~0UL, zero_local++;
        __atomic_fetch_xor(&bits, 1 << i % 7, __ATOMIC_RELAXED);
    }
    *(long *)result = ++their_local + own_local[1]++ + zero_local;
    return NULL;
}

/* This becomes a table of distances between symbols. */
__attribute__((noinline)) static const char *word(int n) {
    switch (n) {
    case 0: return "zero";
    case 1: return "one";
    case 2: return "two";
    case 3: return "three";
    default: return "many";
    }
}

__attribute__((noinline)) static int interpret(const unsigned char *code) {
    static const void *const absolute[] = {&&add, &&twice, &&end};
    static const int relative[] = {0, &&twice - &&add, &&end - &&add};
    int value = 0;
    goto *absolute[*code++];
add:
    value++;
    goto *(&&add + relative[*code++]);
twice:
    value *= 2;
    goto *absolute[*code++];
end:
    return value;
}

static jmp_buf back;
void *volatile escaped;

/* A frame of many pages that is both over-aligned and dynamic, and that is left by longjmp. */
__attribute__((noinline)) static void deep(int n) {
    _Alignas(8192) char fixed[100000];
    char dynamic[n * 1000];
    memset(escaped = fixed, n, sizeof fixed);
    memset(escaped = dynamic, 1, sizeof dynamic);
    longjmp(back, fixed[99999] + dynamic[n] + (int)((long)(escaped = fixed) % 8192));
}

void run(void) {
    printf("constructors %d\n", order);
    also_numbers[2] += ++tentative + hidden++ + protected_one++ + odd_name++;
    printf("%d %d %d %ld\n", *inner, replaced(), missing ? missing() : -1, (long)(escaped = aligned) % 256);
    printf("%ld listed\n", __stop_listed - __start_listed);
    printer(word(numbers[1]));

    pthread_t thread;
    long results[2];
    pthread_create(&thread, NULL, count, &results[0]);
    count(&results[1]);
    pthread_join(thread, NULL);
    printf("%ld %ld %ld %lu %d\n", results[0], results[1], counter, (unsigned long)(wide_counter >> 64), bits);

    printf("%d\n", interpret(escaped = "\0\1\0\1\1\2"));
    int thrown = setjmp(back);
    if (!thrown) deep(numbers[3] * 10);
    printf("%d\n", thrown);
}
#endif
