// Count scores on the grid of a sweep, which grid.py lays down.
//
// Another launch on the same rows records what is wrong with any, so this one only passes over those. The directory
// of pages is `pred_classes.table`, and the bits of mantissa are `pred_classes.shift`.
#include "values.cuh"

constexpr i64 PLAIN = 2048, ZERO = 4096, FOLDED = 5120;

__device__ inline i64 bin_of(double score, u32 bits) {
    if (score == 0) return ZERO << bits;
    const bool folded = score >= 0.5 && score < 2;
    const i64 word = __double_as_longlong(folded ? score - 1 : score);
    const i64 key = (word < 0 ? -(word & 0x7FFFFFFFFFFFFFFF) : word) >> (52 - bits);
    return key + ((folded ? FOLDED : PLAIN) << bits);
}

template <class T, class S, class W>
__global__ void __launch_bounds__(MAX_THREADS, 2) count_bins(const Arguments a) {
    using Total = decltype(as_weight(W{}).amount + u64{});
    const u32 bits = u32(a.pred_classes.shift), width = u32(a.width);
    // A page has a column for each class of each slice, or for the top label of each slice.
    const u32 columns = a.top_label ? 1 : width;
    // The counter that this thread met last is summed in registers, so that saturated scores do not queue on it.
    u64 held_at = 0;
    Total held = 0;
    for (u64 at = grid_thread(); at < a.rows; at += grid_threads()) {
        const Place place(a, at);
        if (is_masked(a, place)) continue;
        const u32 row = truth_class<true>(item<T>(a.truth, place.truth), a);
        const auto weight = as_weight(item<W>(a.weights, place.weights));
        const u64 slice = a.sliced ? slice_of(a, slice_key(a, place.slices)) : 0;
        bool counted = row < a.classes && weight.valid;
        u32 winner = 0;
        double best = 0;
        for (u32 c = 0; counted && c < width; ++c) {
            const S score = item<S>(a.pred, place.pred + c * a.class_stride);
            counted = !score.is_nan();
            if (c == 0 || score.exact() > best) winner = c, best = score.exact();
        }
        for (u32 column = 0; counted && column < columns; ++column) {
            const u32 c = a.top_label ? winner : column;
            const i64 bin = bin_of(item<S>(a.pred, place.pred + c * a.class_stride).exact(), bits);
            const u64 page = a.pred_classes.table[bin >> bits], within = bin & ((1 << bits) - 1);
            const u64 first = ((page * a.matrices + slice) * columns + column) << bits;
            const u64 counter = 2 * (first + within) + (row == (width == 1 ? a.positive : c));
            if (counter != held_at) {
                if (held != 0) atomicAdd(static_cast<Total*>(a.sheet) + held_at, held);
                held_at = counter, held = 0;
            }
            held += weight.amount;
        }
    }
    if (held != 0) atomicAdd(static_cast<Total*>(a.sheet) + held_at, held);
}
