// A quicker way to do a fill that reads two consecutive columns, which are its first binnings, and perhaps a mask,
// which is its third. Any other bins follow from those, or are the same within a run of rows.
//
// Each thread reads 16 bytes at a time. With `Tabled`, a block only counts the pairs of bins, and adds those at its end.
#include "adder.cuh"

// Whether every value is its own bin. Testing the largest takes one instruction a row, and one-byte labels leave time
// for very few.
template <class T, int Rows>
__device__ bool are_bins(const Group<T, Rows>& group, const Lookup& lookup) {
    using Word = decltype(as_integer(T{}).word);
    decltype(Word{} + 0u) largest = 0;
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
        const auto word = as_integer(group[i]).word;
        largest = word > largest ? word : largest;
    }
    const bool may_be_apart = lookup.has_apart && Word(lookup.apart) <= largest;
    return (lookup.first | lookup.shift) == 0 && largest <= lookup.span && !may_be_apart;
}

template <class F, bool Masked, bool Tabled>
struct Pairs {
    static constexpr int OTHERS = 2 + Masked;

    const typename F::Args& a;
    Adder<F>& adder;
    const typename F::Place origin;
    u32* const table = static_cast<u32*>(shared_memory());
    const u32 columns = u32(a.settings.table_columns);

    __device__ void add(u32 first, u32 second) {
        if constexpr (Tabled) {
            // The lanes are merged only if this is a literal 1.
            atomicAdd(table + first * columns + second, 1u);
        } else {
            u32 bins[F::BINNINGS] = {first, second};
            if (F::template bin<OTHERS>(a, origin, bins) < OUTSIDE) adder.add(bins, 1);
        }
    }

    __device__ void add_table() {
        for (u32 cell = threadIdx.x; cell < a.settings.table_rows * columns; cell += blockDim.x) {
            u32 bins[F::BINNINGS] = {cell / columns, cell % columns};
            if (table[cell] == 0 || F::template bin<OTHERS>(a, origin, bins) >= OUTSIDE) continue;
#pragma unroll
            for (int p = 0; p < F::PROJECTIONS; ++p) {
                const u32 position = position_in(a.projections[p], bins);
                if (position != OUTSIDE) Adder<F>::add_to_storage(a.projections[p], position, {table[cell], 0, 0, 0});
            }
        }
    }
};

template <class F, bool Masked, bool Tabled>
__global__ void __launch_bounds__(MAX_THREADS, 2) fill_pairs(const typename F::Args a) {
    using First = typename F::template Axis<0>;
    using Second = typename F::template Axis<1>;
    using T = typename First::Item;
    using P = typename Second::Item;
    constexpr int ROWS = 16 / (sizeof(T) > sizeof(P) ? sizeof(T) : sizeof(P));

    const Settings& settings = a.settings;
    const u64 first_row = blockIdx.x / settings.blocks_in_run * settings.run;
    const u64 thread = blockIdx.x % settings.blocks_in_run * blockDim.x + threadIdx.x;
    const u64 threads = settings.blocks_in_run * blockDim.x;
    const u64 groups = (settings.run - settings.head) / ROWS;
    const u64 first_grouped = first_row + settings.head;

    u32* const table = static_cast<u32*>(shared_memory());
    for (u32 cell = threadIdx.x; cell < settings.table_rows * settings.table_columns; cell += blockDim.x) table[cell] = 0;
    Adder<F> adder(a);
    Pairs<F, Masked, Tabled> pairs{a, adder, typename F::Place(a.shape, first_row)};

    Group<T, ROWS> next_firsts;
    Group<P, ROWS> next_seconds;
    if (thread < groups) {
        next_firsts = load_group<T, ROWS>(a.binnings[0].data, first_grouped + thread * ROWS);
        next_seconds = load_group<P, ROWS>(a.binnings[1].data, first_grouped + thread * ROWS);
    }
    for (u64 group = thread; group < groups; group += threads) {
        const u64 start = first_grouped + group * ROWS;
        const Group<T, ROWS> firsts = next_firsts;
        const Group<P, ROWS> seconds = next_seconds;
        // The next group is on its way while this one is added.
        if (group + threads < groups) {
            next_firsts = load_group<T, ROWS>(a.binnings[0].data, start + threads * ROWS);
            next_seconds = load_group<P, ROWS>(a.binnings[1].data, start + threads * ROWS);
        }
        if constexpr (!Masked && First::is_range && Second::is_range) {
            if (are_bins(firsts, a.binnings[0].lookup) && are_bins(seconds, a.binnings[1].lookup)) {
#pragma unroll
                for (int i = 0; i < ROWS; ++i) pairs.add(u32(as_integer(firsts[i]).word), u32(as_integer(seconds[i]).word));
                continue;
            }
        }

        Group<u8, ROWS> mask;
        if constexpr (Masked) mask = load_group<u8, ROWS>(a.binnings[2].data, start);
        u32 outside = 0;
#pragma unroll
        for (int i = 0; i < ROWS; ++i) {
            if (Masked && !mask[i]) continue;
            const u32 first = First::of(a.binnings[0], firsts[i]);
            const u32 second = Second::of(a.binnings[1], seconds[i]);
            const u32 highest = first > second ? first : second;
            if (highest < OUTSIDE) pairs.add(first, second);
            outside |= u32(highest == OUTSIDE) << i;
        }
#pragma unroll 1
        for (int i = 0; outside >> i; ++i) {
            if (outside >> i & 1) adder.take(typename F::Place(a.shape, start + i), start + i);
        }
    }

    for (u64 i = thread; i < settings.run - groups * ROWS; i += threads) {
        const u64 number = first_row + (i < settings.head ? i : i + groups * ROWS);
        adder.take(typename F::Place(a.shape, number), number);
    }
    adder.finish();
    if constexpr (Tabled) pairs.add_table();
}
