// One thread's view of the sheet. Every thread of a block constructs one and calls `finish`.
#pragma once
#include "values.cuh"

#ifdef __CUDACC__
__device__ inline void* shared_memory() {
    extern __shared__ u64 memory[];
    return memory;
}
#endif

// Only from sm_80 on does the hardware merge the lanes whose shared atomics hit one counter.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr bool MERGES_LANES = false;
#else
constexpr bool MERGES_LANES = true;
#endif

// Whole: the matrices are in shared memory. Otherwise only the start of the diagonal is, and with slices nothing.
// The host gives a block fewer than 2^32 rows, so that 32-bit counters cannot wrap.
template <class W, bool Margins, bool Whole, bool Sliced>
struct Counter {
    using Amount = decltype(as_weight(W{}).amount);
    using Total = decltype(Amount{} + u64{});
    static constexpr bool sliced = Sliced;

    const Arguments& a;
    const u32 k;
    Amount* const shared;
    // The cell that this thread meets most is summed in registers, so that no one counter is fought over.
    u32 held_base = 0, held_row = 0, held_column = 0, credit = 0;
    Amount held = 0;
    u32 dropped = 0, faults = 0;
    u64 first_fault = ~0ull;
    double weight = 0;

    // The kernel keeps the first `reserved` 8-byte words of shared memory for itself.
    __device__ explicit Counter(const Arguments& a, u32 reserved = 0)
        : a(a), k(u32(a.classes)), shared(reinterpret_cast<Amount*>(static_cast<u64*>(shared_memory()) + reserved)) {
        for (u32 i = threadIdx.x; i < a.shared_counters; i += blockDim.x) shared[i] = 0;
        __syncthreads();
    }

    // Count a row whose sides are both classes. `base` is where its slice's matrix begins.
    __device__ void add(u32 row, u32 column, Amount amount, u32 base = 0) {
        if constexpr (is_absent<W> && Whole && MERGES_LANES) {
            // The lanes are merged only if this is a literal 1.
            atomicAdd(shared + base + counter(row, column), 1u);
            if (Margins && row != column) atomicAdd(shared + base + 2 * k + column, 1u);
        } else if (row == held_row && column == held_column && (!Sliced || base == held_base)) {
            held += amount;
            credit += credit < 8;
        } else if (credit) {
            --credit;
            emit(base, row, column, amount);
        } else {
            emit(held_base, held_row, held_column, held);
            held_base = base, held_row = row, held_column = column, held = amount;
        }
        weigh(amount);
    }

    // Count any row, or record what is wrong with it. An ordinary row is passed over if already `counted`.
    __device__ void take(u64 at, const Place& place, u32 row, u32 column, u64 truth_bits, u64 pred_bits, bool counted) {
        if (row == IGNORED) return;
        const W given = item<W>(a.weights, place.weights);
        const auto w = as_weight(given);
        const Key key = Sliced ? slice_key(a, place.slices) : Key{0, 0, false};
        const bool has_key = key.position < INVALID;
        const bool strict = a.halt && !a.unanswered;
        const u32 slice = slice_of(a, key);
        const u32 size = Margins ? 4 * k : k * (k + 1), base = Sliced ? slice * size : 0;

        if (row == REFUSED || (row == INVALID && a.halt)) {
            fault(at, 1, a.truth, truth_bits);
        } else if (column == REFUSED || (column >= k && strict)) {
            fault(at, 2, a.pred, pred_bits);
        } else if (!has_key && !key.missing) {
            fault(at, 4, a.slices, key.bits);
        } else if (!w.valid) {
            fault(at, 3, a.weights, raw_bits(given));
        } else if (row >= k || (!a.unanswered && column >= k)) {
            if constexpr (Sliced) atomicAdd(sheet() + a.dropped + slice, Total(1)); else ++dropped;
        } else if (column >= k) {
            bump(base + size - k + row, w.amount);
            weigh(w.amount);
        } else if (!counted) {
            add(row, column, w.amount, base);
        }
    }

    __device__ void finish() {
        emit(held_base, held_row, held_column, held);
        if (dropped) atomicAdd(sheet() + a.dropped, Total(dropped));
        if (faults) atomicAdd(&a.status->faults, u64(faults));
        if (faults) atomicMax(&a.status->first_fault_inverted, ~first_fault);
        if (weight != 0) atomicAdd(&a.status->weight, weight);
        __syncthreads();
        for (u32 i = threadIdx.x; i < a.shared_counters; i += blockDim.x) {
            if (shared[i] != 0) atomicAdd(sheet() + (Whole ? i : counter(i, i)), Total(shared[i]));
        }
    }

    __device__ Total* sheet() const { return static_cast<Total*>(a.sheet); }

    __device__ u32 counter(u32 row, u32 column) const {
        return Margins ? (row == column ? row : k + row) : row * k + column;
    }

    __device__ void bump(u32 index, Amount amount) {
        if constexpr (Whole) atomicAdd(shared + index, amount); else atomicAdd(sheet() + index, Total(amount));
    }

    __device__ void emit(u32 base, u32 row, u32 column, Amount amount) {
        if (amount == 0) return;
        if (!Whole && row == column && row < a.shared_counters) {
            atomicAdd(shared + row, amount);
        } else {
            bump(base + counter(row, column), amount);
            if (Margins && row != column) bump(base + 2 * k + column, amount);
        }
    }

    __device__ void weigh(Amount amount) {
        if constexpr (!is_absent<W> && !is_float<W>) weight += double(amount);
    }

    __device__ void fault(u64 at, u64 column, const Column& source, u64 bits) {
        if (at < first_fault) first_fault = at;
        if (faults++ || atomicCAS(&a.status->fault_column, 0ull, column) != 0) return;
        a.status->fault_dtype = source.dtype;
        a.status->fault_value = bits;
        a.status->fault_row = at;
    }
};
