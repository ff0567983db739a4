"""The test bed: 20 agents in two lobes, with noise variances that span a factor of 100."""

import numpy as np

HIGHER_NEIGHBORS = {
    0: [1, 4, 5, 6], 1: [4, 5, 6], 2: [3, 7, 9], 3: [7, 9, 10], 4: [5, 6, 8, 11, 12],
    5: [6, 7, 12], 6: [12], 7: [9, 10, 14, 15], 8: [11, 12, 13], 9: [10, 14, 15], 10: [14, 15],
    11: [12, 13, 16], 12: [13, 16, 17, 18], 13: [16], 14: [15], 15: [17, 19], 16: [17, 18],
    17: [18, 19], 18: [19],
}  # fmt: skip
LINKS = [[k, other] for k, others in HIGHER_NEIGHBORS.items() for other in others]
AGENTS = np.arange(20)
NOISE_VAR = 10 ** (-3 + 2 * (7 * AGENTS % 20) / 19)
REGRESSOR_VAR = 1 + (3 * AGENTS + 5) % 20 / 19


def bed(algorithms, data=None, **scenario):
    profiles = {"dim": 10, "noise_var": NOISE_VAR, "regressor_var": REGRESSOR_VAR}
    return {
        "network": {"links": LINKS},
        "data": profiles | (data or {}),
        "algorithms": algorithms,
        **scenario,
    }


def db(value):
    return 10 * np.log10(np.asarray(value))
