// The yardstick for the kernels: read some 16-byte words of two arrays, and XOR them into 1,024 results.
#include "values.cuh"

struct alignas(16) Words {
    u64 low, high;
};

struct Reading {
    const void* first;
    const void* second;
    u64 words;
    u64* results;
};

template <class Word>
__global__ void __launch_bounds__(MAX_THREADS, 2) xor_words(const Reading a) {
    u64 result = 0;
#pragma unroll 4
    for (u64 i = grid_thread(); i < a.words; i += grid_threads()) {
        const Word first = item<Word>(a.first, i64(i));
        const Word second = item<Word>(a.second, i64(i));
        result ^= first.low ^ first.high ^ second.low ^ second.high;
    }
    // They are spread, so that the last step is not what gets measured.
    atomicXor(a.results + grid_thread() % 1024, result);
}
