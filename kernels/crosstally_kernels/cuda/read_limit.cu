// The yardstick for the kernels: read `groups` 16-byte words of two arrays, and XOR them into `sheet`.
#include "values.cuh"

struct alignas(16) Words {
    u64 low, high;
};

template <class Word>
__global__ void __launch_bounds__(MAX_THREADS, 2) xor_words(const Arguments a) {
    u64 result = 0;
#pragma unroll 4
    for (u64 i = grid_thread(); i < a.groups; i += grid_threads()) {
        const Word t = item<Word>(a.truth, i64(i)), p = item<Word>(a.pred, i64(i));
        result ^= t.low ^ t.high ^ p.low ^ p.high;
    }
    // Spread over 1,024 words, so that the last step is not what gets measured.
    atomicXor(static_cast<u64*>(a.sheet) + grid_thread() % 1024, result);
}
