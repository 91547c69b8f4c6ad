// The types of data, and how a value becomes a class.
#pragma once
#include "arguments.cuh"

// Integer labels arrive as the unsigned type of their size. These are the other types.
struct Absent {};
struct Bool {
    u8 bits;
};
// Floats are handled as bits, because CuPy compiles with -ftz=true and NVRTC has no half types of its own.
template <class Bits, int Mantissa>
struct Float {
    Bits bits;
    static constexpr int SIZE = 8 * sizeof(Bits);
    static constexpr Bits MAGNITUDE = Bits(~Bits(0)) >> 1;
    static constexpr Bits INFINITE = MAGNITUDE >> Mantissa << Mantissa;

    __device__ bool is_nan() const { return Bits(bits & MAGNITUDE) > INFINITE; }

    __device__ double exact() const {
        if constexpr (SIZE == 64) {
            return __longlong_as_double(i64(bits));
        } else {
            constexpr int BIAS = (INFINITE >> Mantissa) / 2;
            const u64 sign = u64(bits >> (SIZE - 1)) << 63, magnitude = bits & MAGNITUDE;
            const u64 wide = sign | magnitude << (52 - Mantissa);
            if (magnitude >= INFINITE) return __longlong_as_double(i64(wide | 0x7FFull << 52));
            // The bits, moved into a double, are the value times 2^(BIAS - 1023); subnormal ones too.
            return __longlong_as_double(i64(wide)) * __longlong_as_double(i64(2046 - BIAS) << 52);
        }
    }
};
using Half = Float<u16, 10>;
using BFloat = Float<u16, 7>;
using Single = Float<u32, 23>;
using Double = Float<u64, 52>;

// An unsigned integer that sorts like the float, from 0 for minus infinity. Both zeros have one key, and a NaN of either
// sign lies above infinity. With 16-bit scores the bus leaves time for about nine instructions each, so the bits go
// to the top of a word, where the sign is one comparison and NaN needs no test of its own.
template <class S>
struct Order {
    using Key = decltype(S::bits + 0u);
    static constexpr int SHIFT = 8 * (sizeof(Key) - sizeof(S));
    static constexpr Key SIGN = Key(1) << (8 * sizeof(Key) - 1), ZERO = Key(S::INFINITE) << SHIFT;

    __device__ static Key key(S score) {
        const Key word = Key(score.bits) << SHIFT;
        return word < SIGN ? ZERO + word : ZERO + SIGN - word;
    }

    __device__ static bool is_nan(Key key) { return key > 2 * ZERO; }
};

template <class T> constexpr bool is_float = false;
template <class Bits, int Mantissa> constexpr bool is_float<Float<Bits, Mantissa>> = true;
template <class T> constexpr bool is_absent = false;
template <> constexpr bool is_absent<Absent> = true;

template <class T> __device__ u64 raw_bits(T value) { return u64(value); }
template <class Bits, int Mantissa> __device__ u64 raw_bits(Float<Bits, Mantissa> value) { return value.bits; }
__device__ inline u64 raw_bits(Bool value) { return value.bits != 0; }
__device__ inline u64 raw_bits(Absent) { return 0; }

// Class indices that stand for no class. No option excuses a REFUSED value, such as a fraction.
constexpr u32 INVALID = ~2u, IGNORED = ~1u, REFUSED = ~0u;

// A label as an unsigned integer, unless `problem` is set.
template <class Word>
struct Label {
    Word word;
    u32 problem;
};

template <class T> __device__ Label<T> as_label(T value) { return {value, 0}; }
__device__ inline Label<u8> as_label(Bool value) { return {u8(value.bits != 0), 0}; }
template <class Bits, int Mantissa>
__device__ Label<u64> as_label(Float<Bits, Mantissa> value) {
    const double x = value.exact();
    if (value.is_nan()) return {0, INVALID};
    if (!(x >= -0x1p63 && x < 0x1p63) || double(i64(x)) != x) return {0, REFUSED};
    return {u64(i64(x)), 0};
}

template <class Word>
__device__ bool is_ignored(Label<Word> label, const Lookup& lookup) {
    return lookup.ignoring && label.word == Word(lookup.ignore);
}

template <bool Tables, class Word>
__device__ u32 class_of(Label<Word> label, const Lookup& lookup, u32 classes) {
    if (label.problem) return label.problem;
    // The subtraction wraps, so one comparison tests both ends of the range.
    const Word offset = Word(label.word - Word(lookup.first));
    const bool inside = offset <= Word(lookup.span);
    if (!Tables || !lookup.table) return inside ? u32(offset) + u32(lookup.shift) : INVALID;
    if (lookup.keys) {
        u64 low = 0;
        for (u64 high = lookup.span; low < high;) {
            const u64 middle = (low + high) / 2;
            if (lookup.keys[middle] < label.word) low = middle + 1; else high = middle;
        }
        return lookup.keys[low] == label.word ? lookup.table[low] : INVALID;
    }
    const u32 index = inside ? lookup.table[offset] : classes;
    return index < classes ? index : index == classes ? INVALID : IGNORED;
}

template <bool Tables, class T>
__device__ u32 truth_class(T value, const Arguments& a) {
    const auto label = as_label(value);
    if (!label.problem && is_ignored(label, a.truth_classes)) return IGNORED;
    return class_of<Tables>(label, a.truth_classes, u32(a.classes));
}

// A prediction is a label, or a score that is compared with a threshold.
template <bool Tables, class P>
__device__ u32 predicted_class(P value, const Arguments& a) {
    if constexpr (is_float<P>) {
        if (a.thresholded) {
            const auto key = Order<P>::key(value), lowest = Order<P>::key(P{decltype(P::bits)(a.threshold)});
            return Order<P>::is_nan(key) ? INVALID : u32(a.positive) ^ (key < lowest);
        }
    }
    return class_of<Tables>(as_label(value), a.pred_classes, u32(a.classes));
}

// What a row adds. Integer weights arrive with their sign, and add up as u64.
template <class Amount>
struct Weight {
    Amount amount;
    bool valid;
};

__device__ inline Weight<u32> as_weight(Absent) { return {1, true}; }
__device__ inline Weight<u64> as_weight(Bool value) { return {raw_bits(value), true}; }
template <class T> __device__ Weight<u64> as_weight(T value) { return {u64(value), i64(value) >= 0}; }
template <class Bits, int Mantissa>
__device__ Weight<double> as_weight(Float<Bits, Mantissa> value) {
    const double x = value.exact();
    return {x, x >= 0 && x <= 0x1.fffffffffffffp1023};
}

// A row's place in every column, from its number in C order.
struct Place {
    i64 truth = 0, pred = 0, where = 0, weights = 0, slices = 0;

    __device__ Place(const Arguments& a, u64 row) {
#pragma unroll
        for (int d = DIMS - 1; d >= 0; --d) {
            if (d >= int(a.dims)) continue;
            const u64 outer = d ? row / a.shape[d] : 0;
            const i64 i = i64(row - outer * a.shape[d]);
            truth += i * a.truth.strides[d];
            pred += i * a.pred.strides[d];
            where += i * a.where.strides[d];
            weights += i * a.weights.strides[d];
            slices += i * a.slices.strides[d];
            row = outer;
        }
    }

    // The place `steps` further along the innermost axis.
    __device__ Place along(const Arguments& a, i64 steps) const {
        Place moved = *this;
#pragma unroll
        for (int d = 0; d < DIMS; ++d) {
            if (d != int(a.dims) - 1) continue;
            moved.truth += steps * a.truth.strides[d], moved.pred += steps * a.pred.strides[d];
            moved.where += steps * a.where.strides[d], moved.weights += steps * a.weights.strides[d];
            moved.slices += steps * a.slices.strides[d];
        }
        return moved;
    }
};

template <class T>
__device__ T item(const Column& column, i64 at) {
    if constexpr (is_absent<T>) return {}; else return static_cast<const T*>(column.data)[at];
}

// Consecutive items, read with one load. Narrow ones stay packed: left to itself, the compiler spends more
// instructions on moving bytes between registers than on counting them.
template <class T, int Size, bool Packed = (sizeof(T) < 4 && sizeof(T) * Size >= 4)>
struct alignas(sizeof(T) * Size) Group {
    T items[Size];
    __device__ T operator[](int i) const { return items[i]; }
};

template <class T, int Size>
struct alignas(sizeof(T) * Size) Group<T, Size, true> {
    u32 words[sizeof(T) * Size / 4];
    __device__ T operator[](int i) const {
        const u32 word = words[i * sizeof(T) / 4] >> (i * sizeof(T) % 4 * 8);
        if constexpr (sizeof(T) == 1) return T{u8(word)}; else return T{u16(word)};
    }
};

template <class T, int Size>
__device__ Group<T, Size> load_group(const Column& column, i64 at) {
    return *reinterpret_cast<const Group<T, Size>*>(static_cast<const T*>(column.data) + at);
}

// A row's slice. Its type is chosen at run time, so that slices do not multiply the kernels by ten.
struct Key {
    u32 position;
    u64 bits;
    bool missing;
};

template <class T>
__device__ Key key_as(const Arguments& a, i64 at) {
    const T value = item<T>(a.slices, at);
    const auto label = as_label(value);
    return {class_of<true>(label, a.slice_positions, u32(a.matrices)), raw_bits(value), label.problem == INVALID};
}

__device__ inline u32 slice_of(const Arguments& a, Key key) {
    return key.position < INVALID ? key.position : u32(a.matrices) - 1;
}

__device__ inline Key slice_key(const Arguments& a, i64 at) {
    if (!a.slices.data) return {u32(a.slices.dtype + at), 0, false};
    switch (a.slices.dtype) {
        case 0: return key_as<Bool>(a, at);
        case 1: case 5: return key_as<u8>(a, at);
        case 2: case 6: return key_as<u16>(a, at);
        case 3: case 7: return key_as<u32>(a, at);
        case 4: case 8: return key_as<u64>(a, at);
        case 9: return key_as<Half>(a, at);
        case 10: return key_as<BFloat>(a, at);
        case 11: return key_as<Single>(a, at);
        default: return key_as<Double>(a, at);
    }
}

__device__ inline bool is_masked(const Arguments& a, const Place& place) {
    return a.where.data && !item<u8>(a.where, place.where);
}

__device__ inline u64 grid_thread() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline u64 grid_threads() { return u64(gridDim.x) * blockDim.x; }
