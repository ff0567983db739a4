"""A data set of features and a target, dealt to the agents."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PlainValidator, ValidationInfo, WithJsonSchema, model_validator

from adaptnet.base.errors import ScenarioError, blame, suggest
from adaptnet.base.values import (
    Floats,
    InputFile,
    Integers,
    Label,
    Numbers,
    Readings,
    as_array,
    generator,
)
from adaptnet.environment.data.dealt import DatasetSource
from adaptnet.environment.data.labelled import LabelledRows
from adaptnet.environment.data.section import Data
from adaptnet.environment.data.splits import Split, SplitOrName, as_split, held_out, named_owners
from adaptnet.environment.data.task import Part, Task
from adaptnet.environment.files.options import FeatureColumns, FileFormat
from adaptnet.environment.network.names import fold, match, some
from adaptnet.environment.network.topology import Topology

_STRATA = 10  # a target with more values than this counts as that many classes of equal size
_DEFAULT_RHO = 0.01


def _as_column(value: Any, info: ValidationInfo) -> Numbers:
    column = as_array(value, info)
    column = column[:, 0] if column.shape[1:] == (1,) else column
    if column.ndim != 1 or column.dtype.kind == "c":
        raise ScenarioError(f"expected a real number or a name per sample, found {value!r:.60}.")
    if column.dtype.kind == "O":
        import pandas as pd

        column = np.array(np.where(pd.isna(column), np.nan, column).tolist())
        column = np.where(column == "nan", "", column) if column.dtype.kind == "U" else column
    return column if column.dtype.kind in "iuf" else column.astype(str)


def _as_batch(value: Any) -> int | str:
    if isinstance(value, str) and value == "all":
        return value
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise ScenarioError(f'expected a count from 1, or "all", but found {value!r:.60}.')
    return int(value)


PerSample = Annotated[
    Numbers, PlainValidator(_as_column), WithJsonSchema({"type": ["array", "object"]})
]
BatchSize = Annotated[
    int | str, PlainValidator(_as_batch, json_schema_input_type=int | Literal["all"])
]


class Dataset(Data):
    """Features and a target, dealt to the agents. MSD is taken against the global minimizer."""

    kind: ClassVar[str] = "dataset"

    file: InputFile | None = None
    """A table, a LIBSVM file, or x and y in .npz or .mat. From Python, also a DataFrame."""
    target: Label | None = None
    """The table's column to predict: its heading, or its number from 1 (-1 is the last)."""
    columns: FeatureColumns = Field(default_factory=FeatureColumns)
    """Which of the other columns are features."""
    format: FileFormat = Field(default_factory=FileFormat)
    """How the file was saved."""
    x: Readings | None = None
    """Features [sample, feature], in place of a file. A row with a NaN is left out."""
    y: PerSample | None = None
    """The target [sample]: numbers, or the names of classes."""
    agents: PerSample | None = None
    """With x and y: whose each sample is. It implies the split "column"."""
    task: Literal["classification", "regression"] | None = None
    """Default: a target with two values is classified, and other numbers are fitted."""
    positive: list[Label] | Label | None = None
    """The classes that count as +1, against all others. Default: the later of two, if sorted."""
    split: SplitOrName = Field(default_factory=Split)
    """How the training samples are dealt."""
    test_share: float = Field(0.2, ge=0, lt=1)
    """The share of the samples that no agent sees, for the test scores."""
    batch: BatchSize = 1
    """How many of its samples an agent uses in a round, or "all"."""
    standardize: bool = True
    """Give each feature variance 1 and, with an intercept, mean 0 over the training samples."""
    intercept: bool = True
    """Add a last feature that is always 1."""
    rho: float | None = Field(None, gt=0, lt=1e100)
    """For classes, the loss is log(1 + exp(-d u.w)) + rho |w|^2 / 2. Default: 0.01."""

    @classmethod
    def _expand(cls, table: dict[str, Any]) -> dict[str, Any]:
        key = next((key for key in ("file", "x") if hasattr(table.get(key), "iloc")), None)
        if key and table.get("y") is None:
            table = _without_frame(dict(table), key)
        elif key and "columns" in table:
            raise ScenarioError("goes with target, not with y.", "columns")
        return table if table.get("agents") is None else {"split": "column", **table}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.file is None) == (self.x is None):
            raise ScenarioError("give either file, or x and y.")
        if self.x is not None and self.y is None:
            raise ScenarioError("missing. Features x need their targets.", "y")
        for key in ("y", "agents") if self.file else ("target",):
            if key in self.model_fields_set and getattr(self, key) is not None:
                raise ScenarioError(f"goes with {'x' if self.file else 'a table'}.", key)
        if not self.file:
            self.columns.require_spent(())
        if self.model is not None:
            raise ScenarioError("is computed: it is the minimizer. Leave this key out.", "model")
        names = self.split.column if self.file else self.agents
        if (self.split.kind == "column") != (names is not None):
            raise ScenarioError(
                'to deal by name, give { column = "site" } for a table, or agents beside x and y.',
                "split",
            )
        return self

    def source(self, topology: Topology, seed: int) -> DatasetSource:
        with blame("file" if self.file else "x"):
            rows = self._read().checked()
            if not self.intercept:
                rows = rows.without(
                    np.count_nonzero(rows.x, axis=1) == 0, "all their features are 0"
                )
        labels = _one_spelling(rows.y)
        d, classes, meaning = self._targets(labels)
        strata = _strata(labels, bool(classes))
        is_test = held_out(strata, self.test_share, generator(seed, "held out"))
        train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
        if not len(train):
            raise ScenarioError(f"leaves none of {len(d):,} samples to learn from.", "test_share")
        with blame("split"):
            if rows.agents is None:
                rng = generator(seed, "split")
                owners = self.split.deal(labels[train], strata[train], topology.agents, rng)
            else:
                owners = named_owners(rows.agents, topology.labels)[train]
        train, owners = train[np.argsort(owners, kind="stable")], np.sort(owners)
        counts = np.bincount(owners, minlength=topology.agents)
        u = self._regressors(rows.x, train)
        task = Task(
            Part(u[train], d[train], 1 / (np.count_nonzero(counts) * counts[owners])),
            Part(u[test], d[test], np.ones(len(test)) / len(test)),
            is_classification=classes,
            rho=(self.rho or _DEFAULT_RHO) if classes else 0.0,
        )
        power = np.bincount(owners, (task.train.u**2).mean(1), topology.agents) / counts.clip(1)
        return DatasetSource(
            dim=u.shape[1],
            is_complex=False,
            model=np.broadcast_to(task.minimizer, (topology.agents, u.shape[1])),
            noise_var=None if self.noise_var is None else np.asarray(self.noise_var),
            regressor_var=power,
            batch=int(counts.max() if self.batch == "all" else min(int(self.batch), counts.max())),
            notes=(*rows.notes, *_described(rows, meaning, len(test), counts, topology.labels)),
            task=task,
            counts=counts,
        )

    def _read(self) -> LabelledRows:
        if self.file:
            from adaptnet.environment.files.datasets import read_dataset

            return read_dataset(
                self.file, self.format, self.target, self.columns, self.split.column
            )
        assert self.x is not None and self.y is not None
        left_out = tuple(map(str, self.columns.ignore))
        return LabelledRows(self.x, self.y, self.agents, left_out=left_out)

    def _targets(self, labels: Numbers) -> tuple[Floats, bool, str]:
        """d, whether it stands for classes, and what it means in words."""
        values, is_text = np.unique(labels), labels.dtype.kind == "U"
        key = "y" if self.file is None else "target"
        if len(values) < 2:
            raise ScenarioError(
                f'is "{values[0]}" in every row, so there is nothing to learn.', key
            )
        seems_classes = is_text or len(values) == 2 or self.positive is not None
        if self.task == "regression" or not (self.task or seems_classes):
            if is_text:
                raise ScenarioError(f"regression needs numbers, found {some(values)}.", "task")
            for unused in ("rho", "positive"):
                if getattr(self, unused) is not None:
                    raise ScenarioError("is for classes, but the target is fitted.", unused)
            return labels.astype(float), False, f"numbers from {values[0]:g} to {values[-1]:g}"
        if self.positive is None and len(values) > 2:
            raise ScenarioError(
                f"has {len(values):,} classes ({some(values)}), and the cost tells two apart. "
                f'Name those that count as +1, such as positive = ["{values[-1]}"].',
                key,
            )
        chosen = np.atleast_1d(values[-1] if self.positive is None else np.array(self.positive))
        places = match(chosen, values)
        if (places < 0).any():
            hint = suggest(chosen[places < 0][0], map(str, values))
            raise ScenarioError(
                f'no sample has the class "{chosen[places < 0][0]}". {hint}', "positive"
            )
        if not 0 < len(set(places.tolist())) < len(values):
            raise ScenarioError("must name some of the classes, and not all.", "positive")
        meaning = f"{some(values[places])} (+1) against {some(np.delete(values, places))} (-1)"
        return np.where(np.isin(labels, values[places]), 1.0, -1.0), True, meaning

    def _regressors(self, x: Floats, train: Integers) -> Floats:
        if self.standardize:
            seen = x[train]
            # The deviation of a constant is rounding error, and must not be magnified.
            unit = np.where(np.ptp(seen, axis=0) > 0, seen.std(0), abs(seen[0]))
            x = (x - seen.mean(0) * self.intercept) / np.where(unit > 0, unit, 1)
        return np.column_stack([x, np.ones(len(x))]) if self.intercept else x


def _one_spelling(labels: Numbers) -> Numbers:
    """ "Yes" and "yes" are one class, and whole numbers print as such."""
    if labels.dtype.kind != "U":
        is_whole = (labels % 1 == 0).all() and abs(labels).max() < 2**53
        return labels.astype(np.int64 if is_whole else float)
    distinct, which = np.unique(labels, return_inverse=True)
    spelling = {fold(label): label for label in distinct}
    return np.asarray(np.array([spelling[fold(label)] for label in distinct])[which])


def _strata(labels: Numbers, are_classes: bool) -> Integers:
    _, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if are_classes or len(counts) <= _STRATA:
        return which
    return np.asarray((counts.cumsum() - counts)[which] * _STRATA // len(labels))


def _described(
    rows: LabelledRows, meaning: str, tests: int, counts: Integers, labels: Numbers
) -> list[str]:
    sizes = " to ".join(f"{size:,}" for size in sorted({counts.min(), counts.max()}))
    notes = [
        f"Samples: {len(rows.y):,}, with {tests:,} held out and {sizes} for each agent. "
        f"Features: {rows.x.shape[1]:,}. Target: {meaning}."
    ]
    if rows.left_out:
        notes.append(f"Columns left out: {some(rows.left_out, 12)}.")
    if (idle := labels[counts == 0]).size:
        notes.append(f"Agents with no samples: {len(idle):,} ({some(idle)}).")
    return notes


def _without_frame(table: dict[str, Any], key: str) -> dict[str, Any]:
    """The same data set in the keys that a file can hold."""
    from adaptnet.environment.files.datasets import read_dataset

    with blame("split"):
        owner = Split.parse(as_split(table.get("split", {}))).column
    with blame("columns"):
        columns = FeatureColumns.parse(table.pop("columns", {}))
    with blame("format"):
        style = FileFormat.parse(table.pop("format", {}))
    with blame(key):
        rows = read_dataset(table.pop(key), style, table.pop("target", None), columns, owner)
    named = {} if owner is None else {"agents": rows.agents, "split": "column"}
    return (
        table
        | {"x": rows.x, "y": rows.y}
        | named
        | ({"columns": {"ignore": rows.left_out}} if rows.left_out else {})
    )
