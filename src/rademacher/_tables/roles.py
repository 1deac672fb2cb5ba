"""Deciding what each column of a frame is for. An id or a time is never data unless kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rademacher._audit.times import holds_times, is_in_order
from rademacher._errors import InputError
from rademacher._plurals import counted
from rademacher._sample.cells import is_empty, label_keys, listed, shown, tidy
from rademacher._sample.randomness import Keys
from rademacher._sample.sample import Name
from rademacher._tables.frame import Frame, refuse_twin_names
from rademacher._tables.kinds import Kind, is_unnamed, kind_of
from rademacher._tables.summaries import refuse_rows_of_candidates, summary_columns

# In fewer rows, categories may all differ by chance.
_ROWS_TO_TELL_IDS = 12
# The kinds that can serve as the id, the best first.
_ID_KINDS = (Kind.ID, Kind.UNIQUE_TEXT, Kind.TIME, Kind.COUNTER, Kind.ROW_NUMBER)


@dataclass(frozen=True, slots=True)
class Choices:
    """What the user, or the job, has said about the columns."""

    id: Name | None = None
    ignore: Sequence[Name] = ()
    keep: Sequence[Name] = ()
    group: Name | None = None
    # The labels to predict, or the true values beside predictions.
    outcome: Name | None = None
    # The columns that a fitted model expects. No others are data.
    features: Sequence[str] | None = None
    text_is_data: bool = False
    # Whether each column of data is a candidate's results.
    candidates: bool = False
    # Whether the data are predictions of the outcome.
    predicted: bool = False
    # What else a column of text, or of repeated ids, may mean for this job.
    hint: str = ""
    # Whether the source is an argument of a call, which has no options for its columns.
    argument: bool = False


def choices_for(frame: Frame, group: Name | None, *, features: bool) -> Choices:
    """Return the choices for a frame passed to a call. Among `features`, all numbers are data."""
    numeric = [
        name
        for position, name in enumerate(frame.names if features else ())
        if frame.columns[position].dtype.kind in "biuf"
        and position != frame.index
        and name != group
    ]
    return Choices(group=group, keep=numeric, candidates=not features, argument=True)


@dataclass(frozen=True, slots=True)
class Roles:
    """The positions of a frame's columns, by what they are for."""

    data: tuple[int, ...]
    id: int | None
    group: int | None
    outcome: int | None
    times: tuple[int, ...]
    empty: tuple[int, ...]
    width: int
    notes: tuple[str, ...]

    def ids(self, frame: Frame) -> Keys | None:
        return None if self.id is None else frame.keys(self.id, "id")

    def groups(self, frame: Frame) -> Keys | None:
        return None if self.group is None else frame.group_keys(self.group)

    def in_time_order(self, frame: Frame) -> bool:
        return not self.times or any(is_in_order(frame.columns[time]) for time in self.times)

    def refuse_strays(self, frame: Frame) -> None:
        """Refuse a value in a column that was empty, or absent, where the roles were decided."""
        if len(frame.names) > self.width:
            raise InputError(
                f"{frame.source}: {frame.title(self.width)} appears only far from the top. Give "
                "every record the same keys."
            )
        for column in self.empty:
            empty = is_empty(frame.columns[column])
            if not empty.all():
                place = frame.place(int(empty.argmin()), column)
                raise InputError(f"{place}: there is a value, but no name. Name the column.")


def decide_roles(head: Frame, choices: Choices) -> Roles:
    """Decide from the first rows of a source, or from all of them."""
    refuse_twin_names(head.source, head.names)
    id_column, group, outcome = (
        None if name is None else head.find(name, purpose)
        for name, purpose in (
            (choices.id, "the id"),
            (choices.group, "the groups"),
            (choices.outcome, "the true values"),
        )
    )
    ignored = head.find_all(choices.ignore, "--ignore")
    kept = set(head.find_all(choices.keep, "--keep"))
    features = None if choices.features is None else head.find_all(choices.features, "the model")
    taken = {id_column, group, outcome, *ignored}
    _refuse_double_roles(head, taken & {*kept, *(features or ())})
    _refuse_double_roles(head, {outcome} & {id_column, *ignored})

    kinds = _kinds(head, taken, kept, choices)
    if features is None:
        data = [c for c, kind in kinds.items() if kind in (Kind.NUMBERS, Kind.CATEGORIES)]
    else:
        data = features
        kinds |= {c: Kind.CATEGORIES for c in features if kinds[c] is Kind.UNIQUE_TEXT}
    for column in kinds if features is None else features:
        _refuse_as_data(head, column, kinds[column], choices, wanted=features is not None)
    if id_column is None:
        id_column = _choose_id(head, kinds, choices.hint, grouped=group is not None)
    elif id_column == group:
        id_column = None

    if choices.candidates and not choices.predicted and data:
        summaries = summary_columns(head, data) - kept
        data = [column for column in data if column not in summaries]
        if choices.id is None and id_column is not None:
            refuse_rows_of_candidates(head, id_column, data)

    times = [c for c, kind in kinds.items() if kind is Kind.TIME]
    times += [c for c in taken - {outcome} if c is not None and _is_time(head, c)]
    empty = [c for c, kind in kinds.items() if kind is Kind.EMPTY]
    used = {id_column, *data, *empty}
    unused = [c for c in kinds if c not in used and (c != head.index or c in times)]
    if not data:
        raise InputError(
            f"{head.source} has no column of data left, among {listed(head.names)}. If one of "
            f"them is data, {_how_to_keep(choices)}."
        )
    notes = _notes(head, id_column, group, [*unused, *ignored])
    return Roles(
        tuple(data), id_column, group, outcome, tuple(times), tuple(empty), len(head.names), notes
    )


def _kinds(
    head: Frame, taken: set[int | None], kept: set[int], choices: Choices
) -> dict[int, Kind]:
    kinds: dict[int, Kind] = {}
    leading = True
    for column in range(len(head.names)):
        if column in taken:
            continue
        if column in kept:
            kind = Kind.NUMBERS
        elif column == head.index:
            kind = _kind_of_index(head, column)
        else:
            kind = _for_the_job(kind_of(head, column, leading=leading), head, choices, leading)
        if kind not in (Kind.NUMBERS, Kind.ID) and _predicts(head, column, choices):
            kind = Kind.NUMBERS
        kinds[column] = kind
        leading = leading and kind in (Kind.EMPTY, Kind.ROW_NUMBER, Kind.TIME)
    return kinds


def _for_the_job(kind: Kind, head: Frame, choices: Choices, leading: bool) -> Kind:
    if kind is Kind.COUNTER and (choices.argument or not leading or choices.id is not None):
        return Kind.DOUBTFUL
    if kind is Kind.REMARKS and (choices.text_is_data or choices.argument):
        return Kind.CATEGORIES
    if kind is Kind.PROSE:
        return (
            Kind.CATEGORIES if choices.text_is_data and not choices.predicted else Kind.UNIQUE_TEXT
        )
    if kind is Kind.UNIQUE_TEXT and choices.text_is_data and len(head) < _ROWS_TO_TELL_IDS:
        return Kind.CATEGORIES
    return kind


def _predicts(head: Frame, column: int, choices: Choices) -> bool:
    """Say whether a column matches the true values too often to be anything but predictions."""
    if not choices.predicted or choices.outcome is None or column == head.index:
        return False
    truth = head.columns[head.find(choices.outcome, "the true values")]
    agree = label_keys(head.columns[column])[0] == label_keys(truth)[0]
    return bool(agree.mean() >= 0.1 and not is_unnamed(head.names[column]))


def _kind_of_index(head: Frame, column: int) -> Kind:
    if _is_time(head, column):
        return Kind.TIME
    numbered = head.columns[column].dtype.kind in "iu" and is_unnamed(head.names[column])
    return Kind.ROW_NUMBER if numbered else Kind.ID


def _is_time(head: Frame, column: int) -> bool:
    return holds_times(head.columns[column], head.names[column])


def _choose_id(head: Frame, kinds: dict[int, Kind], hint: str, *, grouped: bool) -> int | None:
    """Return the best column of ids. Any that repeats hints at copied or dependent rows."""
    found = [column for column, kind in kinds.items() if kind in _ID_KINDS]
    found.sort(key=lambda column: (_ID_KINDS.index(kinds[column]), column != head.index))
    chosen = None
    for column in found:
        kind, cells = kinds[column], head.columns[column]
        if kind is Kind.ROW_NUMBER and chosen is not None:
            continue
        if column == head.index and kind is Kind.ROW_NUMBER and _counts_rows(head, column):
            continue
        keys, empty = label_keys(cells)
        may_repeat = kind is Kind.TIME or (
            grouped and (column == head.index or kind is not Kind.ID)
        )
        if may_repeat and (empty.any() or len(np.unique(keys)) < len(keys)):
            continue
        _refuse_repeats(head, column, head.keys(column, "id") if empty.any() else keys, hint)
        chosen = column if chosen is None else chosen
    return chosen


def _counts_rows(head: Frame, column: int) -> bool:
    return np.array_equal(head.columns[column], np.arange(len(head)))


def _refuse_repeats(head: Frame, column: int, keys: Keys, hint: str) -> None:
    try:
        head.refuse_repeats(column, keys)
    except InputError as error:
        remedy = (
            "If the index means nothing, reset it."
            if column == head.index
            else f"If the column is no id, leave it out (--ignore) or call it data (--keep).{hint}"
        )
        raise InputError(f"{error} {remedy}") from None


def _refuse_as_data(
    head: Frame, column: int, kind: Kind, choices: Choices, *, wanted: bool
) -> None:
    if kind is Kind.DOUBTFUL or (wanted and kind in _ID_KINDS):
        what = "a time" if kind is Kind.TIME else "a row number or an id"
        if wanted:
            remedy = "Fit the model again without it"
        elif choices.argument:
            remedy = "Make it the index, or drop it"
        else:
            remedy = "Name it as the id (--id) or the groups (--group), or leave it out (--ignore)"
        raise InputError(
            f"{head.source}: {head.title(column)} looks like {what}, which as data could give a "
            f"false guarantee. {remedy}. If it is real data, {_how_to_keep(choices)}."
        )
    if kind is Kind.NESTED:
        raise InputError(
            f"{head.source}: {head.title(column)} holds lists or records. Give each value a column "
            "of its own, or leave the column out (--ignore, or drop it)."
        )
    if kind is Kind.QUANTITIES:
        raise InputError(
            f"{head.source}: {head.title(column)} holds numbers with a unit, such as "
            f"{shown(head.columns[column][0])}. Remove the unit, or leave the column out "
            f"(--ignore). If they are categories, {_how_to_keep(choices)}."
        )
    if kind not in (Kind.NUMBERS, Kind.CATEGORIES):
        return
    if head.names[column] == "":
        raise InputError(f"{head.source}: {head.title(column)} holds values. Give it a name.")
    if kind is Kind.CATEGORIES and not choices.text_is_data:
        cells = head.columns[column]
        row = int(is_empty(cells).argmin())
        raise InputError(
            f"{head.place(row, column)}: {shown(tidy(cells[row]))} is text, where numbers are "
            "needed. Leave the column out (--ignore, or drop it), write it as numbers, or name it "
            f"as the groups (--group, or groups=).{choices.hint}"
        )


def _how_to_keep(choices: Choices) -> str:
    return "pass an array, or read_results(frame, keep=)" if choices.argument else "add --keep NAME"


def _refuse_double_roles(head: Frame, columns: set[int | None]) -> None:
    for column in columns:
        if column is not None:
            raise InputError(
                f"{head.source}: {head.title(column)} was given two roles, among the id, the "
                "groups, the true values, the ignored and the data. Give it one."
            )


def _notes(
    head: Frame, id_column: int | None, group: int | None, unused: list[int]
) -> tuple[str, ...]:
    served = "no column" if id_column is None else head.title(id_column)
    notes = [f"{served[0].upper()}{served[1:]} served as the id."]
    if group is not None:
        notes.append(f"Rows with the same {shown(head.names[group])} form one group.")
    if unused:
        names = listed([head.names[column] or "(no name)" for column in sorted(unused)])
        notes.append(f"Left out {counted(len(unused), 'column')}: {names}.")
    return tuple(notes)
