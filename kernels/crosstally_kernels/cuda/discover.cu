// Collect the values that are outside each axis, so that only they have to leave the device.
// Each binning has a hash set: `set_size` slots, a power of two; a flag for the value 0; and a flag for being crowded.
#include "binnings.cuh"

constexpr u32 MAX_PROBES = 128;

__device__ inline void insert(u64 value, u64* set, u64 size) {
    const u64 hash = (value ^ value >> 32) * 0x9E3779B97F4A7C15ull >> 32;
    const u64 key = value ? value : 1;
    u64* const is_crowded = set + size + 1;
    for (u32 probe = 0; probe < MAX_PROBES; ++probe) {
        u64* const slot = set + (value ? (hash + probe * (probe + 1) / 2) & (size - 1) : size);
        // A slot is written once, so a stale read can only be 0, which the atomic then corrects.
        u64 found = __ldca(slot);
        if (found == 0) found = atomicCAS(slot, 0ull, key);
        if (found == 0 || found == key || (probe == 1 && __ldcg(is_crowded))) return;
    }
    atomicMax(is_crowded, 1ull);
}

template <class F, int N = 0>
__device__ void collect(const typename F::Args& a, const typename F::Place& row, const u32 (&bins)[F::BINNINGS]) {
    if constexpr (N < F::BINNINGS) {
        if (bins[N] == OUTSIDE) {
            const auto key = F::template Axis<N>::key(a.binnings[N], row);
            const u64 size = a.settings.set_size;
            if (key.kind == Kind::WHOLE) insert(key.word, a.settings.sets + N * (size + 2), size);
        }
        collect<F, N + 1>(a, row, bins);
    }
}

template <class F>
__global__ void __launch_bounds__(MAX_THREADS, 2) discover_values(const typename F::Args a) {
    for (u64 number = grid_thread(); number < a.settings.rows; number += grid_threads()) {
        const typename F::Place row(a.shape, number);
        u32 bins[F::BINNINGS] = {};
        if (F::bin(a, row, bins) == OUTSIDE) collect<F>(a, row, bins);
    }
}
