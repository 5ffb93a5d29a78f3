"""The table of what each component is taken to be, and why."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

THRESHOLD = 0.5


@dataclass(frozen=True)
class Verdict:
    """A score from 0 to 1, of which 0.5 or more means yes, and the evidence in words."""

    score: float
    reason: str

    @property
    def holds(self) -> bool:
        """Whether the answer is yes."""
        return self.score >= THRESHOLD


def criterion(value: Any, needed: float, sure: float, reason: str) -> Verdict:
    """Score a measurement: 0.5 at ``needed``, rising to 1 at ``sure``, on whichever side."""
    return Verdict(min(max(0.5 + 0.5 * float(value - needed) / (sure - needed), 0), 1), reason)


def all_of(*verdicts: Verdict) -> Verdict:
    """Require every criterion; the reason for a no is the one that fails worst."""
    weakest = min(verdicts, key=lambda verdict: verdict.score)
    return (
        Verdict(weakest.score, ", ".join(v.reason for v in verdicts)) if weakest.holds else weakest
    )


def any_of(*verdicts: Verdict) -> Verdict:
    """Require one criterion."""
    return max(verdicts, key=lambda verdict: verdict.score)


@dataclass(frozen=True)
class Finding:
    """One row of the table.

    Attributes
    ----------
    component : int
        The component's index.
    label : str
        The artifact that it is, or ``""``.
    score : float
        From 0 to 1, for the artifact that it is most like; 0.5 is the threshold.
    reason : str
        The evidence.
    """

    component: int
    label: str
    score: float
    reason: str


class Findings(tuple[Finding, ...]):
    """A tuple of :class:`Finding` that prints as a table; ``pandas.DataFrame`` takes its list."""

    def __new__(cls, rows: Iterable[Finding] = ()) -> "Findings":
        """Collect the rows."""
        return super().__new__(cls, rows)

    def __repr__(self) -> str:
        rows = [f"{r.component:9}  {r.label or '-':10} {r.score:5.2f}  {r.reason}" for r in self]
        return "\n".join(["component  label      score  reason", *rows])
