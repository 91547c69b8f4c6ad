// Find each row's class from its scores and count it, in one pass. plan.py gives the rules.
//
// Each thread issues several loads of 16 bytes before it compares anything, since a thread that waits for one load
// at a time cannot fill the bus. Where neighbouring rows have their scores of one class side by side, as in
// (N, C, H, W), a load holds one class of several rows. Otherwise it holds several classes of one row, and a team of
// threads may share the row. They meet in shared memory, since the test shim could hide a race in a warp intrinsic.
#include "counter.cuh"

// The loads that a thread has in flight.
constexpr u32 ROW_LOADS = 4, PLANE_LOADS = 8;

template <class S, bool Ranked>
struct Search {
    using Key = typename Order<S>::Key;
    Key best;
    u32 winner;
    u32 rank;  // How many classes come before the true one.

    // A thread meets its classes in rising order, so the first of equal scores stays the winner.
    __device__ void see(S score, u32 index, Key true_key, u32 truth) {
        const Key key = Order<S>::key(score);
        if (key > best) best = key, winner = index;
        if (Ranked) rank += key > true_key || (key == true_key && index < truth);
    }

    // `first` is the class of the group's first score, and has wrapped around if the group begins before the row.
    template <int Size>
    __device__ void see_group(const Group<S, Size>& group, u32 first, u32 width, Key true_key, u32 truth) {
        Search within{0, 0, 0};
        // Within a group the classes are constants, and only a row's first and last groups need bounds.
        const u32 local_truth = i64(truth) < int(first) ? 0 : truth - first;
        if (first < width && first + Size <= width) {
#pragma unroll
            for (u32 i = 0; i < Size; ++i) within.see(group[i], i, true_key, local_truth);
        } else {
#pragma unroll
            for (u32 i = 0; i < Size; ++i) {
                if (first + i < width) within.see(group[i], i, true_key, local_truth);
            }
        }
        if (within.best > best) best = within.best, winner = first + within.winner;
        rank += within.rank;
    }

    __device__ void join(const Search& other) {
        if (other.best > best || (other.best == best && other.winner < winner)) best = other.best, winner = other.winner;
        rank += other.rank;
    }

    // Search one row, whose first score is item `at`. A lane takes every `team`th part of it.
    __device__ void scan(const Arguments& a, i64 at, u32 lane, u32 truth) {
        constexpr u32 SIZE = 16 / sizeof(S);
        const u32 width = u32(a.width), team = u32(a.team);
        const Key true_key = key_of_truth(a, at, truth);
        // The aligned groups that cover the row may begin before it and end after it, but not outside the array.
        const u32 before = u32(u64(a.pred.data) / sizeof(S) + at) % SIZE, groups = (before + width + SIZE - 1) / SIZE;
        const i64 start = at - before;
        if (a.class_stride == 1 && start >= a.first_score && start + groups * SIZE <= a.end_of_scores) {
            for (u32 g = lane; g < groups; g += ROW_LOADS * team) {
                Group<S, SIZE> loaded[ROW_LOADS];
#pragma unroll
                for (u32 j = 0; j < ROW_LOADS; ++j) {
                    if (g + j * team < groups) loaded[j] = load_group<S, SIZE>(a.pred, start + (g + j * team) * SIZE);
                }
#pragma unroll
                for (u32 j = 0; j < ROW_LOADS; ++j) {
                    if (g + j * team >= groups) break;
                    see_group(loaded[j], (g + j * team) * SIZE - before, width, true_key, truth);
                }
            }
            return;
        }
        for (u32 first = lane; first < width; first += PLANE_LOADS * team) {
            S loaded[PLANE_LOADS];
#pragma unroll
            for (u32 j = 0; j < PLANE_LOADS; ++j) {
                if (first + j * team < width) loaded[j] = item<S>(a.pred, at + (first + j * team) * a.class_stride);
            }
#pragma unroll
            for (u32 j = 0; j < PLANE_LOADS; ++j) {
                if (first + j * team < width) see(loaded[j], first + j * team, true_key, truth);
            }
        }
    }

    __device__ static Key key_of_truth(const Arguments& a, i64 at, u32 truth) {
        return Ranked && truth < a.width ? Order<S>::key(item<S>(a.pred, at + truth * a.class_stride)) : 0;
    }
};

template <class T>
__device__ u32 class_of_row(const Arguments& a, const Place& place) {
    return is_masked(a, place) ? IGNORED : truth_class<true>(item<T>(a.truth, place.truth), a);
}

// Count a row whose search is done.
template <class T, class S, class W, bool Ranked, class C>
__device__ void settle(const Arguments& a, u64 at, const Place& place, u32 row, Search<S, Ranked> found, C& counter) {
    const u32 column = Order<S>::is_nan(found.best) ? INVALID : found.winner;
    counter.take(at, place, row, column, raw_bits(item<T>(a.truth, place.truth)), S::MAGNITUDE, false);
    if (Ranked && row < counter.k && column < counter.k && found.rank - 1 < a.near_misses) {
        const auto amount = as_weight(item<W>(a.weights, place.weights)).amount;
        const u64 near = found.rank - 1 + (C::sliced ? slice_of(a, slice_key(a, place.slices)) * a.near_misses : 0);
        if (near < SHARED_NEAR_MISSES) {
            atomicAdd(static_cast<typename C::Amount*>(shared_memory()) + near, amount);
        } else {
            atomicAdd(counter.sheet() + a.dropped + a.matrices + near, typename C::Total(amount));
        }
    }
}

template <class T, class S, class W, bool Ranked, class C>
__device__ void count_in_teams(const Arguments& a, C& counter) {
    using Found = Search<S, Ranked>;
    auto* const board = reinterpret_cast<Found*>(static_cast<u64*>(shared_memory()) + SHARED_NEAR_MISSES);
    const u32 team = u32(a.team), teams = blockDim.x / team, lane = threadIdx.x % team;
    // The whole block takes the same number of turns, because each has barriers.
    for (u64 first = u64(blockIdx.x) * teams; first < a.rows; first += u64(gridDim.x) * teams) {
        const u64 at = first + threadIdx.x / team;
        const Place place(a, at < a.rows ? at : 0);
        const u32 row = at < a.rows ? class_of_row<T>(a, place) : IGNORED;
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
        if (lane == 0) settle<T, S, W>(a, at, place, row, found, counter);
    }
}

// The host has checked that every group of rows is aligned, and lies within the innermost axis.
template <class T, class S, class W, bool Ranked, class C>
__device__ void count_planes(const Arguments& a, C& counter) {
    constexpr u32 SIZE = 16 / sizeof(S);
    using Found = Search<S, Ranked>;
    const u32 width = u32(a.width);
    for (u64 first = grid_thread() * SIZE; first < a.rows; first += grid_threads() * SIZE) {
        const Place origin(a, first);
        Found found[SIZE];
        typename Found::Key true_keys[SIZE];
        u32 rows[SIZE];
#pragma unroll
        for (u32 i = 0; i < SIZE; ++i) {
            rows[i] = class_of_row<T>(a, origin.along(a, i));
            found[i] = {0, 0, 0}, true_keys[i] = Found::key_of_truth(a, origin.pred + i, rows[i]);
        }
        for (u32 index = 0; index < width; index += PLANE_LOADS) {
            Group<S, SIZE> loaded[PLANE_LOADS];
#pragma unroll
            for (u32 j = 0; j < PLANE_LOADS; ++j) {
                if (index + j < width) loaded[j] = load_group<S, SIZE>(a.pred, origin.pred + (index + j) * a.class_stride);
            }
#pragma unroll
            for (u32 j = 0; j < PLANE_LOADS; ++j) {
                if (index + j >= width) break;
#pragma unroll
                for (u32 i = 0; i < SIZE; ++i) found[i].see(loaded[j][i], index + j, true_keys[i], rows[i]);
            }
        }
#pragma unroll
        for (u32 i = 0; i < SIZE; ++i) settle<T, S, W>(a, first + i, origin.along(a, i), rows[i], found[i], counter);
    }
}

// Planes need the registers of two blocks.
template <class T, class S, class W, bool Ranked, bool Margins, bool Whole, bool Sliced, bool Planes>
__global__ void __launch_bounds__(MAX_THREADS, Planes ? 1 : 2) count_scores(const Arguments a) {
    using C = Counter<W, Margins, Whole, Sliced>;
    // Shared memory: the near misses, 16 bytes for each thread, then the counters.
    auto* const near_misses = static_cast<typename C::Amount*>(shared_memory());
    for (u32 i = threadIdx.x; i < SHARED_NEAR_MISSES; i += blockDim.x) near_misses[i] = 0;
    C counter(a, SHARED_NEAR_MISSES + 2 * blockDim.x);
    if constexpr (Planes) count_planes<T, S, W, Ranked>(a, counter); else count_in_teams<T, S, W, Ranked>(a, counter);
    counter.finish();
    for (u32 i = threadIdx.x; Ranked && i < SHARED_NEAR_MISSES; i += blockDim.x) {
        if (near_misses[i] != 0) atomicAdd(counter.sheet() + a.dropped + a.matrices + i, typename C::Total(near_misses[i]));
    }
}
