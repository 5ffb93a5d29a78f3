"""A deprecation fails a test if our code causes it, and not if a dependency does."""

import warnings

import mne
import pytest

import mne_thinica


@pytest.mark.parametrize("category", [DeprecationWarning, FutureWarning])
def test_only_our_own_deprecations_are_errors(category, monkeypatch):
    with pytest.raises(category):
        warnings.warn("old", category, stacklevel=1)
    with pytest.raises(category):
        mne.utils.warn("old", category)
    with pytest.raises(category):
        warnings.warn_explicit("old", category, mne_thinica.__file__, 1, "mne_thinica.core")
    shown = []
    monkeypatch.setattr(warnings, "_showwarnmsg_impl", shown.append)
    warnings.warn_explicit("old", category, mne.__file__, 1, "mne.io")
    assert len(shown) == 1
