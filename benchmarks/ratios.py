"""Ratios that hold on a machine whose speed varies."""

from statistics import median

from crosstally._bench.timing import wall_seconds


def repeated(call, times):
    """A call that is long enough to time."""

    def loop():
        for _ in range(times - 1):
            call()
        return call()

    return loop


def median_ratios(calls, base, repeats):
    """The median time of `base`, and for each other call the median of its time over that of `base` just before.

    Where the speed of a shared core comes and goes, two best times may be from different spells.
    """
    pairs = {
        name: [(wall_seconds(calls[base]), wall_seconds(call)) for _ in range(repeats)]
        for name, call in calls.items()
        if name != base
    }
    ratios = {name: median(other / own for own, other in times) for name, times in pairs.items()}
    return median(own for times in pairs.values() for own, _ in times), ratios
