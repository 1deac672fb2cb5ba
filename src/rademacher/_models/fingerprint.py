"""A digest of a fitted model that saving and loading leave unchanged."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rademacher._sample.sparse import is_sparse

# Where a search leaves, on the model that it returns, the digests of the rows that it learnt from.
TRAINED_ON = "_rademacher_trained_on"
# These change on saving or on use, and bear on no prediction: the version says who saved the model,
# a neighbour tree counts its queries (its rows are held beside it), and a seed has been spent.
# An unseeded model holds the global generator, which moves whenever anything draws from it.
_IGNORED_FIELDS = {"_sklearn_version", TRAINED_ON}
_IGNORED_TYPES = {"KDTree", "BallTree", "SeedSequence", "RandomState"}


def model_fingerprint(model: Any) -> str:
    """Digest the model's type, its settings and all that it has learnt."""
    digest = hashlib.sha256()
    for piece in _pieces(model, ()):
        content = piece.encode("utf-8", "surrogatepass") if isinstance(piece, str) else piece
        digest.update(len(content).to_bytes(8, "little"))
        digest.update(content)
    return digest.hexdigest()[:32]


def _pieces(value: Any, parents: tuple[int, ...]) -> Iterator[str | bytes]:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float | str | bytes | slice | range | np.dtype):
        yield repr(value)
    elif hasattr(value, "__qualname__") or isinstance(value, np.ufunc):
        yield value.__name__
    elif type(value) is np.ndarray and value.dtype.kind in "biufc":
        yield f"{value.dtype.name}{value.shape}"
        yield value.astype(value.dtype.newbyteorder("<"), copy=False).tobytes()
    elif id(value) not in parents and type(value).__name__ not in _IGNORED_TYPES:
        parts = _parts(value)
        yield f"{len(parts)} parts"
        for part in parts:
            yield from _pieces(part, (*parents, id(value)))


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        names = sorted((name for name in value if name not in _IGNORED_FIELDS), key=str)
        return [part for name in names for part in (name, value[name])]
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, np.ndarray):
        # Field by field, as the padding between fields holds arbitrary bytes.
        fields = value.dtype.names
        return [np.asarray(value[name]) for name in fields] if fields else value.ravel().tolist()
    if is_sparse(value):
        rows = value.tocsr().sorted_indices()
        return [rows.shape, rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data]
    try:
        recipe = value.__reduce_ex__(4)
    except TypeError:
        # Such an object, a lock or an open file, cannot be saved with a model either.
        recipe = ()
    return [type(value).__name__, *recipe[1:3]]
