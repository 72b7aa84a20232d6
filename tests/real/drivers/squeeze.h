/* What the drivers of the compression libraries share: their input, and a hash of their output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 1 << 24 };
static char input[CAPACITY], packed[2 * CAPACITY], unpacked[CAPACITY];

/* Prints the packed size and hash, and exits unless unpacking gave the input back. */
static void report(const char *method, int level, size_t size, size_t packed_size, size_t unpacked_size) {
    unsigned hash = 0;
    for (size_t i = 0; i < packed_size; i++) hash = hash * 31 + (unsigned char)packed[i];
    printf("%s %d: %zu %08x\n", method, level, packed_size, hash);
    if (unpacked_size != size || memcmp(input, unpacked, size)) exit(1);
    memset(unpacked, 0, size);
}
