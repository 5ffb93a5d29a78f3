import numpy as np
import pytest

from tests.helpers import likeness, mixture

pytest.importorskip("sklearn")

from mne.decoding import Scaler
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from mne_thinica.estimators import SubbandICATransformer, ThinICATransformer

pytestmark = pytest.mark.parametrize("cls", [ThinICATransformer, SubbandICATransformer])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks(cls):
    results = check_estimator(cls(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_round_trip(cls):
    X, sources, _ = mixture(5)
    transformer = cls().fit(X.T)
    assert likeness(transformer.transform(X.T).T, sources[:3]) > 0.98
    np.testing.assert_allclose(
        transformer.inverse_transform(transformer.transform(X.T)), X.T, atol=1e-9
    )


def test_decodes_epochs_in_a_pipeline(cls):
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 2
    sources = rng.standard_normal((60, 8, 100))
    sources[:, 0] = rng.laplace(size=(60, 100)) * (1 + labels[:, None])
    power = FunctionTransformer(lambda epochs: np.log(epochs.var(axis=2)))
    pipeline = make_pipeline(Scaler(scalings="mean"), cls(1), power, LogisticRegression())
    assert (
        cross_val_score(pipeline, rng.standard_normal((8, 8)) @ sources, labels, cv=3).mean() > 0.9
    )
