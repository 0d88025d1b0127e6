"""Maximum-likelihood signature fractions for many tumours at once.

A spectrum is a multinomial draw from a mixture of signatures. The log-likelihood is concave in the
mixture, so a primal-dual interior-point method reaches its maximum in about a dozen Newton steps,
where multiplicative updates need thousands to tell flat signatures (3, 5, 8) apart.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Catalogues hold exact zeros, and one mutation in such a channel must not veto a signature.
_CHANNEL_FLOOR = 1e-7
_MAX_STEPS = 60
# Pseudo-mutations a signature. They keep weak evidence ranked where the bare maximum would tie it
# at zero, and make the answer unique for a handful of mutations.
_PRIOR = 0.01
_BATCH_CELLS = 250_000


def as_probabilities(signatures: Floats) -> Floats:
    """Scale each column (channels x signatures) to sum to one, with no impossible channel."""
    floored = np.maximum(signatures / signatures.sum(axis=0), _CHANNEL_FLOOR)
    return floored / floored.sum(axis=0)


def fit_fractions(counts: Floats, signatures: Floats, prior: float = _PRIOR) -> Floats:
    """Return tumours x signatures fractions; a tumour with no mutations gets zeros."""
    channels, width = signatures.shape
    products = (signatures[:, :, None] * signatures[:, None, :]).reshape(channels, -1)
    totals = counts.sum(axis=1, keepdims=True)
    fractions = np.zeros((len(counts), width))
    mutated = np.flatnonzero(totals)
    size = max(1, _BATCH_CELLS // width**2)
    for start in range(0, len(mutated), size):
        rows = mutated[start : start + size]
        fitted = _maximise(counts[rows] / totals[rows], prior / totals[rows], signatures, products)
        fractions[rows] = fitted / fitted.sum(axis=1, keepdims=True)
    return fractions


def cosines(counts: Floats, signatures: Floats, fractions: Floats) -> Floats:
    """Cosine between each spectrum and its fit; NaN without mutations."""
    expected = fractions @ signatures.T
    norms = np.linalg.norm(counts, axis=1) * np.linalg.norm(expected, axis=1)
    return (counts * expected).sum(axis=1) / np.where(norms > 0, norms, np.nan)


def _maximise(shares: Floats, prior: Floats, signatures: Floats, products: Floats) -> Floats:
    """Minimise sum(f) - sum(shares * log(signatures @ f)) - prior * sum(log f)."""
    width = signatures.shape[1]
    result = np.empty((len(shares), width))
    rows = np.arange(len(shares))
    mix = np.full((len(shares), width), 1 / width)
    slack = np.ones_like(mix)
    centring = np.full((len(shares), 1), 0.2)
    for _ in range(_MAX_STEPS):
        expected = mix @ signatures.T
        ratio = shares / expected
        gradient = 1 - ratio @ signatures
        hessian = (ratio / expected) @ products
        hessian[:, :: width + 1] += slack / mix
        barrier = np.maximum(centring * (mix * slack).mean(axis=1, keepdims=True), prior) / mix
        move = np.linalg.solve(hessian.reshape(-1, width, width), (barrier - gradient)[..., None])
        slack_move = barrier - slack * (1 + move[..., 0] / mix)
        reach, slack_reach = _reach(mix, move[..., 0]), _reach(slack, slack_move)
        mix = mix + reach * move[..., 0]
        slack = slack + slack_reach * slack_move
        centring = np.clip((1 - np.minimum(reach, slack_reach)) ** 2, 0.03, 0.5)
        result[rows] = mix
        going = np.abs(mix * slack / prior - 1).max(axis=1) > 1e-3
        going |= np.abs(move[..., 0]).max(axis=1) > 1e-5
        rows, shares, prior, mix, slack, centring = (
            part[going] for part in (rows, shares, prior, mix, slack, centring)
        )
        if not len(rows):
            break
    return result


def _reach(values: Floats, move: Floats) -> Floats:
    """The share of a step that keeps every value above zero."""
    return 0.99 / np.maximum((-move / values).max(axis=1, keepdims=True), 0.99)
