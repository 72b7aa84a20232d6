// The intrinsics of SSE2 that are not generic operations to clang.
#include <emmintrin.h>
#include <stdio.h>
#include <stdlib.h>

static __m128i draw(void) { return _mm_set_epi32(rand(), -rand(), rand() % 300, -rand() % 40000); }

static void show(__m128i x) { printf("%llx %llx\n", x[0], x[1]); }

int main(void) {
    for (int n = 0; n < 70; n += 3) {
        __m128i a = draw(), b = draw(), count = _mm_cvtsi32_si128(n);
        show(_mm_madd_epi16(a, b)), show(_mm_sad_epu8(a, b)), show(_mm_avg_epu8(a, b));
        show(_mm_mulhi_epi16(a, b)), show(_mm_mulhi_epu16(a, b));
        show(_mm_packs_epi16(a, b)), show(_mm_packs_epi32(a, b)), show(_mm_packus_epi16(a, b));
        show(_mm_slli_epi16(a, n)), show(_mm_srai_epi32(a, n)), show(_mm_srl_epi64(a, count));
        __m128 x = _mm_cvtepi32_ps(a) * 1.5f, y = (__m128)b;
        show((__m128i)_mm_min_ps(x, y)), show((__m128i)_mm_max_pd((__m128d)a, (__m128d)b));
        show(_mm_cvtps_epi32(x)), show(_mm_cvttps_epi32(x));
        _mm_mfence();
    }
    char local;
    printf("%d\n", labs((char *)__builtin_frame_address(0) - &local) < 1 << 16);
}
