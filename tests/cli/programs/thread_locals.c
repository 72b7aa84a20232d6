// Too many thread-locals for the room that the loader keeps for a library that comes late.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#ifdef OTHER_FILE
static void *visit(void *function) {
    printf("%g\n", ((double (*)(double, double, long))function)(1.5, 4, 7));
    return NULL;
}

int main(void) {
    void *library = dlopen("./libours.so", RTLD_NOW);
    if (!library) return puts(dlerror()), 1;
    for (int round = 0; round < 2; round++) {
        pthread_t thread;
        pthread_create(&thread, NULL, visit, dlsym(library, "update"));
        pthread_join(thread, NULL);
        visit(dlsym(library, "update"));
    }
}
#else
_Thread_local int large[1 << 18] = {1, 2, 3};
static _Thread_local long calls;

// The first access in a thread allocates, and the arguments must survive that.
double update(double a, double b, long index) {
    large[index] += large[2];
    return a * large[index] + b * ++calls;
}
#endif
