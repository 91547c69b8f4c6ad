// The types of data, and how they are read.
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

template <class T>
__device__ T item(const void* data, i64 at) {
    return static_cast<const T*>(data)[at];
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
__device__ Group<T, Size> load_group(const void* data, i64 at) {
    return *reinterpret_cast<const Group<T, Size>*>(static_cast<const T*>(data) + at);
}

__device__ inline u64 grid_thread() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline u64 grid_threads() { return u64(gridDim.x) * blockDim.x; }

// The units of work that one block takes. They are consecutive, so that the block meets few slices or samples.
struct Share {
    u64 start;
    u64 stop;

    __device__ explicit Share(u64 units, u64 multiple) {
        const u64 each = (units + gridDim.x * multiple - 1) / (gridDim.x * multiple) * multiple;
        start = blockIdx.x * each;
        stop = start + each < units ? start + each : units;
    }
};
