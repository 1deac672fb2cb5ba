"""The candidates and the items of a race. They can be any objects."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from rademacher._audit.audit import audit
from rademacher._errors import InputError, NotCertifiableError
from rademacher._sample.randomness import Keys, keys_of
from rademacher._sample.sample import Block, Layout, MemorySample, Name
from rademacher._selection.race_journal import LineUp

_FEWEST_TO_TELL = 8
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


@dataclass(frozen=True, slots=True)
class Entries:
    # What `score` is given, and what the result calls each.
    candidates: Sequence[Any]
    labels: Sequence[Any]
    items: Any

    @classmethod
    def of(cls, candidates: Any, items: Any) -> Self:
        labels = _listed("candidates", candidates)
        given = list(candidates.values()) if isinstance(candidates, Mapping) else labels
        if isinstance(items, Mapping):
            raise InputError("Got a mapping as items; pass a list, an array or a data frame.")
        if not (hasattr(items, "iloc") or isinstance(items, np.ndarray)):
            items = _listed(
                "items", items.iter_rows(named=True) if hasattr(items, "iter_rows") else items
            )
        if not labels or len(items) < 2:
            raise InputError("A race needs at least one candidate and at least two items.")
        return cls(given, labels, items)

    def line_up(self, seed: int, *, independent: bool) -> LineUp:
        """Name the candidates, and shuffle the items by a seed that is stirred with them."""
        rows = (
            self.items.itertuples(index=False) if hasattr(self.items, "itertuples") else self.items
        )
        texts = list(map(_described, rows))
        if not independent:
            _refuse_copied_list(Counter(texts))
        digests = _digests(texts)
        # Digests are wider than a float, which is how a sample's values are read.
        block = Block(digests[:, None] >> np.uint64(11))
        timed = hasattr(self.items, "iloc") and self.items.index.dtype.kind == "M"
        sample = MemorySample(Layout(["item"], "items", timed=timed), block)
        audit(sample, independent=independent)
        order = np.argsort(sample.uniforms(seed, "race")).tolist()
        first = {texts[at]: at for at in reversed(order)}
        return LineUp(
            names=self._names(),
            candidates=xxh3_64_hexdigest(_digests(map(_described, self.candidates)).tobytes()),
            items=xxh3_64_hexdigest(digests.tobytes()),
            seed=seed,
            order=tuple(order),
            duplicates=tuple(at for at, text in enumerate(texts) if first[text] != at),
        )

    def _names(self) -> tuple[Name, ...]:
        names = [_name(label) for label in self.labels]
        if repeated := [
            name for name, times in Counter(names).items() if times > 1 or name is None
        ]:
            if all(isinstance(label, str | Integral) for label in self.labels):
                raise InputError(
                    f"The candidate {repeated[0]!r:.60} is given twice. Give each once, or pass a "
                    "mapping from distinct names to the candidates."
                )
            return tuple(range(len(names)))
        return tuple(name for name in names if name is not None)


def _refuse_copied_list(times: Counter[str]) -> None:
    """Refuse a list that was laid end to end. Chance does not repeat every item equally often."""
    copies = set(times.values())
    if len(copies) == 1 and copies != {1} and len(times) >= _FEWEST_TO_TELL:
        raise NotCertifiableError(
            f"Each item is given {copies.pop():,} times, and repeats are not independent. "
            "Give each once, and have score return the mean of its repeats. If the items are "
            "independent draws, declare it with independent=True."
        )


def _listed(name: str, given: Any) -> list[Any]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputError(f"Got {name}={given!r:.60}; pass a list of them.")
    # A set's order changes from run to run, and a race must be able to resume.
    return sorted(given, key=_described) if isinstance(given, set | frozenset) else list(given)


def _name(label: Any) -> Name | None:
    """An object's own text is never its name: it could hold a secret, such as an API key."""
    if isinstance(label, Integral):
        return int(label)
    return str(label) if isinstance(label, str | Real) else getattr(label, "__name__", None)


def _described(thing: Any) -> str:
    try:
        return msgspec.json.encode(thing, enc_hook=_as_plain, order="deterministic").decode()
    except (TypeError, ValueError, RecursionError):
        return repr(thing)


def _as_plain(thing: Any) -> Any:
    return thing.tolist() if hasattr(thing, "tolist") else repr(thing)


def _digests(texts: Iterable[str]) -> Keys:
    """An object's address tells it from others within one run, but changes with the next."""
    return keys_of(_ADDRESS.sub("", text) for text in texts)
