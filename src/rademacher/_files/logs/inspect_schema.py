"""The parts of an Inspect log that are read. Transcripts, the bulk of it, are skipped."""

from typing import Any

from msgspec import Struct, field

from rademacher._files.logs.run import ItemId

# Later versions may mean something else by the same fields.
LATEST_VERSION = 2


class Score(Struct, gc=False):
    value: Any = None


class Part(Struct, gc=False):
    text: str | None = None


class Message(Struct, gc=False):
    content: str | list[Part] = ""


class Sample(Struct, gc=False):
    """A whole sample, or its summary."""

    id: ItemId
    epoch: int = 1
    input: str | list[Message] = ""
    target: str | list[str] = ""
    metadata: Any = None
    scores: dict[str, Score] | None = None
    # Version 1 had a single scorer.
    score: Score | None = None
    error: Any = None
    invalidation: Any = None


class Dataset(Struct):
    samples: int | None = None
    sample_ids: list[ItemId] | None = None


class Config(Struct):
    epochs: int | None = None
    message_limit: Any = None
    token_limit: Any = None
    turn_limit: Any = None
    time_limit: Any = None
    working_limit: Any = None
    cost_limit: Any = None


class Scorer(Struct):
    name: str
    options: dict[str, Any] | None = None
    metrics: Any = None


class Spec(Struct):
    task: str
    model: str
    created: str = ""
    task_version: Any = None
    task_args: dict[str, Any] | None = None
    model_args: dict[str, Any] | None = None
    model_roles: Any = None
    dataset: Dataset = field(default_factory=Dataset)
    config: Config = field(default_factory=Config)
    scorers: list[Scorer] | None = None
    metrics: Any = None


class Step(Struct):
    solver: str = ""
    params: dict[str, Any] = {}


class Plan(Struct):
    steps: list[Step] = []
    config: dict[str, Any] = {}


class Figure(Struct):
    value: Any = None
    params: dict[str, Any] = {}
    # The same, under its earlier name.
    options: dict[str, Any] = {}


class Aggregate(Struct):
    """What Inspect printed for one scorer, or for one key of its values."""

    name: str
    scorer: str | None = None
    params: dict[str, Any] = {}
    metrics: dict[str, Figure] = {}


class Results(Struct):
    total_samples: int = 0
    scores: list[Aggregate] = []
    # Version 1 again.
    scorer: Aggregate | None = None


class Log(Struct):
    eval: Spec
    version: int = LATEST_VERSION
    status: str = "started"
    invalidated: bool = False
    plan: Plan = field(default_factory=Plan)
    results: Results | None = None
    samples: list[Sample] | None = None
