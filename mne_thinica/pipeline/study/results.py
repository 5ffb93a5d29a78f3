"""One recording's results: the data, the ICA, the table and the report, which always agree."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from mne.preprocessing import ICA

from ...adapters.files import way_to, write_text
from ...adapters.recordings import Instance, is_raw
from ...ica.base import BaseICA
from ...ica.planning import removal_done
from ...ica.reading import read_ica
from ...quality.record import Concern
from ...quality.repair.running import UNREPAIRED
from ..cleaning import clean_recording
from ..fitting import Fitted
from ..report.contents import contents
from ..report.methods import fit_facts
from ..report.page import variance_removed, write_page
from . import bids, derivative
from .components import component_rows, removed_names
from .decisions import Decision, Review, undo_review, with_edits, without_record
from .exports.edf import FILLED
from .exports.events import marks_of
from .exports.sidecars import event_rows, sidecar
from .exports.writing import write_recording
from .inputs import Entry
from .manifest import FOLDER, Record, make_recipe
from .reading import split_name
from .review import Row, as_table
from .tables import guessed_encoding
from .tasks import Outcome, Task

Stamps = dict[Path, list[int]]


class Job:
    """Writes the results of one run of a task, whose input files have these ``stamps``."""

    def __init__(
        self, task: Task, entry: Entry, inst: Instance, notes: list[str], stamps: Stamps
    ) -> None:
        self.task, self.settings, self.stamps = task, task.settings, stamps
        self.entry, self.before, self.notes = entry, inst, notes
        self.manifest = replace(task.manifest, inputs=task.manifest.inputs | stamps.keys())
        self.recipe = make_recipe(entry, task.runs, task.settings)
        names = entry.outputs(task.settings.fmt, "raw" if is_raw(inst) else "epo")
        self.files = {role: names[role] for role in (*task.roles, "components")}
        self.is_current = self.manifest.is_current(self.entry, self.recipe)
        # A review, or a missing file, only needs the ICA that is saved.
        is_kept = self.is_current and self.manifest.intact(self.entry, "ica") is not None
        self.needs_fit = self.manifest.overwrite or not is_kept

    def finish(self, fitted: Fitted | None, fit_notes: list[str], began: float) -> Outcome:
        """Write the results, unless another command has done so in the meantime."""
        manifest, entry, status = self.manifest, self.entry, "skipped"
        if not (manifest.out / FOLDER).exists():  # a refusal leaves not even a lock behind
            manifest.check_way(entry, self.recipe, self.files.values())
        with manifest.locked(entry):
            if not manifest.is_finished(entry, self.recipe, self.task.roles):
                self._write(fitted, fit_notes, began)
                status = "cleaned"
            return Outcome.of_record(entry.name, status, manifest)

    def _write(self, fitted: Fitted | None, fit_notes: list[str], began: float) -> None:
        record = self.manifest.record(self.entry.name)
        if fitted and self.needs_fit:
            ica: ICA = fitted.ica.copy()
        elif (ica := self._saved_ica()) is not None:
            undo_review(ica, record.get("automatic", ica.exclude))
            fitted = Fitted(ica, None, record.get("fit_faults", {}))
            fit_notes = record.get("fit_notes", [])
        else:
            raise FileExistsError("Its saved ICA was changed meanwhile. Run this again.")
        if not isinstance(ica, BaseICA):
            self.files.pop("report", None)
        table = self.manifest.folder(self.entry.name) / self.files["components"]
        self.notes += [*fit_notes, *guessed_encoding(table)]
        is_fif = split_name(source := self.entry.source)[1].startswith(".fif")
        facts: Record = {
            "inputs": {way_to(path, source.parent): one for path, one in self.stamps.items()},
            "automatic": [int(index) for index in ica.exclude],
            "fit_notes": fit_notes,
            "fit_faults": fitted.faults,
            "notes": self.notes,
            "double": is_fif and is_raw(self.before) and self.before.orig_format == "double",
        }
        with self.manifest.publish(self.entry, self.recipe, self.files, facts) as folder:
            rows = component_rows(ica)
            review = Review.of(ica, self._decisions(record, ica, rows))
            review.overrule(ica)
            facts |= {
                "components": review.annotate(rows),
                "decisions": [asdict(decision) for decision in review.decisions],
                "review": review.sentence,
                "removed": removed_names(ica),
                "removal": removal_done(ica, self.settings.removal),
            }
            with noting(self.notes):
                after = self._cleaned(ica, fitted, review)
                if review.sentence:
                    said = [after.info["description"], f"Cleaned by mne-thinica. {review.sentence}"]
                    after.info["description"] = "\n".join(filter(None, said))
                settings = self.recipe["settings"]
                back = write_cleaned(self.entry, after, ica, folder, self.files, facts, settings)
                after = after if after.preload else back  # reading is quicker than cleaning again
                write_text(folder / self.files["components"], as_table(facts["components"]))
                if "ica" in self.files:
                    ica.save(folder / self.files["ica"])
            with noting(self.notes):
                facts["variance_removed"] = self._report(folder, after, ica, review)
            facts |= self._measures(ica, review)
            for name, kind in getattr(ica, "retyped_", {}).items():  # the report says so by itself
                self.notes.append(f"Channel {name!r} is treated as {kind} because of its name.")
            facts["seconds"] = time.perf_counter() - began

    def _saved_ica(self) -> ICA | None:
        path = self.manifest.intact(self.entry, "ica")
        return None if path is None else read_ica(path)

    def _decisions(self, record: Record, ica: ICA, rows: list[Row]) -> list[Decision]:
        """Return the recorded decisions, with those that have been made in the table since."""
        if self.settings.exclude is not None and not self.is_current:
            return []  # Naming the components is a later decision than any in the table.
        if "components" in record:
            decisions = [Decision(**fields) for fields in record.get("decisions", [])]
            edits, written = self.manifest.edits(self.entry.name, record), record["components"]
            is_other_fit = bool(edits) and written[0]["fit"] != rows[0]["fit"]
            seen = self._saved_ica() if is_other_fit else ica
            return with_edits(decisions, edits, written, seen)
        table, saved = (
            self.manifest.folder(self.entry.name) / self.entry.outputs("fif", "raw")[role]
            for role in ("components", "ica")
        )
        return without_record(table, saved, ica)

    def _measures(self, ica: ICA, review: Review) -> Record:
        """Return what the summary shows."""
        if not isinstance(ica, BaseICA):
            return {"rank": None, "concerns": review.questions}
        quality = ica.quality_
        n_blinks = quality.n_events.get("blink", 0 if "blink" in ica.labels_ else None)
        methods = fit_facts(ica, removal=self.settings.removal, reviewed=bool(review.statuses))
        methods["is_shared"] = len(self.task.runs) > 1
        if self.settings.has_iclabel:  # of which the ICA has no trace if it found nothing
            methods["iclabel"] = self.settings.iclabel_threshold
        rate = None if n_blinks is None or not quality.seconds else 60 * n_blinks / quality.seconds
        return {
            "rank": int(ica.rank_),
            "concerns": quality.concerns,
            "bad_channels": [*dict.fromkeys([*quality.bad_channels, *self.before.info["bads"]])],
            "bad_seconds": methods["bad_seconds"],
            "blinks_per_minute": rate,
            "blink_left": quality.left.get("blink"),
            "methods": methods,
            **{f"{band}_changed": share for band, share in quality.changed.items()},
        }

    def _cleaned(self, ica: ICA, fitted: Fitted, review: Review) -> Instance:
        inst, settings = self.before, self.settings
        if not isinstance(ica, BaseICA):
            if [name for name in inst.ch_names if name in ica.ch_names] != list(ica.ch_names):
                raise ValueError("MNE's own ICA needs all the channels of its fit, in their order.")
            return ica.apply(inst.copy().load_data())
        return clean_recording(
            inst,
            ica,
            fitted.inspection,
            settings.removal,
            settings.repair,
            lazily=settings.fmt == "fif",  # exporters load
            faults=fitted.faults,
            questions=[Concern(sentence, "review") for sentence in review.questions],
        )

    def _report(self, folder: Path, after: Instance, ica: ICA, review: Review) -> dict[str, float]:
        """Write the report if one is wanted. Return the variance removed, which it measures."""
        if not isinstance(ica, BaseICA):
            return {}
        if "report" not in self.files:
            return variance_removed(self.before, after, ica, self.settings.removal)
        notes, removal = [*filter(None, [review.sentence]), *self.notes], self.settings.removal
        values = contents(self.before, after, ica, removal, notes, bool(review.statuses))
        write_page(folder / self.files["report"], self.entry.source.name, values)
        return values["variance_removed"]


def write_cleaned(
    entry: Entry,
    inst: Instance,
    ica: ICA | None,
    folder: Path,
    files: dict[str, str],
    facts: Record,
    settings: dict[str, str],
) -> Instance:
    """Write a cleaned recording with its sidecars, and return it as it reads back.

    Its name goes into ``files``, and what the format has changed into the record's ``facts``.
    """
    is_bids, fmt = isinstance(entry, bids.BidsRun), settings.get("fmt", "fif")
    path, back, notes = write_recording(
        inst, folder / files["cleaned"], ica, double=facts.get("double", False), bids=is_bids
    )
    files["cleaned"], facts["format_notes"] = path.name, notes
    facts["notes"] += notes
    if isinstance(entry, bids.BidsRun):  # whose own sidecars hold the channels and the events
        said = f"ICA components removed: {', '.join(facts['removed']) or 'none'}."
        said = f"{said} {facts.get('review', '')}".strip()
        derivative.write_sidecars(entry, folder, fmt, inst, back.ch_names, said)
        if fmt != "fif":
            marks = {
                *marks_of(inst),
                *(mark for mark in marks_of(back) if mark.description == FILLED),
            }
            added = sorted(mark for mark in marks if mark.description in (UNREPAIRED, FILLED))
            derivative.write_events(entry, sidecar(path, "events"), event_rows(inst, added))
        is_placed = "montage" in settings and fmt != "fif"
        facts["positions"] = derivative.positions(entry, inst, back.ch_names) if is_placed else {}
    return back


@contextmanager
def noting(notes: list[str]) -> Iterator[None]:
    """Add the warnings that concern the data to the notes, each once."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for category in (DeprecationWarning, FutureWarning, ResourceWarning):
            warnings.simplefilter("ignore", category)
        yield
    said = (" ".join(str(warning.message).split()) for warning in caught)
    notes[:] = dict.fromkeys([*notes, *said])
