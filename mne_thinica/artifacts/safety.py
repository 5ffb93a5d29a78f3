"""What is reported and not removed, however well its evidence adds up."""

from .prepared import Prepared


def is_spared(label: str, prepared: Prepared) -> bool:
    """Tell whether an artifact is only reported, unless it is asked for by name.

    A pulse in EEG without an ECG lead might be epileptic activity, and so might anything that
    implanted electrodes record.
    """
    if prepared.is_intracranial:
        return True
    return label == "ecg" and not prepared.has_meg and not prepared.leads.ecg
