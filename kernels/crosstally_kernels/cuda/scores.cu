// A quicker way to do a fill whose second binning reads the `Winner` of each row's scores: search and add in one pass.
// The first binning is the truth, whose `Rank` a search can find too, and any mask is the third.
//
// Each thread issues several loads of 16 bytes before it compares anything, since a thread that waits for one load
// at a time cannot fill the bus. Where neighbouring rows have their scores of one class side by side, as in
// (N, C, H, W), a load holds one class of several rows. Otherwise it holds several classes of one row, and a team of
// threads may share the row. They meet in shared memory, since the test shim could hide a race in a warp intrinsic.
#include "adder.cuh"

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
    __device__ void scan(const Settings& a, const void* scores, i64 at, u32 lane, u32 truth) {
        constexpr u32 SIZE = 16 / sizeof(S);
        const u32 width = u32(a.width), team = u32(a.team);
        const Key true_key = key_of_truth(a, scores, at, truth);
        // The aligned groups that cover the row may begin before it and end after it, but not outside the array.
        const u32 before = u32(u64(scores) / sizeof(S) + at) % SIZE, groups = (before + width + SIZE - 1) / SIZE;
        const i64 start = at - before;
        if (a.class_stride == 1 && start >= a.first_score && start + groups * SIZE <= a.end_of_scores) {
            for (u32 g = lane; g < groups; g += ROW_LOADS * team) {
                Group<S, SIZE> loaded[ROW_LOADS];
#pragma unroll
                for (u32 j = 0; j < ROW_LOADS; ++j) {
                    if (g + j * team < groups) loaded[j] = load_group<S, SIZE>(scores, start + (g + j * team) * SIZE);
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
                if (first + j * team < width) loaded[j] = item<S>(scores, at + (first + j * team) * a.class_stride);
            }
#pragma unroll
            for (u32 j = 0; j < PLANE_LOADS; ++j) {
                if (first + j * team < width) see(loaded[j], first + j * team, true_key, truth);
            }
        }
    }

    __device__ static Key key_of_truth(const Settings& a, const void* scores, i64 at, u32 truth) {
        return Ranked && truth < a.width ? Order<S>::key(item<S>(scores, at + truth * a.class_stride)) : 0;
    }
};

// The bin of a row's truth, or APART if the row's scores need not be read.
template <class F, bool Masked>
__device__ u32 truth_of(const typename F::Args& a, const typename F::Place& row) {
    if constexpr (Masked) {
        if (F::template Axis<2>::bin(a.binnings[2], row, nullptr) == APART) return APART;
    }
    return F::template Axis<0>::bin(a.binnings[0], row, nullptr);
}

template <class F, class S, bool Ranked>
__device__ void add_searched(Adder<F>& adder, typename F::Place row, u64 number, const Search<S, Ranked>& found) {
    const Settings& settings = adder.a.settings;
    row.winner = Order<S>::is_nan(found.best) && !settings.nan_wins ? u32(settings.width) : found.winner;
    row.rank = found.rank;
    adder.take(row, number);
}

// Shared memory begins with 16 bytes for each thread.
template <class F, class S, bool Masked, bool Ranked>
__device__ void search_in_teams(const typename F::Args& a, Adder<F>& adder) {
    using Found = Search<S, Ranked>;
    auto* const board = static_cast<Found*>(shared_memory());
    const u32 team = u32(a.settings.team);
    const u32 teams = blockDim.x / team;
    const u32 lane = threadIdx.x % team;
    const Share share(a.settings.rows, teams);

    // The whole block takes the same number of turns, because each has barriers.
    for (u64 first = share.start; first < share.stop; first += teams) {
        const u64 number = first + threadIdx.x / team;
        const bool exists = number < share.stop;
        const typename F::Place row(a.shape, exists ? number : 0);
        const u32 truth = exists ? truth_of<F, Masked>(a, row) : APART;
        Found found{0, 0, 0};
        if (truth != APART) found.scan(a.settings, a.binnings[1].data, row.offset(a.binnings[1]), lane, truth);
        if (team > 1) {
            board[threadIdx.x] = found;
            for (u32 half = team / 2; half; half /= 2) {
                __syncthreads();
                if (lane < half) found.join(board[threadIdx.x + half]), board[threadIdx.x] = found;
            }
            __syncthreads();
        }
        if (lane == 0 && truth != APART) add_searched(adder, row, number, found);
    }
}

// The host has checked that every group of rows is aligned, and lies within the innermost dimension.
template <class F, class S, bool Masked, bool Ranked>
__device__ void search_planes(const typename F::Args& a, Adder<F>& adder) {
    constexpr u32 SIZE = 16 / sizeof(S);
    using Found = Search<S, Ranked>;
    const u32 width = u32(a.settings.width);
    const void* const scores = a.binnings[1].data;
    const Share share(a.settings.rows, blockDim.x * SIZE);

    for (u64 first = share.start + threadIdx.x * SIZE; first < share.stop; first += blockDim.x * SIZE) {
        const typename F::Place origin(a.shape, first);
        const i64 offset = origin.offset(a.binnings[1]);
        Found found[SIZE];
        typename Found::Key true_keys[SIZE];
        u32 truths[SIZE];
#pragma unroll
        for (u32 i = 0; i < SIZE; ++i) {
            truths[i] = Ranked ? truth_of<F, Masked>(a, origin.further(i)) : 0;
            found[i] = {0, 0, 0};
            true_keys[i] = Found::key_of_truth(a.settings, scores, offset + i, truths[i]);
        }
        for (u32 index = 0; index < width; index += PLANE_LOADS) {
            Group<S, SIZE> loaded[PLANE_LOADS];
#pragma unroll
            for (u32 j = 0; j < PLANE_LOADS; ++j) {
                if (index + j < width) loaded[j] = load_group<S, SIZE>(scores, offset + (index + j) * a.settings.class_stride);
            }
#pragma unroll
            for (u32 j = 0; j < PLANE_LOADS; ++j) {
                if (index + j >= width) break;
#pragma unroll
                for (u32 i = 0; i < SIZE; ++i) found[i].see(loaded[j][i], index + j, true_keys[i], truths[i]);
            }
        }
#pragma unroll
        for (u32 i = 0; i < SIZE; ++i) add_searched(adder, origin.further(i), first + i, found[i]);
    }
}

// Planes need the registers of two blocks.
template <class F, class S, bool Masked, bool Ranked, bool Planes>
__global__ void __launch_bounds__(MAX_THREADS, Planes ? 1 : BLOCKS_AT_ONCE<F>) fill_scored(const typename F::Args a) {
    Adder<F> adder(a);
    if constexpr (Planes) {
        search_planes<F, S, Masked, Ranked>(a, adder);
    } else {
        search_in_teams<F, S, Masked, Ranked>(a, adder);
    }
    adder.finish();
}
