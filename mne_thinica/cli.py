"""The command ``mne-thinica``. Whatever is slow to import loads after the options are checked."""

import argparse
import ast
import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from . import __version__
from .artifacts.registry import ARTIFACTS, GROUPS, ICLABEL_THRESHOLD, REMOVALS, members
from .ica.methods import METHODS
from .pipeline.study.settings import EXTENSIONS, N_SPARE, Settings, as_words

if TYPE_CHECKING:
    from .pipeline.study.tasks import Outcome

_PACKAGES = (
    "PyWavelets threadpoolctl scikit-learn mne-icalabel mne-bids joblib distributed edfio pybv "
    "eeglabio"
)
_ALLOCATIONS = 100_000  # between two runs of the garbage collector


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    # A batch system's request to stop then tidies up as Ctrl-C does.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The imports make many lasting objects. Collecting among them takes a sixth of a short run.
    thresholds = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS)
    atexit.register(gc.freeze)
    try:
        return int(any(outcome.cause for outcome in options.run(options)))
    except KeyboardInterrupt:
        _complain("Interrupted. Run the same command again to go on.")
        return 130
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        _complain(" ".join(str(error).split()))
        return 1
    finally:
        signal.signal(signal.SIGTERM, usual)
        gc.set_threshold(*thresholds)


def _complain(message: str) -> None:
    print(f"mne-thinica: error: {message}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="mne-thinica", description="Remove artifacts from EEG and MEG by ICA.")
    parser.add_argument("--version", action="version", version=f"mne-thinica {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, run: Any, text: str) -> argparse.ArgumentParser:
        """Add a command; ``run`` returns its outcomes, which decide the exit status."""
        one = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        one.set_defaults(run=run)
        return one

    _add_output(command("demo", _demo, "clean a simulated recording"))
    clean = command("clean", _study, "find the artifacts in recordings, and remove them")
    _add_output(clean)
    add = clean.add_argument_group("the fit").add_argument
    groups = [f"{group} ({' and '.join(members(group))})" for group in GROUPS]
    _add_list(
        add,
        "--targets",
        f"{', '.join([*ARTIFACTS, *groups])}, iclabel, or a channel (default: auto, the eyes, and "
        "the heart if there is an ECG lead or MEG)",
    )
    add(
        "--iclabel-threshold",
        type=float,
        metavar="X",
        help=f"how sure ICLabel must be of an artifact (default: {ICLABEL_THRESHOLD})",
    )
    add("--method", type=_method, choices=METHODS, help="default: thin")
    add(
        "--n-components",
        type=number,
        metavar="P",
        help="how many to extract (default: as many as the targets need)",
    )
    add(
        "--n-spare",
        type=int,
        metavar="N",
        help=f"blind components for a reviewer to choose from (default: {N_SPARE})",
    )
    add(
        "--share-fit",
        action="store_true",
        help="fit once on all the files, or in BIDS once for each subject and session",
    )
    _add_study(clean)
    apply = command("apply", _study, "remove the components of a saved ICA from recordings")
    _add_output(apply)
    add = apply.add_argument_group("the ICA").add_argument
    add("--ica", required=True, metavar="FILE", help="a file such as x-ica.fif, or x.set")
    add(
        "--exclude",
        nargs="*",
        action="extend",
        metavar="INDEX",
        help="the indices or labels to remove, in place of the saved ones",
    )
    add("--any-subject", action="store_true", help="in BIDS, apply it to other subjects too")
    _add_study(apply)
    export = command("export", _export, "write a cleaned study in another format and folder")
    add = export.add_argument
    add("folder", type=Path, metavar="FOLDER", help="the output folder of clean or apply")
    add("--format", required=True, choices=list(EXTENSIONS), help="the format to write")
    _add_output(export)
    command("sys-info", _sys_info, "print the versions that a bug report needs")
    return parser


def _add_output(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", required=True, type=Path, metavar="DIR", help="the folder for the results")
    add("--overwrite", action="store_true", help="work anew, and replace what is in the way")


def _add_study(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="FILE",
        help="Raw or Epochs files, folders of them, or one BIDS root",
    )
    add(
        "--removal",
        choices=REMOVALS,
        help="auto (the default) removes each artifact only from the frequency bands that hold it, "
        "wavelet also only while it is there, and subtract takes whole components",
    )
    add(
        "--repair",
        nargs="*",
        metavar="KIND",
        help="also repair faulty channels and bursts, or only one kind: channels or bursts",
    )
    add("--format", dest="fmt", choices=list(EXTENSIONS), help="default: fif")
    add(
        "--read-option",
        type=_read_option,
        action="append",
        metavar="NAME=VALUE",
        help="an argument for MNE's reader, such as encoding=latin1; may be repeated",
    )
    add("--no-report", action="store_true", help="write no report for each recording")
    add("--verbose", action="store_true", help="show MNE's whole log, and where an error arose")
    add = parser.add_argument_group(
        "channels", "Fp1 also matches Fp1. and EEG FP1-Ref"
    ).add_argument
    add("--montage", metavar="NAME|FILE", help="one of MNE's montages, or a file of positions")
    _add_list(add, "--bads", "channels to mark as bad, and leave as they are")
    _add_list(add, "--eog", "channels that are EOG leads")
    _add_list(add, "--ecg", "channels that are ECG leads")
    add = parser.add_argument_group("studies").add_argument
    for entity in ("subject", "session", "task"):
        _add_list(add, f"--{entity}", f"only these {entity}s of a BIDS dataset")
    add("--n-jobs", type=int, metavar="N", help="recordings side by side; -1 is one for each core")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")


def _add_list(add: Any, option: str, text: str) -> None:
    add(option, nargs="+", action="extend", metavar="NAME", help=text)


def _method(text: str) -> str:
    return text.lower().removesuffix("ica")


def _read_option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (equals and name.isidentifier()):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (SyntaxError, ValueError):
        return name, value


def number(text: str) -> int | float:
    """Read an integer as one, and anything else as a float."""
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _export(options: argparse.Namespace) -> list["Outcome"]:
    from mne.utils import use_log_level

    from .pipeline.study.exporting import run_export

    with use_log_level("info"):
        outcomes = run_export(options.folder, options.out, options.format, options.overwrite)
    for outcome in outcomes:
        if outcome.cause:
            _complain(f"{outcome.name}: {outcome.cause}")
    _print_tally(outcomes, options.out)
    return outcomes


def _study(options: argparse.Namespace) -> list["Outcome"]:
    given = {name: value for name, value in vars(options).items() if value is not None}
    given["read_options"] = dict(options.read_option or ())
    given["repair"] = options.repair is not None and (as_words(options.repair) or True)
    settings = Settings.among(given)

    from mne.utils import use_log_level

    from .pipeline.study.running import run_study

    with use_log_level("debug" if options.verbose else "info"):
        outcomes = run_study(
            options.inputs,
            options.out,
            settings,
            report=not options.no_report,
            filters={name: getattr(options, name) for name in ("subject", "session", "task")},
            overwrite=options.overwrite,
            n_jobs=options.n_jobs,
            scheduler=options.scheduler,
            complain=_complain,
            any_subject=getattr(options, "any_subject", False),
        )
    if len(outcomes) == 1 and not (one := outcomes[0]).cause:
        files = {"Data": one.cleaned, "ICA": one.ica, "Table": one.components, "Report": one.report}
        print("\n".join(f"{role + ':':8}{path}" for role, path in files.items() if path))
    _print_tally(outcomes, options.out)
    return outcomes


def _print_tally(outcomes: list["Outcome"], out: Path) -> None:
    from .pipeline.study.summary import PAGE, tally

    done = [outcome for outcome in outcomes if not outcome.cause]
    if done or len(outcomes) > 1:
        n_to_check = sum(bool(one.concerns) for one in done)
        print(f"{tally(len(done), n_to_check, len(outcomes) - len(done))}. See {out / PAGE}")


def _demo(options: argparse.Namespace) -> list["Outcome"]:
    from .pipeline.study.demo import artifact_left, write_demo

    out = options.out.expanduser()
    path = write_demo(out, options.overwrite)
    print(f"This recording is simulated, with blinks and saccades: {path}")
    words = ["clean", str(path.absolute()), f"--out={out}", *["--overwrite"] * options.overwrite]
    outcomes = _study(_parser().parse_args(words))
    if outcomes[0].cleaned:
        left = artifact_left(outcomes[0].cleaned)
        print(f"The error against the simulation's truth is {left:.1%} of the artifacts' power.")
    return outcomes


def _sys_info(options: argparse.Namespace) -> list["Outcome"]:
    from importlib.metadata import PackageNotFoundError, version

    import mne

    print(f"{'mne-thinica':21}{__version__}")
    for package in _PACKAGES.split():
        try:
            print(f"{package:21}{version(package)}")
        except PackageNotFoundError:
            print(f"{package:21}not installed")
    print()
    mne.sys_info(unicode=False, check_version=False)
    return []
