// Exceptions that cross between two compilers' frames. With OTHER_FILE, the rest of the program.
#include <cstdio>
#include <stdexcept>

// Both files define these, and the linker keeps one of each.
struct Noisy {
    int id;
    __attribute__((noinline)) ~Noisy() { std::printf("cleanup %d\n", id); }
};
struct Own : std::runtime_error {
    Own() : std::runtime_error("own") {}
};
__attribute__((noinline)) inline int next() {
    static int count = std::printf("once\n");
    try {
        if (++count < 0) throw count;
    } catch (int) {
    }
    return count;
}

void raise_kind(int kind);
long sort_out(int kind, long a, long b);

#ifdef OTHER_FILE
void raise_kind(int kind) {
    Noisy noisy{next()};
    if (kind == 0) throw 7;
    if (kind == 1) throw Own();
    if (kind == 2) throw std::logic_error("logic");
    if (kind == 3) throw 1.5;
    if (kind == 4) throw 'c';
}

int main() {
    for (int kind = 0; kind < 6; kind++) {
        try {
            std::printf("%ld\n", sort_out(kind, kind * 3, 11));
        } catch (double value) {
            std::printf("outside %g\n", value);
        }
    }
}
#else
void *volatile escaped;

__attribute__((noinline)) static void pass_through(int kind) throw(int, std::exception, double, char) {
    alignas(64) char aligned[5000];
    escaped = aligned;
    escaped = __builtin_alloca(kind * 100);
    Noisy noisy{-next()};
    raise_kind(kind);
}

long sort_out(int kind, long a, long b) {
    long product = a * b + next(), sum = a + b + next();
    try {
        pass_through(kind);
        return product;
    } catch (int value) {
        std::printf("caught %d\n", value);
    } catch (const std::runtime_error &error) {
        std::printf("caught %s\n", error.what());
    } catch (const std::exception &error) {
        std::printf("caught another: %s\n", error.what());
    } catch (...) {
        std::printf("caught something\n");
        if (kind == 3) throw;
    }
    return product * sum + a - b;
}
#endif
