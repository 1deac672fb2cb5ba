"""Any bytes give a table or an InputError, and input past a limit is refused cheaply."""

import gzip
import json
import tracemalloc
from contextlib import suppress
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logs.writers import (
    EARLY,
    FIXTURES,
    header,
    member,
    read,
    records,
    samples,
    write_eval,
    write_harness,
    write_json,
    write_zip,
    zstd,
)

from rademacher import InputError

SAMPLES, RESULTS = f"samples_quiz_{EARLY}.jsonl", f"results_{EARLY}.json"
MIB = 1 << 20


def refused(path, message, most_mib):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < most_mib * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("stated", "message"),
    [(2048 * MIB, "limit of 512 MiB"), (300 * MIB, "decompressed size"), (100, "CRC")],
)
def test_a_member_is_not_unpacked_past_the_limit_or_past_its_stated_size(tmp_path, stated, message):
    packed = zstd.compress(b" " * 32 * MIB)
    refused(write_zip(tmp_path / "m.eval", [("header.json", packed, stated, 0)]), message, 10)


def test_members_that_are_too_large_together_are_not_unpacked(tmp_path):
    start = member("header.json", json.dumps(header(samples("C"))).encode())
    parts = [(f"samples/{n}_epoch_1.json", b"", 100 * MIB, 0) for n in range(3)]
    refused(write_zip(tmp_path / "m.eval", [start, *parts]), "decompressed size", 10)


def test_a_document_that_is_too_large_is_not_loaded(tmp_path):
    path = write_json(tmp_path / "m.json", samples("C"))
    with path.open("r+b") as file:
        file.truncate(513 * MIB)
    refused(path, "limit of 512 MiB", 10)


def test_an_endless_line_is_refused_without_being_unpacked_whole(tmp_path):
    path = tmp_path / f"{SAMPLES}.gz"
    path.write_bytes(gzip.compress(b"x" * MIB) * 2048)
    refused(path, "limit of 64 MiB", 250)


def test_a_flood_of_small_values_is_not_parsed(tmp_path):
    flood = member("summaries.json", b"[" + b"{}," * 11_000_000 + b"{}]")
    start = member("header.json", json.dumps(header(samples("C"))).encode())
    refused(write_zip(tmp_path / "m.eval", [start, flood]), "too many JSON values", 100)


def test_counts_that_a_log_merely_claims_take_no_memory(tmp_path):
    refused(write_eval(tmp_path / "m.eval", samples("C"), config={"epochs": 10**30}), "samples", 10)
    results = {"n-samples": {"quiz": {"effective": 10**12}}}
    refused(write_harness(tmp_path, records([1]), results=results), "too many samples", 20)


def test_deep_json_is_refused_even_in_a_part_that_is_skipped(tmp_path):
    nested = "[" * 1_000_000 + "]" * 1_000_000
    for path in [
        write_harness(tmp_path, records([1], resps="?")),
        write_json(tmp_path / "m.json", [samples("C")[0] | {"events": "?"}]),
    ]:
        path.write_text(path.read_text().replace('"?"', nested))
        refused(path, "nested too deep", 20)


@pytest.fixture(scope="module")
def attempt(tmp_path_factory):
    """Write some files to an empty folder, and read it."""
    folder = tmp_path_factory.mktemp("damaged")

    def run(files, **options):
        for path in folder.iterdir():
            path.unlink()
        for name, content in files.items():
            if isinstance(content, list):
                write_zip(folder / name, content)
            else:
                (folder / name).write_bytes(content)
        with suppress(InputError):
            table = read(folder, **options)
            assert table.block.values.shape[1] == len(table.layout.names)
            assert not np.isnan(table.block.values).any()
            " ".join([*table.layout.names, *table.layout.notes]).encode()

    return run


def harness_files():
    flat = FIXTURES / "harness" / "flat"
    lines, results = (min(flat.glob(pattern)).read_bytes() for pattern in ("samples*", "run*"))
    return {SAMPLES: lines, RESULTS: results.replace(b"even_small", b"quiz")}


ORIGINALS = [
    harness_files(),
    {f"{SAMPLES}.gz": gzip.compress(harness_files()[SAMPLES], mtime=0)},
    *(
        {path.name: path.read_bytes()}
        for pattern in ("promptfoo/words.*", "swe_bench/org__b*", "inspect/reducers/*")
        for path in sorted(FIXTURES.glob(pattern))
    ),
    *(
        {f"m{path.suffix}": path.read_bytes()}
        for name in ("plain/a.eval", "edited/a.eval", "parts/b.json", "old/0.3.50.eval")
        for path in [FIXTURES / "inspect" / name]
    ),
]
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "missing": st.sampled_from(["worst", "drop"]),
        "match": st.sampled_from(["id", "content"]),
        "runs": st.sampled_from(["all", "latest", "mean"]),
    },
)
ODD_VALUES = st.recursive(
    st.sampled_from([None, True, -1, 0, 2, 10**400, -(10**30), "", " ", "C", "nan", "\ud800", "1"])
    | st.floats(),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text("a\ud800", max_size=1), inner)
    ),
    max_leaves=3,
)


@given(st.sampled_from([SAMPLES, f"{SAMPLES}.gz", RESULTS, "m.eval", "m.json"]), st.binary())
def test_any_bytes_give_a_table_or_an_input_error(attempt, name, content):
    attempt({name: content})


@settings(max_examples=200)
@given(st.sampled_from(ORIGINALS), st.randoms(use_true_random=True), OPTIONS)
def test_a_log_with_damaged_bytes_gives_a_table_or_an_input_error(attempt, files, random, options):
    name = random.choice(sorted(files))
    content = bytearray(files[name])
    for _ in range(random.randint(1, 3)):
        # An archive's directory is at its end.
        at = len(content) - random.randint(1, random.choice([200, len(content)]))
        size = random.randint(1, 4)
        content[at : at + size] = random.choice([random.randbytes(size), b"\xff" * size, b""])
    attempt(files | {name: bytes(content)}, **options)


def places(value):
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def edited(document, random, values):
    for value in values:
        container, key = random.choice(list(places(document)))
        container[key] = deepcopy(value)
    return document


@settings(max_examples=200)
@given(st.randoms(use_true_random=True), st.lists(ODD_VALUES, min_size=1, max_size=3), OPTIONS)
def test_any_json_in_any_field_gives_a_table_or_an_input_error(attempt, random, values, options):
    def encoded(value):
        return json.dumps(value).encode()

    files = harness_files()
    lines = [json.loads(line) for line in files[SAMPLES].splitlines()[:2]]
    attempt({SAMPLES: b"\n".join(map(encoded, edited(lines, random, values)))}, **options)
    attempt(
        files | {RESULTS: encoded(edited(json.loads(files[RESULTS]), random, values))}, **options
    )
    log = json.loads((FIXTURES / "inspect/plain/b.json").read_bytes())
    del log["reductions"], log["stats"]
    rows = log.pop("samples")[:2]
    log["eval"]["dataset"]["sample_ids"] = [1, 2]
    log, rows = edited(log, random, values[1:]), edited(rows, random, values[:1])
    members = [member("header.json", encoded(log)), member("summaries.json", encoded(rows))]
    attempt({"m.eval": members, "m.json": encoded(log | {"samples": rows})}, **options)
    attempt({"m.eval": members}, **options)
    for name in "promptfoo/repeats.json", "swe_bench/org__b.first.json":
        document = json.loads((FIXTURES / name).read_bytes())
        attempt({"m.json": encoded(edited(document, random, values))}, **options)
