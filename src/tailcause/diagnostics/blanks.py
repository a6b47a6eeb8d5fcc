"""The confounding that is left where a covariate was blank, and so was imputed."""

import numpy as np

from tailcause.data.sample import Sample
from tailcause.data.thinning import thinned
from tailcause.diagnostics.wording import finding
from tailcause.learners.ridge import inverse_of
from tailcause.results.finding import Finding

CHECKED_ROWS = 20_000
CLEAR_Z = 2.0


def about_blanks(sample: Sample) -> list[Finding]:
    """A finding for each covariate whose blanks may bias a linear fit by more than its standard error.

    Where it is blank, the part of it that the other covariates do not predict is an omitted variable. The rows that
    have it show how strongly that part moves the treatment, and the outcome.
    """
    encoder, rows = sample.encoder, thinned(len(sample.y), CHECKED_ROWS)
    if not (marks := encoder.blank_marks).any() or len(rows) < 2 * len(marks):
        return []
    x, t, y = sample.x[rows, : len(marks)], sample.t[rows, 0], sample.y[rows]
    shares, sources, n = x.mean(axis=0), np.array(encoder.sources), len(rows)
    table = np.column_stack([x, t, np.clip(y, *np.quantile(y, [0.002, 0.998]))])
    table = (table - table.mean(axis=0)) / (table.std(axis=0) + 1e-300)
    gram, k = table.T @ table + 1e-6 * np.eye(table.shape[1]), len(marks)
    inverse, with_t = inverse_of(gram[:k, :k]), inverse_of(gram[:-1, :-1])
    on_t, on_y = inverse @ gram[:k, k], with_t @ gram[:-1, -1]
    t_left, noise = 1 / with_t[k, k], (gram[-1, -1] - on_y @ gram[:-1, -1]) / (n - k - 2)
    clear = (np.square(on_t) > CLEAR_Z**2 * inverse.diagonal() * t_left / (n - k - 1)) & (
        np.square(on_y[:k]) > CLEAR_Z**2 * with_t.diagonal()[:k] * noise
    )
    bias = clear * ~marks * on_t * on_y[:k] / inverse.diagonal() / t_left
    se, found = np.sqrt(noise / t_left * n / len(sample.y)), []
    for name, share in zip(sources[marks].tolist(), shares[marks], strict=True):
        if (errors := abs(bias[sources == name].sum()) * share / (1 - share + 1e-9) / se) > 1:
            found.append(finding("imputed_confounder", covariate=name, share=share, errors=errors))
    return found
