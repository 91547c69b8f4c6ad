// Runs one launch of a CUDA kernel on the CPU, for the sanitizers: an OS thread for each CUDA thread, all blocks
// at once. It is for tests only, and says nothing about speed. fake_cupy.py writes its input.
#include <atomic>
#include <barrier>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define __global__
#define __device__
#define __launch_bounds__(...)

struct Index { unsigned x; };
thread_local Index threadIdx, blockIdx;
Index blockDim, gridDim;
thread_local std::barrier<>* block_barrier;
thread_local void* block_memory;

// Relaxed, as on a GPU: a stronger order would hide a missing barrier from the thread sanitizer.
constexpr auto relaxed = std::memory_order_relaxed;
void* shared_memory() { return block_memory; }
void __syncthreads() { block_barrier->arrive_and_wait(); }
long long __double_as_longlong(double value) { return std::bit_cast<long long>(value); }
double __longlong_as_double(long long bits) { return std::bit_cast<double>(bits); }
template <class T> T __ldca(T* at) { return std::atomic_ref(*at).load(relaxed); }
template <class T> T __ldcg(T* at) { return __ldca(at); }
template <class T> T atomicAdd(T* at, T value) { return std::atomic_ref(*at).fetch_add(value, relaxed); }
template <class T> T atomicXor(T* at, T value) { return std::atomic_ref(*at).fetch_xor(value, relaxed); }
template <class T> T atomicCAS(T* at, T expected, T value) {
    std::atomic_ref(*at).compare_exchange_strong(expected, value, relaxed);
    return expected;
}
template <class T> T atomicMax(T* at, T value) {
    T seen = __ldca(at);
    while (seen < value && !std::atomic_ref(*at).compare_exchange_weak(seen, value, relaxed)) {}
    return seen;
}

void read_bytes(void* into, size_t size) { if (size && fread(into, size, 1, stdin) != 1) abort(); }
size_t read_word() { size_t word; read_bytes(&word, 8); return word; }

// Exactly `size` bytes, so that the address sanitizer sees one byte too many.
char* allocate(size_t size) {
    void* memory;
    if (posix_memalign(&memory, 256, size)) abort();
    return static_cast<char*>(memset(memory, 0xAB, size));
}

template <class Arguments>
int run(void (*kernel)(Arguments)) {
    gridDim.x = read_word(), blockDim.x = read_word();
    const size_t shared_bytes = read_word();
    std::vector<std::pair<char*, size_t>> regions(read_word());
    for (auto& [memory, size] : regions) size = read_word(), memory = allocate(size), read_bytes(memory, size);
    // Each word of the arguments comes as a region's number, counted from 1, and an offset; or as 0 and a value.
    size_t words[sizeof(Arguments) / 8];
    if (read_word() != sizeof words) abort();
    for (size_t& word : words) {
        const size_t region = read_word();
        word = read_word() + (region ? size_t(regions[region - 1].first) : 0);
    }
    const auto arguments = std::bit_cast<Arguments>(words);

    std::vector<std::thread> threads;
    for (unsigned block = 0; block < gridDim.x; ++block) {
        auto* barrier = new std::barrier<>(blockDim.x);
        void* memory = allocate(shared_bytes);
        for (unsigned thread = 0; thread < blockDim.x; ++thread) {
            threads.emplace_back([=] {
                threadIdx.x = thread, blockIdx.x = block, block_barrier = barrier, block_memory = memory;
                kernel(arguments);
                barrier->arrive_and_drop();
            });
        }
    }
    for (auto& thread : threads) thread.join();
    for (auto& [memory, size] : regions) fwrite(memory, 1, size, stdout);
    return 0;
}
