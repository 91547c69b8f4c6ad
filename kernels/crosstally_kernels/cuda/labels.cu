// Count labels against labels, or against scores and a threshold, in one pass. plan.py says where a row is counted.
#include "counter.cuh"

// Whether every value is its own class index. Testing the largest takes one instruction a row, and one-byte
// labels leave time for very few.
template <class T, int Rows>
__device__ bool is_plain(const Group<T, Rows>& group, const Lookup& lookup) {
    using Word = decltype(as_label(T{}).word);
    decltype(Word{} + 0u) largest = 0;
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
        const auto word = as_label(group[i]).word;
        largest = word > largest ? word : largest;
    }
    const bool may_be_ignored = lookup.ignoring && Word(lookup.ignore) <= largest;
    return (lookup.first | lookup.shift) == 0 && largest <= lookup.span && !may_be_ignored;
}

// Count a row if it is ordinary. Returns false if it still has to be settled.
template <bool Tables, class T, class P, class W, class C>
__device__ bool count_ordinary(T truth, P pred, W weight, const Arguments& a, C& counter) {
    const u32 row = truth_class<Tables>(truth, a);
    const u32 column = predicted_class<Tables>(pred, a);
    const auto w = as_weight(weight);
    const bool ordinary = row < counter.k && column < counter.k && w.valid;
    if (ordinary) counter.add(row, column, w.amount);
    return ordinary || row == IGNORED;
}

// Read one row, wherever it lies. Its group has already counted it if it is ordinary and `counted` is set.
template <class T, class P, class W, bool Tables, class C>
__device__ void count_row(u64 at, bool counted, const Arguments& a, C& counter) {
    const Place place(a, at);
    if (is_masked(a, place)) return;
    const T truth = item<T>(a.truth, place.truth);
    const P pred = item<P>(a.pred, place.pred);
    const u32 column = predicted_class<Tables>(pred, a);
    counter.take(at, place, truth_class<Tables>(truth, a), column, raw_bits(truth), raw_bits(pred), counted);
}

template <class T, class P, class W, bool Masked, bool Tables, bool Margins, bool Whole, bool Sliced>
__global__ void __launch_bounds__(MAX_THREADS, 2) count_labels(const Arguments a) {
    constexpr int ROWS = 16 / (sizeof(T) > sizeof(P) ? sizeof(T) : sizeof(P));
    Counter<W, Margins, Whole, Sliced> counter(a);

    Group<T, ROWS> truth, next_truth;
    Group<P, ROWS> pred, next_pred;
    u64 group = grid_thread();
    // Rows with slices are read one at a time, below.
    if (!Sliced && group < a.groups) {
        next_truth = load_group<T, ROWS>(a.truth, a.head + group * ROWS);
        next_pred = load_group<P, ROWS>(a.pred, a.head + group * ROWS);
    }
    while (!Sliced && group < a.groups) {
        const u64 start = a.head + group * ROWS;
        truth = next_truth, pred = next_pred;
        // The next group is on its way while this one is counted.
        group += grid_threads();
        if (group < a.groups) {
            next_truth = load_group<T, ROWS>(a.truth, a.head + group * ROWS);
            next_pred = load_group<P, ROWS>(a.pred, a.head + group * ROWS);
        }
        if constexpr (!Masked && !Tables && is_absent<W> && !is_float<T> && !is_float<P>) {
            if (is_plain(truth, a.truth_classes) && is_plain(pred, a.pred_classes)) {
#pragma unroll
                for (int i = 0; i < ROWS; ++i) {
                    counter.add(u32(as_label(truth[i]).word), u32(as_label(pred[i]).word), 1);
                }
                continue;
            }
        }
        Group<u8, ROWS> live;
        if (Masked) live = load_group<u8, ROWS>(a.where, start);
        bool settled = true;
#pragma unroll
        for (int i = 0; i < ROWS; ++i) {
            if (Masked && !live[i]) continue;
            settled &= count_ordinary<Tables>(truth[i], pred[i], item<W>(a.weights, start + i), a, counter);
        }
        if (!settled) {
#pragma unroll 1
            for (int i = 0; i < ROWS; ++i) count_row<T, P, W, Tables>(start + i, true, a, counter);
        }
    }

    const u64 grouped = a.groups * ROWS;
    for (u64 i = grid_thread(); i < a.rows - grouped; i += grid_threads()) {
        count_row<T, P, W, Tables>(i < a.head ? i : i + grouped, false, a, counter);
    }
    counter.finish();
}
