"""The parts of an Inspect log that are read. Transcripts, the bulk of it, are skipped."""

from typing import Any

from msgspec import Struct, field

from rademacher._files.logs.run import ItemId

# Later versions may mean something else by the same fields.
LATEST_VERSION = 2


class Score(Struct, gc=False):
    value: Any = None
    # Only in a reduction.
    sample_id: ItemId | None = None


class Part(Struct, gc=False):
    text: str | None = None


class Message(Struct, gc=False):
    content: str | list[Part] = ""


class Sample(Struct, gc=False):
    """A whole sample, or its summary."""

    id: ItemId
    epoch: int = 1
    input: str | list[Message] = ""
    choices: list[str] | None = None
    target: str | list[str] = ""
    metadata: Any = None
    scores: dict[str, Score] | None = None
    # Version 1 had a single scorer.
    score: Score | None = None
    error: Any = None
    invalidation: Any = None


class Reduction(Struct):
    """Each item's score, as a reducer made it from the item's epochs."""

    scorer: str
    samples: list[Score]
    reducer: str | None = None


class Dataset(Struct):
    samples: int | None = None
    sample_ids: list[ItemId] | None = None


class Config(Struct):
    epochs: int | None = None
    epochs_reducer: list[str] | None = None


class Scorer(Struct):
    options: dict[str, Any] | None = None
    metrics: Any = None


class Merged(Struct):
    shard: str
    log: str
    status: str


class Shards(Struct):
    ledger: list[Merged] = []
    sample_count: int | None = None


class Spec(Struct):
    task: str
    model: str
    task_id: str = ""
    created: str = ""
    dataset: Dataset = field(default_factory=Dataset)
    config: Config = field(default_factory=Config)
    scorers: list[Scorer] | None = None
    metrics: Any = None
    shards: Shards | None = None


class Step(Struct):
    solver: str = ""
    params: dict[str, Any] = {}


class Plan(Struct):
    steps: list[Step] = []
    config: dict[str, Any] = {}


class Aggregate(Struct):
    """What Inspect printed for one scorer, or for one key of its values."""

    name: str
    scorer: str | None = None
    reducer: str | None = None
    metrics: dict[str, dict[str, Any]] = {}


class Results(Struct):
    total_samples: int = 0
    scores: list[Aggregate] = []
    # Earlier versions kept these two here.
    scorer: Aggregate | None = None
    sample_reductions: list[Reduction] | None = None


class Log(Struct):
    # Kept whole, since a field that is not known here may still be a setting.
    eval: dict[str, Any]
    version: int = LATEST_VERSION
    status: str = "started"
    invalidated: bool = False
    plan: Plan = field(default_factory=Plan)
    results: Results | None = None
    samples: list[Sample] | None = None
    reductions: list[Reduction] | None = None
