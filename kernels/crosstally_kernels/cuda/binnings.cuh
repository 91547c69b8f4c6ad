// The binnings of contract.py. Each is a type, so that a list of them compiles to straight code.
//
// A binning has `bin`, and for notes and discovery `bits`, its row's value. A source gives a lookup its integers.
#pragma once
#include "values.cuh"

// A row's index along each dimension, from its number in C order; and what a search of its scores has found.
template <int Dims>
struct Row {
    i64 index[Dims];
    u32 winner = 0;
    u32 rank = 0;

    __device__ Row(const u64 (&shape)[Dims], u64 number) {
#pragma unroll
        for (int d = Dims - 1; d > 0; --d) {
            // A division in 32 bits takes a fraction of the time.
            const u64 outer = (number | shape[d]) >> 32 ? number / shape[d] : u32(number) / u32(shape[d]);
            index[d] = i64(number - outer * shape[d]);
            number = outer;
        }
        index[0] = i64(number);
    }

    // The row so many steps further along the innermost dimension.
    __device__ Row further(u32 steps) const {
        Row moved = *this;
        moved.index[Dims - 1] += steps;
        return moved;
    }

    __device__ i64 offset(const Binning<Dims>& binning) const {
        i64 found = 0;
#pragma unroll
        for (int d = 0; d < Dims; ++d) found += index[d] * binning.strides[d];
        return found;
    }
};

enum class Kind : u32 { WHOLE, MISSING, FRACTION };

// A value as an unsigned integer, if it is whole.
template <class Word>
struct Integer {
    Word word;
    Kind kind;
};

template <class T> __device__ Integer<T> as_integer(T value) { return {value, Kind::WHOLE}; }
__device__ inline Integer<u8> as_integer(Bool value) { return {u8(value.bits != 0), Kind::WHOLE}; }

template <class Bits, int Mantissa>
__device__ Integer<u64> as_integer(Float<Bits, Mantissa> value) {
    const double x = value.exact();
    if (value.is_nan()) return {0, Kind::MISSING};
    if (!(x >= -0x1p63 && x < 0x1p63) || double(i64(x)) != x) return {0, Kind::FRACTION};
    return {u64(i64(x)), Kind::WHOLE};
}

// Sources.

template <class T>
struct Column {
    using Item = T;
    template <class B, class R>
    __device__ static T read(const B& b, const R& row) { return item<T>(b.data, row.offset(b)); }
    template <class B>
    __device__ static T value(const B&, T read) { return read; }
};

// 0 for a score below the threshold, 1 for one that reaches it, and 2 for NaN.
template <class S>
struct Cut : Column<S> {
    template <class B>
    __device__ static u32 value(const B& b, S score) {
        const auto key = Order<S>::key(score);
        return Order<S>::is_nan(key) ? 2 : key >= Order<S>::key(S{decltype(S::bits)(b.constant)});
    }
};

struct Along : Column<u64> {
    template <class B, class R>
    __device__ static u64 read(const B& b, const R& row) { return b.constant + row.offset(b); }
};

struct Winner : Column<u32> {
    template <class B, class R>
    __device__ static u32 read(const B&, const R& row) { return row.winner; }
};

struct Rank : Column<u32> {
    template <class B, class R>
    __device__ static u32 read(const B&, const R& row) { return row.rank; }
};

// Binnings.

template <class Source>
struct Reading {
    using Item = typename Source::Item;
    template <class B, class R>
    __device__ static u64 bits(const B& b, const R& row) { return raw_bits(Source::value(b, Source::read(b, row))); }
    // What discovery collects of a row that is outside this axis.
    template <class B, class R>
    __device__ static Integer<u64> key(const B& b, const R& row) {
        const auto integer = as_integer(Source::value(b, Source::read(b, row)));
        return {u64(integer.word), integer.kind};
    }
};

template <class Source, bool HasTable>
struct Looked : Reading<Source> {
    static constexpr bool is_range = !HasTable && !is_float<typename Source::Item>;

    template <class B>
    __device__ static u32 of(const B& b, typename Source::Item read) {
        const Lookup& lookup = b.lookup;
        const auto integer = as_integer(Source::value(b, read));
        using Word = decltype(integer.word);
        if (integer.kind != Kind::WHOLE) return integer.kind == Kind::MISSING ? u32(lookup.other) : OUTSIDE;
        if (lookup.has_apart && integer.word == Word(lookup.apart)) return APART;
        if (HasTable && lookup.keys) {
            u64 low = 0;
            for (u64 high = lookup.span; low < high;) {
                const u64 middle = (low + high) / 2;
                if (lookup.keys[middle] < integer.word) low = middle + 1; else high = middle;
            }
            return lookup.keys[low] == integer.word ? lookup.table[low] : u32(lookup.other);
        }
        // The subtraction wraps, so one comparison tests both ends of the range.
        const Word offset = Word(integer.word - Word(lookup.first));
        if (offset > Word(lookup.span)) return u32(lookup.other);
        return HasTable ? lookup.table[offset] : u32(offset) + u32(lookup.shift);
    }

    template <class B, class R>
    __device__ static u32 bin(const B& b, const R& row, const u32*) { return of(b, Source::read(b, row)); }
};

// buckets.py lays down the hash. The span is one less than the number of buckets.
template <class Source>
struct Hashed : Reading<Source> {
    template <class B, class R>
    __device__ static u32 bin(const B& b, const R& row, const u32*) {
        u64 mixed = u64(i64(as_integer(Source::read(b, row)).word));
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9ull;
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBull;
        return u32(mixed >> 56) & u32(b.lookup.span);
    }
};

// grid.py lays down the grid. The shift is its bits of mantissa, and the table its pages.
template <class S>
struct OnGrid : Reading<Column<S>> {
    static constexpr i64 PLAIN = 2048;
    static constexpr i64 ZERO = 4096;
    static constexpr i64 FOLDED = 5120;

    template <class B, class R>
    __device__ static u32 number(const B& b, const R& row) {
        const S read = Column<S>::read(b, row);
        const double score = read.exact();
        const u32 bits = u32(b.lookup.shift);
        if (score == 0 || read.is_nan()) return u32(ZERO << bits);
        const bool is_folded = score >= 0.5 && score < 2;
        const i64 word = __double_as_longlong(is_folded ? score - 1 : score);
        const i64 key = (word < 0 ? -(word & 0x7FFFFFFFFFFFFFFF) : word) >> (52 - bits);
        return u32(key + ((is_folded ? FOLDED : PLAIN) << bits));
    }

    template <class B, class R>
    __device__ static u32 bin(const B& b, const R& row, const u32*) {
        const u32 found = number(b, row);
        const u32 bits = u32(b.lookup.shift);
        const u32 page = b.lookup.table[found >> bits];
        return page == OUTSIDE ? OUTSIDE : page << bits | (found & ((1u << bits) - 1));
    }

    template <class B, class R>
    __device__ static Integer<u64> key(const B& b, const R& row) {
        return {number(b, row) >> b.lookup.shift, Kind::WHOLE};
    }
};

// The span is the number of edges, and the keys are their bits as doubles.
template <class S>
struct BetweenEdges : Reading<Column<S>> {
    template <class B, class R>
    __device__ static u32 bin(const B& b, const R& row, const u32*) {
        const S read = Column<S>::read(b, row);
        if (read.is_nan()) return u32(b.lookup.span) + 1;
        const double score = read.exact();
        u32 exceeded = 0;
        for (u32 most = u32(b.lookup.span); exceeded < most;) {
            const u32 middle = (exceeded + most) / 2;
            if (score > __longlong_as_double(i64(b.lookup.keys[middle]))) exceeded = middle + 1; else most = middle;
        }
        return exceeded;
    }
};

// Integer weights arrive with their sign, and add up as u64.
template <class T> __device__ u64 as_amount(T value) { return u64(value); }
__device__ inline u64 as_amount(Bool value) { return raw_bits(value); }
template <class Bits, int Mantissa> __device__ double as_amount(Float<Bits, Mantissa> value) { return value.exact(); }

template <class W>
struct Weighed : Reading<Column<W>> {
    template <class B, class R>
    __device__ static u32 bin(const B& b, const R& row, const u32*) {
        const auto amount = as_amount(Column<W>::read(b, row));
        if constexpr (is_float<W>) {
            if (!(amount >= 0 && amount <= 0x1.fffffffffffffp1023)) return u32(b.lookup.other);
            return amount < 0x1p52 && double(i64(amount)) != amount;
        } else {
            return i64(amount) < 0 ? u32(b.lookup.other) : 0;
        }
    }

    template <class B, class R>
    __device__ static Integer<u64> key(const B&, const R&) { return {0, Kind::MISSING}; }
};

// An outcome. The span is the size of both axes.
template <int First, int Second>
struct Compared : Reading<Rank> {
    template <class B, class R>
    __device__ static u32 bin(const B& b, const R&, const u32* bins) {
        const u32 size = u32(b.lookup.span);
        return bins[First] >= size || bins[Second] >= size ? 2 : bins[First] == bins[Second];
    }
};

template <int N, class First, class... Others> struct Nth : Nth<N - 1, Others...> {};
template <class First, class... Others> struct Nth<0, First, Others...> { using Type = First; };

// A fill. Its weights have the type `W`, and are the column of the binning `WeightsAt`.
template <int Dims, int Projections, class W, int WeightsAt, class... Binnings>
struct Fill {
    static constexpr int BINNINGS = sizeof...(Binnings);
    static constexpr int PROJECTIONS = Projections;
    using Args = Arguments<Dims, BINNINGS, Projections>;
    using Place = Row<Dims>;
    using Weight = W;
    template <int N> using Axis = typename Nth<N, Binnings...>::Type;

    // Give a row its bins from the binning `From` on, and return the highest of all.
    template <int From = 0>
    __device__ static u32 bin(const Args& a, const Place& row, u32 (&bins)[BINNINGS]) {
        if constexpr (From < BINNINGS) {
            bins[From] = Axis<From>::bin(a.binnings[From], row, bins);
            return bin<From + 1>(a, row, bins);
        } else {
            u32 highest = 0;
#pragma unroll
            for (int n = 0; n < BINNINGS; ++n) highest = bins[n] > highest ? bins[n] : highest;
            return highest;
        }
    }

    __device__ static auto weight(const Args& a, const Place& row) {
        if constexpr (is_absent<W>) return u64(1); else return as_amount(Column<W>::read(a.binnings[WeightsAt], row));
    }

    // Take note of the first axis that a row is outside of, unless some value has been noted already.
    template <int N = 0>
    __device__ static void note(const Args& a, const Place& row, u64 number, const u32 (&bins)[BINNINGS]) {
        if constexpr (N < BINNINGS) {
            if (bins[N] != OUTSIDE) return note<N + 1>(a, row, number, bins);
            Notes* const notes = a.settings.notes;
            if (atomicCAS(&notes->tag, 0ull, a.binnings[N].tag) != 0) return;
            notes->value = Axis<N>::bits(a.binnings[N], row);
            notes->row = a.settings.first_row + number;
        }
    }
};
