/* Packs and unpacks standard input as blocks and as a frame. */
#include "lz4.h"
#include "lz4frame.h"
#include "lz4hc.h"
#include "squeeze.h"

int main(void) {
    int size = fread(input, 1, CAPACITY, stdin);
    for (int level = 0; level <= 10; level += 2) {
        int packed_size = level ? LZ4_compress_HC(input, packed, size, sizeof packed, level)
                                : LZ4_compress_default(input, packed, size, sizeof packed);
        report("block", level, size, packed_size, LZ4_decompress_safe(packed, unpacked, packed_size, CAPACITY));
    }
    LZ4F_preferences_t preferences = {.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled};
    size_t packed_size = LZ4F_compressFrame(packed, sizeof packed, input, size, &preferences), unpacked_size = CAPACITY;
    LZ4F_dctx *context;
    if (LZ4F_createDecompressionContext(&context, LZ4F_VERSION) ||
        LZ4F_decompress(context, unpacked, &unpacked_size, packed, &packed_size, NULL))
        return 1;
    report("frame", 0, size, packed_size, unpacked_size);
}
