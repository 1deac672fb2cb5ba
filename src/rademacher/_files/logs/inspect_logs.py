"""The run in one Inspect log, whether an .eval archive or a .json document."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from zipfile import ZipInfo

from msgspec.structs import asdict

from rademacher._errors import InputError
from rademacher._files.logs.archive import damaged, list_members, read_members
from rademacher._files.logs.documents import parse_json, read_document
from rademacher._files.logs.inspect_samples import cluster_field, read_samples
from rademacher._files.logs.inspect_schema import LATEST_VERSION, Log, Sample
from rademacher._files.logs.run import NO_FILTER, Reader, Run
from rademacher._files.logs.settings import describe_settings

_SUMMARIES = "summaries.json"


def json_run(path: Path, group: str | None) -> Run:
    log = _checked(parse_json(read_document(path), Log, path), path)
    # The whole file had to be parsed for its header, so its scores are kept in their small form.
    samples = {NO_FILTER: read_samples(path, log, log.samples or (), group or cluster_field(log))}
    return _run(path, log, lambda: samples)


def archive_run(path: Path, group: str | None) -> Run:
    members = list_members(path)
    # A run that was killed, or is still going, has not written its header or its summaries.
    header = members.get("header.json") or members.get("_journal/start.json")
    if header is None:
        raise damaged(path, "it has no header")
    [(place, data)] = read_members(path, [header])
    log = _checked(parse_json(data, Log, place), path)
    group = group or cluster_field(log)
    # Summaries do not say which samples were invalidated, and they cut metadata short.
    if _SUMMARIES in members and not (log.invalidated or group):
        needed = [members[_SUMMARIES]]
    else:
        needed = [m for name, m in members.items() if re.fullmatch(r"samples/.*json", name, re.S)]
    samples = partial(_unpacked, path, needed)
    return _run(path, log, lambda: {NO_FILTER: read_samples(path, log, samples(), group)})


def _unpacked(path: Path, members: Sequence[ZipInfo]) -> Iterator[Sample]:
    for member, (place, data) in zip(members, read_members(path, members), strict=True):
        if member.filename == _SUMMARIES:
            yield from parse_json(data, list[Sample], place)
        else:
            yield parse_json(data, Sample, place)


def _checked(log: Log, path: Path) -> Log:
    if log.version > LATEST_VERSION:
        raise InputError(
            f"{path} is in version {log.version} of Inspect's format, and only versions up to "
            f"{LATEST_VERSION} can be read. Update rademacher, or export the scores to a table."
        )
    return log


def _run(path: Path, log: Log, read: Reader) -> Run:
    spec = log.eval
    settings = describe_settings(
        spec.task_args or {},
        spec.model_args or {},
        log.plan.config,
        {"solver": "+".join(step.solver for step in log.plan.steps)},
        *(step.params for step in log.plan.steps),
        # More epochs are more repeats of the same thing.
        asdict(spec.config) | {"epochs": None},
        {"model_roles": spec.model_roles, "task_version": spec.task_version},
    )
    return Run(
        path=path,
        model=spec.model,
        task=spec.task,
        aliases=frozenset({spec.task.rpartition("/")[2]}),
        time=_universal(spec.created),
        settings=settings,
        read=read,
    )


def _universal(time: str) -> str:
    """Logs carry the local time of wherever they were written."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(time)
        if moment.tzinfo:
            return moment.astimezone(UTC).isoformat()
    return time
