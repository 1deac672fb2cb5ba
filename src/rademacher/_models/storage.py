"""Fitted models on disk. A skops file is data, whereas loading a pickle runs code."""

import os
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, is_zipfile

import numpy as np

from rademacher._atomic import write_atomically
from rademacher._errors import InputError

_LARGEST_UNPACKED = 16 * 2**30
# skops leaves these out of its own list, yet ordinary models hold them and they only calculate.
_TRUSTED_TYPES = {
    "numpy.dtype",
    "rademacher._models.search.CertifiedSearch",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
}
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx"}
_TRUSTED_MODULES = {
    "sklearn.calibration",
    "sklearn.feature_selection._univariate_selection",
    "sklearn.gaussian_process._gpc",
    "sklearn.gaussian_process.kernels",
    "sklearn.metrics._classification",
    "sklearn.metrics._ranking",
    "sklearn.metrics._regression",
    "sklearn.metrics._scorer",
    "sklearn.model_selection._split",
    "sklearn.neural_network._stochastic_optimizers",
    "sklearn.utils._bunch",
}


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write `model` as a skops file, atomically."""
    import skops.io

    write_atomically(path, skops.io.dumps(model, compression=ZIP_DEFLATED, compresslevel=1))


def load_model(
    path: str | os.PathLike[str], *, trust_pickle: bool = False, trust: Collection[str] = ()
) -> Any:
    """Read a skops file, or with `trust_pickle` a pickle or joblib file.

    `trust` names further types that a skops file may hold.
    """
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. Check the name.")
    if Path(Path(path).name.lower().removesuffix(".gz")).suffix in _TABLE_SUFFIXES:
        raise InputError(
            f"{path} is named as a table, where a model is due. The model comes first in "
            "rademacher certify MODEL ROWS, and after --model in rademacher check."
        )
    if not (trust_pickle or is_zipfile(path)):
        raise InputError(
            f"{path} is not a skops file. If it is a pickle or joblib file, loading it runs any "
            "code that it holds: add --trust-pickle if you trust its maker, or save the model "
            "with skops.io.dump(model, 'model.skops')."
        )
    try:
        return _load_skops(path, trust) if is_zipfile(path) else _load_pickle(path)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        # Both loaders rebuild arbitrary objects, so a damaged file can raise anything.
        raise InputError(
            f"{path} cannot be loaded as a model ({type(error).__name__}: {error!s:.200}). Save "
            "it again, with the version of scikit-learn that is installed here."
        ) from None


def _load_pickle(path: str | os.PathLike[str]) -> Any:
    import joblib

    return joblib.load(path)


def _load_skops(path: str | os.PathLike[str], trust: Collection[str]) -> Any:
    import skops.io

    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED:
            raise InputError(f"{path} unpacks to over {_LARGEST_UNPACKED >> 30} GB, the limit.")
    found = skops.io.get_untrusted_types(file=path)
    unknown = [name for name in found if name not in trust and not _is_trusted(name)]
    if unknown:
        raise InputError(
            f"{path} holds types that could run code when loaded: {', '.join(unknown)}. If you "
            "trust them, add --trust TYPE for each."
        )
    model = skops.io.load(path, trusted=found)
    _check_trees(model, 0, set())
    return model


def _is_trusted(name: str) -> bool:
    module, _, member = name.rpartition(".")
    if module not in _TRUSTED_MODULES:
        return name in _TRUSTED_TYPES
    # Only what the module defines, and nothing that it imports.
    return getattr(getattr(import_module(module), member, None), "__module__", None) == module


def _check_trees(value: Any, width: int, seen: set[int]) -> None:
    """Refuse a tree with a wild index, which scikit-learn would follow without a check."""
    if id(value) in seen:
        return
    seen.add(id(value))
    kind = type(value).__name__
    if kind == "Tree":
        leaf = value.children_left == -1
        _check_nodes(leaf, value.children_left, value.children_right, value.feature, width)
    elif kind == "TreePredictor":
        nodes = value.nodes
        _check_nodes(nodes["is_leaf"], nodes["left"], nodes["right"], nodes["feature_idx"], width)
        if (
            nodes["bitset_idx"][nodes["is_categorical"] > 0] >= len(value.raw_left_cat_bitsets)
        ).any():
            raise ValueError("a tree points outside its categories")
    elif isinstance(value, list | tuple) or (kind == "ndarray" and value.dtype == object):
        for member in value.flat if kind == "ndarray" else value:
            _check_trees(member, width, seen)
    elif isinstance(value, dict) or type(value).__module__.startswith(("sklearn.", "rademacher.")):
        fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        for member in fields.values():
            _check_trees(member, fields.get("n_features_in_", width), seen)


def _check_nodes(leaf: Any, left: Any, right: Any, feature: Any, width: int) -> None:
    splits = np.flatnonzero(leaf == 0)
    children, features = np.stack([left[splits], right[splits]]), feature[splits]
    downward = ((children > splits) & (children < len(leaf))).all()
    if not (len(leaf) and downward and ((features >= 0) & (features < width)).all()):
        raise ValueError("a tree points outside itself")
