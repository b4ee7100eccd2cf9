"""Generates tables whose best models are hard to reach by adding or removing one term at a time."""

import numpy as np
import pandas as pd


def _build_table(x, y):
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def _embed_latent_signal(rng, x, block):
    """Embed a latent signal in the columns `block` of `x`, in place, and return the signal.

    The last column of `block` becomes the sum of the others plus a small multiple of the signal. The next
    column becomes a noisy copy of the signal, which creates a competing mode that is easy to find.
    """
    latent = rng.standard_normal(len(x))
    x[:, block[-1]] = x[:, block[:-1]].sum(axis=1) + latent / 50
    x[:, block[-1] + 1] = latent + 0.3 * rng.standard_normal(len(x))
    return latent


def make_collinear_block(seed, row_count=30, term_count=27, block_size=8):
    """Return a table whose response depends on a block of `block_size` nearly collinear columns."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((row_count, term_count))
    return _build_table(
        x, _embed_latent_signal(rng, x, range(block_size)) + rng.standard_normal(row_count) / 20
    )


def make_two_collinear_blocks(seed, row_count=45, term_count=24):
    """Return a table whose response depends on two nearly collinear blocks and the last predictor."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((row_count, term_count))
    signal = _embed_latent_signal(rng, x, range(4)) + _embed_latent_signal(rng, x, range(5, 10)) + x[:, -1]
    return _build_table(x, signal + rng.standard_normal(row_count) / 5)


def make_paired_differences(seed, row_count=60, term_count=24):
    """Return a table whose response depends on the differences within four pairs of nearly equal columns."""
    rng = np.random.default_rng(seed)
    x, differences = rng.standard_normal((row_count, term_count)), rng.standard_normal((row_count, 4))
    x[:, 4:8] = x[:, :4] + differences / 30
    return _build_table(x, differences.sum(axis=1) / 2 + rng.standard_normal(row_count))


def make_near_duplicates(seed, row_count=200, term_count=24):
    """Return a table with five strong effects, each represented by three nearly equal columns."""
    rng = np.random.default_rng(seed)
    x, latent = rng.standard_normal((row_count, term_count)), rng.standard_normal((row_count, 5))
    x[:, :15] = np.repeat(latent, 3, axis=1) + x[:, :15] / 100
    return _build_table(x, 2 * latent.sum(axis=1) + rng.standard_normal(row_count))


def make_wide_table(seed, row_count=16, term_count=24, effect_count=3):
    """Return a table with more columns than rows, so that saturated models compete with small ones."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((row_count, term_count))
    return _build_table(x, x[:, :effect_count].sum(axis=1) / 2 + rng.standard_normal(row_count))
