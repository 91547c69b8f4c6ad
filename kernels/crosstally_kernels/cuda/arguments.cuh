// What the host passes to a kernel and reads back. `arguments.py` mirrors these structs field for field.
// CuPy checks no argument, so every field takes 8 bytes and there is no padding to get wrong.
#pragma once

// NVRTC has no <cstdint>.
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

constexpr int DIMS = 5;
constexpr int MAX_THREADS = 512;
constexpr int SHARED_NEAR_MISSES = 32;

// One value for each row. Strides are in items, and may be zero or negative.
struct Column {
    const void* data;
    u64 dtype;  // Its place in the host's list of types. Only that of the slices is not a template parameter.
                // Slices without data stand for the positions along an axis, and this is then the first.
    i64 strides[DIMS];
};

// How one side's values map to classes: as in plan.py, or, with `keys`, by a search of span + 1 sorted values.
struct Lookup {
    u64 first;
    u64 span;
    u64 shift;
    const u32* table;
    const u64* keys;
    u64 ignoring;
    u64 ignore;
};

struct Status {
    u64 faults;
    u64 first_fault_inverted;  // ~row, so that cleared memory means none and the maximum is the first.
    u64 fault_column;          // From here on, any one fault: 1 for the truth, 2 the prediction, 3 the weight, 4 the slice.
    u64 fault_dtype;
    u64 fault_value;
    u64 fault_row;
    double weight;  // The sum of the integer weights, which shows if a counter has wrapped.
};

struct Arguments {
    Column truth;
    Column pred;
    Column where;
    Column weights;
    Column slices;
    u64 dims;
    u64 shape[DIMS];
    u64 rows;
    u64 head;    // The rows before the first aligned group.
    u64 groups;  // The number of groups that can be read with one load per column.
    Lookup truth_classes;
    Lookup pred_classes;
    Lookup slice_positions;
    u64 sliced;  // A row whose slice is NaN is counted in the last one.
    u64 classes;
    u64 matrices;
    u64 dropped;  // Where the counters of the dropped rows begin, after the matrices.
    u64 unanswered;
    u64 halt;
    u64 shared_counters;  // `dropped` if all the matrices are in shared memory; otherwise that much of the diagonal.
    u64 width;  // From here to `near_misses`, for scores only: how many a row has.
    i64 class_stride;
    i64 first_score;  // The offsets between which memory belongs to the scores.
    i64 end_of_scores;
    u64 team;  // The threads that share a row: a power of two.
    u64 thresholded;
    u64 threshold;  // Bits, in the format of the scores.
    u64 positive;
    u64 top_label;    // For the grid: count only each row's highest score, as a positive if its class is the true one.
    u64 near_misses;  // For each slice. Their counters follow those of the dropped rows.
    void* sheet;
    Status* status;
};
