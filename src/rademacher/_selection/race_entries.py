"""The candidates and the items of a race. They can be any objects."""

import inspect
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from types import FunctionType
from typing import Any, Self

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from rademacher._audit.audit import audit
from rademacher._audit.ids import ends_in_id, names_units, repeats_across, words_of
from rademacher._errors import InputError, NotCertifiableError
from rademacher._sample.randomness import Keys, keys_of
from rademacher._sample.sample import Block, Layout, MemorySample, Name
from rademacher._selection.race_journal import LineUp
from rademacher._tables.native import vector_of

_FEWEST_TO_TELL = 8
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


@dataclass(frozen=True, slots=True)
class Entries:
    # What `score` is given, and what the result calls each.
    candidates: Sequence[Any]
    labels: Sequence[Any]
    items: Any
    # Whether the user named the candidates, and so vouches for which is which.
    named: bool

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
        return cls(given, labels, items, isinstance(candidates, Mapping))

    def line_up(self, seed: int, *, independent: bool) -> LineUp:
        """Name the candidates, and shuffle the items by a seed that is stirred with them."""
        rows = (
            self.items.itertuples(index=False) if hasattr(self.items, "itertuples") else self.items
        )
        texts = list(map(_described, rows))
        if not independent:
            _refuse_copied_list(Counter(texts))
            _refuse_shared_sources(self.items)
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
            candidates=_digest_of_all(_described(one, inside=False) for one in self.candidates),
            insides=_digest_of_all(map(_described, self.candidates)),
            items=_digest_of_all(texts),
            seed=seed,
            order=tuple(order),
            duplicates=tuple(at for at, text in enumerate(texts) if first[text] != at),
        )

    def refuse_other_race(self, line_up: LineUp, stored: LineUp, source: str) -> None:
        """Refuse stored scores that may be those of other candidates or items."""
        same = (stored.names, stored.candidates) == (line_up.names, line_up.candidates)
        if not same or stored.items != line_up.items:
            raise InputError(
                f"{source} holds a race with other {'items' if same else 'candidates'}, or with "
                "them in another order. Give the same ones as before, or a new file name."
            )
        told_apart = len(set(_digests(map(_described, self.candidates)))) == len(self.candidates)
        if not (self.named or (told_apart and stored.insides == line_up.insides)):
            raise InputError(
                f"The candidates have changed inside since {source} was written, or cannot be told "
                "apart. Give a new file name. If they are the same ones, vouch for that by passing "
                f"them as a mapping from the names that they had: {list(stored.names)!r:.200}."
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


def _refuse_shared_sources(items: Any) -> None:
    """Refuse a field such as patient_id that repeats, in a frame or in a list of records."""
    records = isinstance(items, list) and all(isinstance(item, Mapping) for item in items)
    for name in items[0] if records else getattr(items, "columns", ()):
        if not ends_in_id(words_of(name)):
            continue
        cells = vector_of([item.get(name) for item in items] if records else items[name], "items")
        if names_units(name, cells) and repeats_across(cells, None):
            raise NotCertifiableError(
                f"The field {name!r} of the items holds ids that repeat, so items share sources. "
                "Make each source one item, and have score return its mean. If the items are "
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


def _described(thing: Any, *, inside: bool = True) -> str:
    """Spell out plain data. Of another object give its text, and if asked what it holds."""

    def as_plain(part: Any) -> Any:
        if hasattr(part, "tolist"):
            return part.tolist()
        if not inside:
            return type(part).__name__
        return repr(part), {
            name: _described(one, inside=False) for name, one in _held(part).items()
        }

    try:
        return msgspec.json.encode(thing, enc_hook=as_plain, order="deterministic").decode()
    except (TypeError, ValueError, RecursionError):
        return repr(thing)


def _held(thing: Any) -> dict[str, Any]:
    if isinstance(thing, FunctionType):
        code, closed = thing.__code__, inspect.getclosurevars(thing).nonlocals
        return {
            "code": [code.co_code, code.co_consts, code.co_names, thing.__defaults__],
            "closed": closed,
        }
    return {name: one for name, one in getattr(thing, "__dict__", {}).items() if name[:1] != "_"}


def _digest_of_all(texts: Iterable[str]) -> str:
    return xxh3_64_hexdigest(_digests(texts).tobytes())


def _digests(texts: Iterable[str]) -> Keys:
    """An object's address tells it from others within one run, but changes with the next."""
    return keys_of(_ADDRESS.sub("", text) for text in texts)
