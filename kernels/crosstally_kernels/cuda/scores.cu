// Find each row's class from its scores and count it, in one pass. plan.py gives the rules.
//
// A team of threads shares a row. Teams of one read a plane of rows together, as (N, C, H, W) needs; larger teams
// read along the classes. They meet in shared memory, since the test shim could hide a race in a warp intrinsic.
#include "counter.cuh"

// An integer that sorts like the float: equal for both zeros, and the largest for NaN.
template <class S>
__device__ auto order_key(S score) {
    using Key = decltype(score.bits + 0u);
    constexpr Key ZERO = Key(1) << (8 * sizeof(Key) - 1);
    const Key magnitude = score.bits & S::MAGNITUDE;
    return score.is_nan() ? ~Key(0) : score.bits == magnitude ? ZERO + magnitude : ZERO - magnitude;
}

template <class S, bool Ranked>
struct Search {
    using Key = decltype(order_key(S{}));
    Key best;
    u32 winner;
    u32 rank;  // How many classes come before the true one.

    // A thread meets its classes in rising order, so the first of equal scores stays the winner.
    __device__ void see(S score, u32 index, Key true_key, u32 truth) {
        const Key key = order_key(score);
        if (key > best) best = key, winner = index;
        if (Ranked) rank += key > true_key || (key == true_key && index < truth);
    }

    __device__ void join(const Search& other) {
        if (other.best > best || (other.best == best && other.winner < winner)) best = other.best, winner = other.winner;
        rank += other.rank;
    }

    __device__ void scan(const Arguments& a, i64 at, u32 lane, u32 truth) {
        constexpr u32 SIZE = 16 / sizeof(S);
        const u32 width = u32(a.width), team = u32(a.team);
        const Key true_key = Ranked && truth < width ? order_key(item<S>(a.pred, at + truth * a.class_stride)) : 0;
        u32 next = lane;
        if (a.class_stride == 1 && width >= 2 * SIZE) {
            const u32 head = u32(0 - (u64(a.pred.data) / sizeof(S) + at)) % SIZE, groups = (width - head) / SIZE;
            for (u32 i = lane; i < head; i += team) see(item<S>(a.pred, at + i), i, true_key, truth);
#pragma unroll 4
            for (u32 g = lane; g < groups; g += team) {
                const u32 first = head + g * SIZE;
                const auto group = load_group<S, SIZE>(a.pred, at + first);
#pragma unroll
                for (u32 i = 0; i < SIZE; ++i) see(group[i], first + i, true_key, truth);
            }
            next += head + groups * SIZE;
        }
#pragma unroll 8
        for (u32 i = next; i < width; i += team) see(item<S>(a.pred, at + i * a.class_stride), i, true_key, truth);
    }
};

template <class T, class S, class W, bool Ranked, bool Margins, bool Whole>
__global__ void __launch_bounds__(MAX_THREADS, 2) count_scores(const Arguments a) {
    using C = Counter<W, Margins, Whole>;
    using Found = Search<S, Ranked>;
    // Shared memory: the near misses, 16 bytes for each thread, then the counters.
    auto* const near_misses = static_cast<typename C::Amount*>(shared_memory());
    auto* const board = reinterpret_cast<Found*>(static_cast<u64*>(shared_memory()) + SHARED_NEAR_MISSES);
    auto* const all_near_misses = static_cast<typename C::Total*>(a.sheet) + a.stray;
    for (u32 i = threadIdx.x; i < SHARED_NEAR_MISSES; i += blockDim.x) near_misses[i] = 0;
    C counter(a, SHARED_NEAR_MISSES + 2 * blockDim.x);

    const u32 team = u32(a.team), teams = blockDim.x / team, lane = threadIdx.x % team;
    // The whole block takes the same number of turns, because each has barriers.
    for (u64 first = u64(blockIdx.x) * teams; first < a.rows; first += u64(gridDim.x) * teams) {
        const u64 at = first + threadIdx.x / team;
        const Place place(a, at < a.rows ? at : 0);
        const T truth = item<T>(a.truth, place.truth);
        const u32 row = at < a.rows && !is_masked(a, place) ? truth_class<true>(truth, a) : IGNORED;
        Found found{0, 0, 0};
        if (row != IGNORED) found.scan(a, place.pred, lane, row);
        if (team > 1) {
            board[threadIdx.x] = found;
            for (u32 half = team / 2; half; half /= 2) {
                __syncthreads();
                if (lane < half) found.join(board[threadIdx.x + half]), board[threadIdx.x] = found;
            }
            __syncthreads();
        }
        if (lane || row == IGNORED) continue;

        u32 column = found.winner;
        if (a.thresholded) column = u32(found.best >= order_key(S{decltype(S::bits)(a.threshold)}) ? a.positive : 1 - a.positive);
        if (found.best == ~typename Found::Key(0)) column = INVALID;
        const W given = item<W>(a.weights, place.weights);
        counter.take(at, row, column, raw_bits(truth), S::MAGNITUDE, given, false);
        if (Ranked && row < counter.k && column < counter.k && found.rank - 1 < a.near_misses) {
            const auto amount = as_weight(given).amount;
            if (found.rank <= SHARED_NEAR_MISSES) atomicAdd(near_misses + found.rank - 1, amount);
            else atomicAdd(all_near_misses + found.rank - 1, typename C::Total(amount));
        }
    }

    counter.finish();
    for (u32 i = threadIdx.x; Ranked && i < SHARED_NEAR_MISSES; i += blockDim.x) {
        if (near_misses[i] != 0) atomicAdd(all_near_misses + i, typename C::Total(near_misses[i]));
    }
}
