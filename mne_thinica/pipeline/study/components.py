"""The table of a recording's components, in mne-icalabel's columns."""

import zlib

from mne.preprocessing import ICA

from ...artifacts.registry import ARTIFACTS, members
from ...ica.planning import labels_of
from .review import Row
from .tables import as_cell


def fit_mark(ica: ICA) -> str:
    """Return a checksum of the decomposition, which no spreadsheet takes for a number."""
    matrices = ica.pre_whitener_, ica.pca_components_, ica.unmixing_matrix_
    return f"fit-{zlib.crc32(b''.join(one.astype('<f4').tobytes() for one in matrices)):08x}"


def component_rows(ica: ICA) -> list[Row]:
    """Return a row for each component, with the ICA's own choice as its status."""
    labels, fit = labels_of(ica), fit_mark(ica)
    reasons = {finding.component: finding.reason for finding in getattr(ica, "findings_", ())}
    rows = []
    for index in range(ica.n_components_):
        label = labels.get(index)
        row = {
            "component": index,
            "type": "ica",
            "description": "Independent Component",
            "status": "bad" if index in ica.exclude else "good",
            "status_description": ": ".join(filter(None, [label, reasons.get(index)])),
            "annotate_method": "mne-thinica" if label else None,
            "annotate_author": None,
            "ic_type": label and next((ARTIFACTS[one].ic_type for one in members(label)), "other"),
            "fit": fit,
        }
        rows.append({column: as_cell(value) for column, value in row.items()})
    return rows


def removed_names(ica: ICA) -> list[str]:
    """Return each excluded component's name, with its label."""
    labels = labels_of(ica)
    return [f"ICA{index:03} {labels.get(index, '')}".strip() for index in ica.exclude]
