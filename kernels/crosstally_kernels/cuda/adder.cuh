// One thread's view of the storage. Every thread of a block constructs one and calls `finish`.
//
// A block keeps some cells of each projection in shared memory: all if they fit, and otherwise those that first claim
// a slot by their hash. The host gives a block fewer than 2^32 rows, so that 32-bit counts cannot wrap.
#pragma once
#include "binnings.cuh"

#ifdef __CUDACC__
__device__ inline void* shared_memory() {
    extern __shared__ u64 memory[];
    return memory;
}
#endif

// Only from sm_80 on does the hardware merge the lanes whose shared atomics hit one cell.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr bool MERGES_LANES = false;
#else
constexpr bool MERGES_LANES = true;
#endif

// A row's position in a projection, or OUTSIDE if it is left out.
template <int Binnings>
__device__ u32 position_in(const Projection<Binnings>& projection, const u32 (&bins)[Binnings]) {
    u32 position = 0;
    bool is_inside = true;
#pragma unroll
    for (int n = 0; n < Binnings; ++n) {
        position += bins[n] * projection.terms[n].stride;
        is_inside &= bins[n] < projection.terms[n].limit;
    }
    return is_inside ? position : OUTSIDE;
}

template <class F>
struct Adder {
    using W = typename F::Weight;
    using Amount = decltype(F::weight(*static_cast<typename F::Args*>(nullptr), *static_cast<typename F::Place*>(nullptr)));
    using Target = Projection<F::BINNINGS>;
    static constexpr bool IS_WEIGHTED = !is_absent<W>;
    static constexpr bool HAS_ESTIMATE = IS_WEIGHTED && !is_float<W>;
    // A slot has a word for its key and its rows, and one for each other channel. launch.py agrees.
    static constexpr u32 SLOT_WORDS = 1 + 2 * IS_WEIGHTED + HAS_ESTIMATE;

    struct Sums {
        u32 rows;
        Amount weight;
        double squares;
        double estimate;
    };

    // The cell that this thread meets most is summed in registers, so that no one cell is fought over.
    struct Held {
        u32 position;
        u32 credit;
        Sums sums;
    };

    const typename F::Args& a;
    Held held[F::PROJECTIONS] = {};
    u32 rows_outside = 0;
    u64 first_outside = ~0ull;

    __device__ explicit Adder(const typename F::Args& a) : a(a) {
#pragma unroll
        for (int p = 0; p < F::PROJECTIONS; ++p) {
            const Target& target = a.projections[p];
            for (u32 i = threadIdx.x; i < target.slots * SLOT_WORDS; i += blockDim.x) words(target)[i] = 0;
        }
        __syncthreads();
    }

    // Add a row, or take note of it.
    __device__ void take(const typename F::Place& row, u64 number) {
        u32 bins[F::BINNINGS] = {};
        const u32 highest = F::bin(a, row, bins);
        if (highest < OUTSIDE) {
            add(bins, F::weight(a, row));
        } else if (highest == OUTSIDE) {
            first_outside = number < first_outside ? number : first_outside;
            if (rows_outside++ == 0) F::note(a, row, number, bins);
        }
    }

    __device__ void add(const u32 (&bins)[F::BINNINGS], Amount weight) {
        const Sums sums{1, weight, double(weight) * double(weight), double(weight)};
#pragma unroll
        for (int p = 0; p < F::PROJECTIONS; ++p) {
            const Target& target = a.projections[p];
            const u32 position = position_in(target, bins);
            if (position == OUTSIDE) continue;
            if (!IS_WEIGHTED && MERGES_LANES && target.cells <= target.slots) {
                // The lanes are merged only if this is a literal 1.
                atomicAdd(rows(target) + position, 1u);
            } else {
                hold(held[p], target, position, sums);
            }
        }
    }

    __device__ void finish() {
#pragma unroll
        for (int p = 0; p < F::PROJECTIONS; ++p) add_to_block(a.projections[p], held[p].position, held[p].sums);
        if (rows_outside) {
            atomicAdd(&a.settings.notes->rows, u64(rows_outside));
            atomicMax(&a.settings.notes->first_row_inverted, ~(a.settings.first_row + first_outside));
        }
        __syncthreads();
#pragma unroll
        for (int p = 0; p < F::PROJECTIONS; ++p) {
            const Target& target = a.projections[p];
            for (u32 slot = threadIdx.x; slot < target.slots; slot += blockDim.x) {
                Sums sums{rows(target)[slot], 0, 0, 0};
                if (sums.rows == 0) continue;
                if (IS_WEIGHTED) sums.weight = *channel<Amount>(target, 1, slot);
                if (IS_WEIGHTED) sums.squares = *channel<double>(target, 2, slot);
                if (HAS_ESTIMATE) sums.estimate = *channel<double>(target, 3, slot);
                add_to_storage(target, target.cells <= target.slots ? slot : keys(target)[slot] - 1, sums);
            }
        }
    }

    __device__ static void add_to_storage(const Target& target, u32 position, const Sums& sums) {
        if (target.rows) atomicAdd(target.rows + position, u64(sums.rows));
        if (IS_WEIGHTED && target.weight) atomicAdd(static_cast<Amount*>(target.weight) + position, sums.weight);
        if (IS_WEIGHTED && target.squares) atomicAdd(target.squares + position, sums.squares);
        if (HAS_ESTIMATE && target.estimate) atomicAdd(target.estimate + position, sums.estimate);
    }

private:
    __device__ static u64* words(const Target& target) { return static_cast<u64*>(shared_memory()) + target.shared_word; }
    __device__ static u32* rows(const Target& target) { return reinterpret_cast<u32*>(words(target)); }
    __device__ static u32* keys(const Target& target) { return rows(target) + target.slots; }

    template <class T>
    __device__ static T* channel(const Target& target, u32 number, u32 slot) {
        return reinterpret_cast<T*>(words(target) + number * target.slots) + slot;
    }

    __device__ static void hold(Held& held, const Target& target, u32 position, const Sums& sums) {
        if (position == held.position) {
            held.sums.rows += 1;
            if (IS_WEIGHTED) held.sums.weight += sums.weight;
            if (IS_WEIGHTED) held.sums.squares += sums.squares;
            if (HAS_ESTIMATE) held.sums.estimate += sums.estimate;
            held.credit += held.credit < 8;
            return;
        }
        // Either the row or the held cell goes, through one copy of the code that adds it.
        Held leaving{position, 0, sums};
        if (held.credit) {
            --held.credit;
        } else {
            leaving = held;
            held = {position, 0, sums};
        }
        add_to_block(target, leaving.position, leaving.sums);
    }

    __device__ static void add_to_block(const Target& target, u32 position, const Sums& sums) {
        if (sums.rows == 0) return;
        u32 slot = position;
        if (target.cells > target.slots) {
            slot = u32(u64(position * 0x9E3779B1u) * u32(target.slots) >> 32);
            const u32 key = target.slots ? atomicCAS(keys(target) + slot, 0u, position + 1) : ~0u;
            if (key != 0 && key != position + 1) return add_to_storage(target, position, sums);
        }
        atomicAdd(rows(target) + slot, sums.rows);
        if (IS_WEIGHTED && target.weight) atomicAdd(channel<Amount>(target, 1, slot), sums.weight);
        if (IS_WEIGHTED && target.squares) atomicAdd(channel<double>(target, 2, slot), sums.squares);
        if (HAS_ESTIMATE && target.estimate) atomicAdd(channel<double>(target, 3, slot), sums.estimate);
    }
};

// Weights take so many registers that a multiprocessor has room for one block only.
template <class F> constexpr int BLOCKS_AT_ONCE = is_absent<typename F::Weight> ? 2 : 1;
