/* Packs and unpacks standard input at several levels. */
#include "squeeze.h"
#include "zlib.h"

int main(void) {
    uLong size = fread(input, 1, CAPACITY, stdin);
    for (int level = 0; level <= 9; level += 3) {
        uLongf packed_size = sizeof packed, unpacked_size = sizeof unpacked;
        if (compress2((Bytef *)packed, &packed_size, (Bytef *)input, size, level) ||
            uncompress((Bytef *)unpacked, &unpacked_size, (Bytef *)packed, packed_size))
            return 1;
        report("deflate", level, size, packed_size, unpacked_size);
    }
    printf("%lx %lx\n", crc32(0, (Bytef *)input, size), adler32(1, (Bytef *)input, size));
}
