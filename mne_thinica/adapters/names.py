"""What a channel's name says about its type and its electrode."""

import re

import mne

# Whole words only, with any digits after them: E1 and A1 are electrodes.
WORDS = {
    "eog": "eog veog heog eogv eogh leog reog eogl eogr veogu veogl heogl heogr veo heo loc roc",
    "ecg": "ecg ekg ecgl ecgr",
    "emg": "emg chin",
    "stim": "status trigger trig stim sti marker markers event events",
    "misc": "acc accel accelerometer accx accy accz gyro gyrox gyroy gyroz gyroscope aux counter "
    "timestamp timestamps battery resp respiration ppg pleth pulse spo sao gsr eda temp photic",
}
_TYPE_OF_WORD = {word: ch_type for ch_type, words in WORDS.items() for word in words.split()}


def types_by_name(info: mne.Info) -> dict[str, str]:
    """Return the true type of each channel that is loaded as EEG and named as something else."""
    found = {}
    for name, ch_type in zip(info.ch_names, info.get_channel_types(), strict=True):
        words = [word for word in re.findall("[a-z]+", name.lower()) if word in _TYPE_OF_WORD]
        if words and ch_type == "eeg":
            found[name] = _TYPE_OF_WORD[words[0]]
    return found


def electrodes(name: str) -> tuple[str, str]:
    """Reduce ``Fp1.`` to ``("fp1", "")``, and ``EEG FP1-F7`` to ``("fp1", "f7")``."""
    words = re.findall("[a-z0-9]+", name.lower().removeprefix("eeg"))
    first, second, *_ = *(word for word in words if word != "eeg"), "", ""
    return first, second


def electrode(name: str) -> str:
    """Reduce a name such as ``Fp1.`` or ``EEG FP1-Ref`` to ``fp1``."""
    return electrodes(name)[0]
