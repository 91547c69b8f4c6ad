// Collect the labels of the rows that will be counted, so that only they have to leave the device.
// `sheet` holds a hash set for each side: `classes` slots, a power of two, then a flag for the label 0.
// `status->faults` is set if a set is too crowded, and the host then tries a larger one.
#include "values.cuh"

constexpr u32 MAX_PROBES = 128;

__device__ inline void insert(u64 label, u64* set, const Arguments& a) {
    const u64 mask = a.classes - 1, hash = (label ^ label >> 32) * 0x9E3779B97F4A7C15ull >> 32;
    const u64 key = label ? label : 1;
    for (u32 probe = 0; probe < MAX_PROBES; ++probe) {
        u64* slot = set + (label ? (hash + probe * (probe + 1) / 2) & mask : a.classes);
        // A slot is written once, so a stale read can only be 0, which the atomic then corrects.
        u64 found = __ldca(slot);
        if (found == 0) found = atomicCAS(slot, 0ull, key);
        if (found == 0 || found == key) return;
    }
    atomicMax(&a.status->faults, 1ull);
}

template <class T, class P>
__global__ void __launch_bounds__(MAX_THREADS, 2) discover_labels(const Arguments a) {
    u64* const truths = static_cast<u64*>(a.sheet);
    u64* const predictions = truths + a.classes + 1;
    u32 step = 0;
    for (u64 at = grid_thread(); at < a.rows; at += grid_threads()) {
        if (++step % 16 == 0 && __ldcg(&a.status->faults)) return;
        const Place place(a, at);
        if (is_masked(a, place)) continue;
        const auto truth = as_label(item<T>(a.truth, place.truth));
        const auto pred = as_label(item<P>(a.pred, place.pred));
        if (truth.problem || is_ignored(truth, a.truth_classes)) continue;
        const bool answered = !pred.problem && !is_ignored(pred, a.pred_classes);
        if (answered || a.unanswered) insert(truth.word, truths, a);
        if (answered) insert(pred.word, predictions, a);
    }
}
