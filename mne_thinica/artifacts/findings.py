"""The table of what each component is taken to be, and why."""

from collections.abc import Iterable
from dataclasses import dataclass, field

THRESHOLD = 0.5


@dataclass(frozen=True)
class Verdict:
    """A score from 0 to 1, where 0.5 or more means yes, and the evidence in words and numbers."""

    score: float
    reason: str
    features: dict[str, float] = field(default_factory=dict)

    @property
    def holds(self) -> bool:
        """Whether the answer is yes."""
        return self.score >= THRESHOLD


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
        The evidence, in words.
    features : dict of float
        The measurements behind the score, by name.

    Examples
    --------
    >>> cleaned, ica = clean(raw)
    >>> blink = ica.findings_[ica.labels_["blink"][0]]
    >>> blink.label, 50 < blink.features["width_ms"] < 300
    ('blink', True)
    """

    component: int
    label: str
    score: float
    reason: str
    features: dict[str, float] = field(default_factory=dict, hash=False)


class Findings(tuple[Finding, ...]):
    """A tuple of :class:`Finding` that prints as a table; ``pandas.DataFrame`` takes its list."""

    def __new__(cls, rows: Iterable[Finding] = ()) -> "Findings":
        """Collect the rows."""
        return super().__new__(cls, rows)

    def __repr__(self) -> str:
        rows = [f"{r.component:9}  {r.label or '-':10} {r.score:5.2f}  {r.reason}" for r in self]
        return "\n".join(["component  label      score  reason", *rows])
