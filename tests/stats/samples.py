"""Populations whose scores are known, for the simulations."""

import numpy as np
from scipy.special import expit


def clustered(random, clusters, size=40, prevalence=0.3, models=1):
    """Ids, a truth, and the scores of equally good models. Sizes are uneven, and each cluster is easy or hard."""
    ids = np.repeat(np.arange(clusters), 1 + random.lognormal(np.log(size), 0.7, clusters).astype(int))
    shares = expit(np.log(prevalence / (1 - prevalence)) + 0.7 * random.standard_normal(clusters))
    truth = (random.random(len(ids)) < shares[ids]).astype(int)
    skill = 2 + 0.5 * random.standard_normal(clusters) + 0.5 * random.standard_normal((models, clusters))
    return ids, truth, *((truth - 0.5) * skill[:, ids] + random.standard_normal((models, len(ids))))


def weighted(random, rows, tail, prevalence=0.3, models=1):
    """Lognormal weights, a truth, and the scores of equally good models, which do worse on the heavier rows."""
    heaviness = random.standard_normal(rows)
    truth = (random.random(rows) < prevalence).astype(int)
    scores = (truth - 0.5) * (2.5 - 0.3 * heaviness) + random.standard_normal((models, rows))
    return np.exp(tail * heaviness), truth, *scores


def scored(random, positives, negatives, hard=0.0, skill=2.0):
    """A truth and scores, where a share of the positives look like negatives."""
    truth = np.repeat([1, 0], [positives, negatives])
    return truth, skill * truth * (random.random(len(truth)) >= hard) + random.standard_normal(len(truth))


def coverage(intervals, truth):
    """The share that hold the truth, and their median width over that which the estimates' own scatter would give."""
    estimate, low, high = np.array([each[:3] for each in intervals]).T
    scatter = np.subtract(*np.nanquantile(estimate, [0.975, 0.025]))
    return np.mean((low <= truth) & (truth <= high)), np.nanmedian(high - low) / scatter
