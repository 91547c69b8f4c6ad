// What the host passes to a kernel and reads back. `arguments.py` mirrors these structs field for field.
// CuPy checks no argument, so every field takes 8 bytes and there is no padding to get wrong.
#pragma once

// NVRTC has no <cstdint>.
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

constexpr int MAX_THREADS = 512;
// As in contract.py.
constexpr u32 OUTSIDE = ~1u;
constexpr u32 APART = ~0u;

// As in contract.py. Other binnings than that of integers use some of its fields.
struct Lookup {
    u64 first;
    u64 span;
    u64 shift;
    const u32* table;
    const u64* keys;  // Sorted as unsigned integers of the column's width.
    u64 other;
    u64 has_apart;
    u64 apart;
};

template <int Dims>
struct Binning {
    const void* data;
    u64 constant;  // The bits of a threshold, or the first of some positions.
    u64 tag;       // What a note calls this binning and the type of its column.
    Lookup lookup;
    i64 strides[Dims];  // In items. They may be zero or negative.
};

struct Term {
    u32 limit;
    u32 stride;
};

template <int Binnings>
struct Projection {
    u64 cells;
    u64 slots;        // The cells that a block keeps in shared memory,
    u64 shared_word;  // from this word on.
    u64* rows;        // Each channel's cells, or null.
    void* weight;
    double* squares;
    double* estimate;
    Term terms[Binnings];
};

// Of the rows that were outside an axis.
struct Notes {
    u64 rows;
    u64 first_row_inverted;  // ~row, so that cleared memory means none and the maximum is the first.
    u64 tag;                 // From here on, any one of them.
    u64 value;
    u64 row;
};

struct Settings {
    u64 rows;
    u64 first_row;  // Notes count rows from here.
    Notes* notes;

    u64 run;            // For pairs: the rows that share their other bins,
    u64 blocks_in_run;  // and the blocks that share those.
    u64 head;           // The rows of a run before its first aligned group.
    u64 table_rows;     // The bins of each side, if a table of their pairs fits in shared memory.
    u64 table_columns;

    u64 width;  // For scores: how many a row has.
    i64 class_stride;
    i64 first_score;  // The offsets between which memory belongs to the scores.
    i64 end_of_scores;
    u64 team;      // The threads that share a row: a power of two.
    u64 nan_wins;  // Whether a NaN is the highest score. Otherwise the winner of its row is `width`.

    u64* sets;  // For discovery.
    u64 set_size;
};

template <int Dims, int Binnings, int Projections>
struct Arguments {
    Settings settings;
    u64 shape[Dims];
    Binning<Dims> binnings[Binnings];
    Projection<Binnings> projections[Projections];
};
