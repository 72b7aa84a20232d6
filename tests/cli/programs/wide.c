// Every operation on integers of more than 128 bits, on values that are rich in carries.
#include <stdio.h>
#include <string.h>

static unsigned long state = 1, hash;

static unsigned long draw(void) {
    state = state * 6364136223846793005 + 1442695040888963407;
    unsigned long choices[] = {0, 0, -1, -1, 1, 1ul << 63, state, state >> (state >> 20 & 63)};
    return choices[state >> 61];
}

static void mix(unsigned long word) { hash = (hash ^ word ^ hash >> 29) * 0x9e3779b97f4a7c15; }

static void mix_float(double value) {
    unsigned long bits;
    memcpy(&bits, &value, 8);
    mix(bits);
}

// LLVM itself fails on a variable amount at an odd width.
#define FUNNEL(OP, X, Y, BITS) __builtin_elementwise_##OP(X, Y, BITS == 256 ? X : 333)

#define CHECK(NAME, SIGN, BITS)                                                               \
    typedef SIGN _BitInt(BITS) NAME##_t;                                                      \
    typedef unsigned _BitInt(BITS) NAME##_bits;                                               \
    __attribute__((noinline)) static NAME##_t NAME##_draw(void) {                             \
        NAME##_bits value = 0;                                                                \
        for (int at = 0; at < BITS; at += 64) value = value << 64 | draw();                   \
        return (NAME##_t)value >> (draw() & 1 ? draw() % BITS : 0);                           \
    }                                                                                         \
    __attribute__((noinline)) static void NAME##_mix(NAME##_t value) {                        \
        for (int at = 0; at < BITS; at += 64) mix(value >> at);                               \
    }                                                                                         \
    static void NAME(void) {                                                                  \
        for (int round = 0; round < 300; round++) {                                           \
            NAME##_t a = NAME##_draw(), b = NAME##_draw(), c;                                 \
            NAME##_bits x = a, y = b;                                                         \
            NAME##_t results[] = {                                                            \
                x + y, x - y, x * y, a & b, a | b, ~a, x << draw() % BITS, x << 70, a >> 64,  \
                a >> 3, b && b != -1 ? a / b : 0, b && b != -1 ? a % b : 0, (int)a,           \
                (unsigned __int128)b, __builtin_elementwise_min(a, b),                        \
                __builtin_elementwise_max(a, b), __builtin_elementwise_add_sat(a, b),         \
                __builtin_elementwise_sub_sat(a, b), __builtin_elementwise_bitreverse(a),     \
                FUNNEL(fshl, x, y, BITS), FUNNEL(fshr, x, y, BITS),                           \
                (NAME##_t)(double)(a >> 2), (NAME##_t)(float)(a >> (BITS - 120))};            \
            for (unsigned i = 0; i < sizeof results / sizeof *results; i++)                   \
                NAME##_mix(results[i]);                                                       \
            mix((a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a > 5) + 16 * (a >= b));         \
            mix((a > b) - (a < b));                                                           \
            mix(__builtin_popcountg(x) + 999 * __builtin_clzg(x, BITS));                      \
            mix(__builtin_ctzg(x, BITS));                                                     \
            mix(__builtin_add_overflow(a, b, &c)), NAME##_mix(c);                             \
            mix(__builtin_sub_overflow(a, b, &c)), NAME##_mix(c);                             \
            mix_float(a), mix_float((float)(a >> (BITS - 127)));                              \
        }                                                                                     \
        printf(#NAME " %lx\n", hash);                                                         \
    }

CHECK(s129, signed, 129)
CHECK(u136, unsigned, 136)
CHECK(s256, signed, 256)
CHECK(u256, unsigned, 256)

struct __attribute__((packed)) fields {
    unsigned long a : 61, b : 31;
    long c : 53;
    int d : 23;
} fields = {5, 6, -7, 8};
_BitInt(200) initialized[] = {-3, 0x123456789abcdef0123456789abcdef0123456789wb};

int main(void) {
    s129(), u136(), s256(), u256();
    for (int round = 0; round < 100; round++) {
        fields.b += draw(), fields.c ^= draw(), fields.d ^= fields.a += fields.c;
        mix(fields.a + fields.b + fields.c + fields.d);
        // Mixed signs take an `i129`.
        __int128 product, a = (__int128)draw() << 40;
        mix(__builtin_mul_overflow(a, (unsigned __int128)draw(), &product)), mix(product >> 30);
    }
    mix(initialized[0] >> 150), mix(initialized[1] >> 100);
    printf("%lx\n", hash);
}
