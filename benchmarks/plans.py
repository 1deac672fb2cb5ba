"""Whether the sizes that `plan` gives deliver their power."""

from collections.abc import Callable, Iterator

import numpy as np

import rademacher as rd
from benchmarks.harness import print_table

TRIALS = 200


def main() -> None:
    print_table(["Plan, for a power of 0.8", "Examples", "Planned", "Simulated"], plans())


def plans() -> Iterator[list[object]]:
    rng = np.random.default_rng(0)

    def sample(n: int, means: np.ndarray, *, binary: bool) -> np.ndarray:
        shape = (n, len(means))
        return rng.random(shape) < means if binary else rng.beta(3 * means, 3 - 3 * means, shape)

    def certified(table: np.ndarray) -> bool:
        picked = rd.select(scores=table, draws=1, contenders=False)
        return picked.bounds[picked.safest] >= 0.75

    def separated(table: np.ndarray) -> bool:
        return 1 not in rd.compare(scores=table).contenders

    goals: dict[str, tuple[dict[str, float], Callable[[np.ndarray], bool]]] = {
        "Certify 0.75": ({"target": 0.75}, certified),
        "Tell 0.8 from 0.75": ({"gap": 0.05}, separated),
    }
    for name, (goal, reached) in goals.items():
        for count in (2, 20):
            means = np.array([0.8, 0.75, *[0.7] * (count - 2)])
            for binary in (True, False):
                std = None if binary else 0.21
                planned = rd.plan(expected_score=0.8, candidates=count, std=std, **goal)
                tables = (sample(planned.n, means, binary=binary) for _ in range(TRIALS))
                label = f"{name}, {count} candidates, {'0/1' if binary else 'fractions'}"
                yield [label, planned.n, planned.power, float(np.mean([*map(reached, tables)]))]
    planned = rd.plan(expected_score=0.8, target=0.75, std=0.05, candidates=10)
    shape = (TRIALS, planned.n)
    tables = np.dstack([rng.normal(0.8, 0.05, shape).clip(0, 1), rng.random((*shape, 9)) < 0.79])
    label = "Certify 0.75, a steady best and 9 noisy rivals"
    yield [label, planned.n, planned.power, float(np.mean([*map(certified, tables)]))]
