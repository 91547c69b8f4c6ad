// The general kernel, for any list of axes.
#include "adder.cuh"

template <class F>
__global__ void __launch_bounds__(MAX_THREADS, BLOCKS_AT_ONCE<F>) fill_rows(const typename F::Args a) {
    Adder<F> adder(a);
    const Share share(a.settings.rows, blockDim.x);
    for (u64 number = share.start + threadIdx.x; number < share.stop; number += blockDim.x) {
        adder.take(typename F::Place(a.shape, number), number);
    }
    adder.finish();
}
