"""A reviewer's decisions, which follow their components from one fit to the next."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from mne.preprocessing import ICA

from ...artifacts.findings import Finding, Findings
from ...ica.base import BaseICA
from ...ica.reading import read_ica
from .components import component_rows, fit_mark
from .manifest import FOLDER
from .review import Edits, Row, TableError, decides, read_edits, read_rows
from .tables import read_text

# How alike two components must be, in their time courses and in their maps, to be the same.
_LEAST_CORRELATION, _LEAST_COSINE = 0.9, 0.95
_VERBS = {"good": "kept", "bad": "removed"}
_MARK = re.compile("fit-[0-9a-f]{8}")
_PREFIX = re.compile(r"^(Kept|Removed) by a reviewer\. ?")


@dataclass(frozen=True)
class Decision:
    """What a reviewer wrote in one row.

    Attributes
    ----------
    fit : str
        The mark of the last decomposition that had this component.
    component : int
        Its index there.
    cells : dict of str
        The reviewer's cells. Without a ``status`` they are only remarks.
    overrules : bool
        Whether the reviewer changed the status, and did not just confirm it.
    weights : dict of list
        For each channel, the component's filter and pattern as the reviewer saw it.
    """

    fit: str
    component: int
    cells: Row
    overrules: bool = False
    weights: dict[str, list[float]] = field(default_factory=dict)


def with_edits(
    decisions: list[Decision], edits: Edits, rows: list[Row], ica: ICA | None
) -> list[Decision]:
    """Add the edits of a table that had these ``rows``, and whose ICA may still be at hand."""
    fit = rows[0]["fit"]
    # Whoever decides anything in this table has answered the questions left from earlier fits.
    unplaced = [one for one in decisions if one.fit != fit and not decides(edits)]
    placed = {one.component: one for one in decisions if one.fit == fit}
    for index, cells in edits.items():
        earlier = placed.get(index, Decision(fit, index, {}))
        status = rows[index]["status"]
        overrules = earlier.overrules or cells.get("status", status) != status
        weights = _weights(ica, index) if isinstance(ica, BaseICA) else earlier.weights
        placed[index] = Decision(fit, index, earlier.cells | cells, overrules, weights)
    return [*unplaced, *placed.values()]


def without_record(table: Path, saved: Path, ica: ICA) -> list[Decision]:
    """Return the decisions in a table whose record is lost, with the ICA to which it belongs."""
    if not table.is_file() or not (marks := _MARK.findall(read_text(table))):
        return []
    if fit_mark(ica) not in marks:
        with suppress(OSError, ValueError):
            ica = read_ica(saved)
    if fit_mark(ica) not in marks:
        raise TableError(
            f"{table} may hold a reviewer's decisions, but it belongs to another fit, and both "
            f"{saved.name} and its record in the hidden folder {FOLDER} are missing. Put either "
            "back, or delete the table."
        )
    rows = component_rows(ica)
    edits = read_edits(table, rows)
    # The saved ICA has obeyed the earlier decisions, so only their signature tells them.
    for index, row in read_rows(table, rows).items():
        if row.get("annotate_method", "").lower() == "manual":
            edits[index] = edits.get(index, {}) | {"status": row["status"]}
    return [
        replace(one, overrules="status" in one.cells) for one in with_edits([], edits, rows, ica)
    ]


def _weights(ica: BaseICA, index: int) -> dict[str, list[float]]:
    pairs = np.c_[ica.filters_[index], ica.patterns_[:, index]].tolist()
    return dict(zip(ica.ch_names, pairs, strict=True))


@dataclass(frozen=True)
class Review:
    """The decisions on one recording, of which those with the mark ``fit`` are in force."""

    fit: str
    decisions: list[Decision]

    @classmethod
    def of(cls, ica: ICA, decisions: list[Decision]) -> "Review":
        """Find each decision's component in an ICA. One that is not there keeps its old mark."""
        fit = fit_mark(ica)
        found = [one.component if one.fit == fit else _match(one, ica) for one in decisions]
        return cls(
            fit,
            [
                one if index is None else replace(one, fit=fit, component=index)
                for one, index in zip(decisions, found, strict=True)
            ],
        )

    @property
    def statuses(self) -> dict[int, str]:
        """The status of each component on which a reviewer has decided."""
        decided = [one for one in self.decisions if one.fit == self.fit and "status" in one.cells]
        return dict(sorted({one.component: one.cells["status"] for one in decided}.items()))

    @property
    def sentence(self) -> str:
        """What was decided, or nothing."""
        statuses = self.statuses
        parts = [
            f"{verb} {', '.join(names)}"
            for status, verb in _VERBS.items()
            if (names := [f"ICA{index:03}" for index in statuses if statuses[index] == status])
        ]
        return f"A reviewer {' and '.join(parts)}." if parts else ""

    @property
    def questions(self) -> list[str]:
        """A sentence on each decision that has no component in this fit."""
        return [
            f"A reviewer had {_VERBS[one.cells['status']]} ICA{one.component:03} of an earlier "
            "fit, and no component of this one matches it: review the table again."
            for one in self.decisions
            if one.fit != self.fit and one.overrules
        ]

    def overrule(self, ica: ICA) -> None:
        """Change ``exclude``, and say in ``findings_`` who did."""
        if not (statuses := self.statuses):
            return
        ica.exclude = sorted(i for i in {*ica.exclude, *statuses} if statuses.get(i) != "good")
        if isinstance(ica, BaseICA):
            rows = {finding.component: finding for finding in ica.findings_}
            for index, status in statuses.items():
                row = rows.get(index, Finding(index, "", 0.0, ""))
                rows[index] = replace(row, reason=_signed(row.reason, status))
            ica.findings_ = Findings(rows[index] for index in sorted(rows))

    def annotate(self, rows: list[Row]) -> list[Row]:
        """Return the automatic rows with the reviewer's cells in them."""
        rows = [dict(row) for row in rows]
        for one in self.decisions:
            if one.fit == self.fit:
                rows[one.component] |= one.cells
        for index, status in self.statuses.items():
            reason = _signed(rows[index]["status_description"].removeprefix("n/a"), status)
            rows[index] |= {"annotate_method": "manual", "status_description": reason}
        return rows


def undo_review(ica: BaseICA, automatic: list[int]) -> None:
    """Take a saved ICA back to the automatic choice."""
    ica.exclude = list(automatic)
    ica.findings_ = Findings(replace(f, reason=_PREFIX.sub("", f.reason)) for f in ica.findings_)


def _signed(reason: str, status: str) -> str:
    return f"{_VERBS[status].capitalize()} by a reviewer. {_PREFIX.sub('', reason)}".strip()


def _match(decision: Decision, ica: ICA) -> int | None:
    """Return the one component that has the same map and the same time course, if there is one.

    No data are needed. A pattern is the covariance times its filter, so the gains of each filter
    on the other's pattern multiply to the squared correlation of the two sources.
    """
    rows = [row for row, name in enumerate(ica.ch_names) if name in decision.weights]
    if not isinstance(ica, BaseICA) or 2 * len(rows) <= len(decision.weights):
        return None
    old_filter, old_pattern = np.array([decision.weights[ica.ch_names[row]] for row in rows]).T
    filters, patterns = ica.filters_[:, rows], ica.patterns_[rows].T
    old_map, maps = old_pattern / ica.scales_[rows], patterns / ica.scales_[rows]
    with np.errstate(invalid="ignore", divide="ignore"):
        own_gains = (old_filter @ old_pattern) * (filters * patterns).sum(axis=1)
        squares = (patterns @ old_filter) * (filters @ old_pattern) / own_gains
        cosines = abs(maps @ old_map) / np.linalg.norm(maps, axis=1) / np.linalg.norm(old_map)
    found = np.flatnonzero((squares >= _LEAST_CORRELATION**2) & (cosines >= _LEAST_COSINE))
    return int(found[0]) if len(found) == 1 else None
