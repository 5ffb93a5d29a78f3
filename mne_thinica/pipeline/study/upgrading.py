"""Opening a result of release 0.1.0 to review, without touching its data, its ICA or its report."""

from ...adapters.files import write_text
from ...ica.reading import read_ica
from .components import component_rows
from .inputs import Entry
from .manifest import Manifest, is_unchanged, make_recipe, stamp
from .review import as_table
from .saved import read_saved
from .settings import Settings


def add_table(entry: Entry, manifest: Manifest, settings: Settings) -> None:
    """Give an earlier result its table of components, unless a reviewer has edited its BIDS one."""
    record, folder = manifest.record(entry.name), manifest.folder(entry.name)
    table = entry.outputs(settings.fmt, "raw")["components"]
    if path := manifest.intact(entry, "ica"):
        ica = read_ica(path)
    elif settings.ica and manifest.is_current(entry, make_recipe(entry, [entry], settings)):
        ica = read_saved(settings)
    else:
        return
    rows, outputs = component_rows(ica), record["outputs"]
    if (folder / table).exists() and table not in outputs:
        return  # someone else's file
    if not (folder / table).exists() or is_unchanged(folder / table, outputs[table]):
        write_text(folder / table, as_table(rows))
        outputs[table] = stamp(folder / table)
    record["files"]["components"] = table
    manifest.write(entry, "done", record | {"components": rows})
