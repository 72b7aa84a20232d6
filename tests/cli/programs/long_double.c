// Every operation on `long double`.
#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

volatile long double values[] = {0.0L, -0.0L, 1.1L, -2.5L, 1e18L, LDBL_TRUE_MIN, -LDBL_MAX, INFINITY, NAN};
enum { COUNT = sizeof values / sizeof *values };

__attribute__((noinline)) long double sum(int count, ...) {
    va_list list;
    va_start(list, count);
    long double total = 0;
    while (count--) total += va_arg(list, long double);
    va_end(list);
    return total;
}

__attribute__((noinline)) long double complex square(long double complex z) { return z * z; }

static void show(long double x) { isnan(x) ? printf("nan ") : printf("%La ", x); }

int main(void) {
    for (int i = 0; i < COUNT; i++) {
        long double a = values[i], whole;
        int exponent;
        for (int j = 0; j < COUNT; j++) {
            long double b = values[j];
            show(a + b), show(a - b), show(a * b), show(a / b), show(fmodl(a, b));
            show(copysignl(a, b)), show(a * b + 3), show(fmal(a, b, 3)), show(fmaxl(a, b + 1));
            printf("%d%d%d%d%d%d\n", a < b, a <= b, a == b, a != b, a > b, isunordered(a, b));
        }
        show(-a), show(fabsl(a)), show(floorl(a)), show(sqrtl(a)), show(sinl(a)), show(powl(a, 3));
        show(frexpl(a, &exponent)), show(modfl(a, &whole)), show(whole), show(ldexpl(a, i));
        show((double)a), show((float)a), show(i - 4), show(-1ul - i), show(sum(2, a, 0.25L));
        printf("%d %d %d %d %d\n", isinf(a), isnormal(a), isfinite(a), !!signbit(a), fpclassify(a));
        if (fabsl(a) < 1e19L)
            printf("%ld %lu %ld %d\n", (long)a, (unsigned long)fabsl(9 * a), lroundl(a), exponent);
    }
    long double complex z = square(values[2] + values[3] * I);
    show(creall(z)), show(cimagl(csqrtl(z)));
}
