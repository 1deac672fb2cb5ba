"""Models and searches that the first release saved open whole."""

from pathlib import Path

import pandas as pd
import pytest
from sklearn.base import clone

import rademacher as rd
from rademacher._models.storage import load_model

FILES = Path(__file__).parent / "released"
X = pd.read_csv(FILES / "rows.csv")
y, PREDICTED = X.pop("label"), X.pop("predicted")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.mark.parametrize("name", ["search.pkl", "search.skops"])
def test_a_search_keeps_its_certificate_and_can_be_fitted_again(name):
    search = load_model(FILES / name, trust_pickle=name.endswith("pkl"))
    assert search.certificate_ == rd.Certificate.load(FILES / "search.cert.json")
    assert len(search.certificate_.claims) == 4
    assert rd.check(search.certificate_).passed
    assert not rd.check(search.certificate_, X, y, model=search).failures
    assert search.predict(X).tolist() == PREDICTED.tolist()
    assert "per_class=True" in repr(search)
    assert clone(search).fit(X, y).certificate_.bound < 0.4


def test_a_model_still_predicts_and_knows_its_training_rows():
    model = load_model(FILES / "model.skops")
    assert model.predict(X).tolist() == PREDICTED.tolist()
    with pytest.raises(rd.InputError, match=r"training|fitted on"):
        rd.certify(model, X, y, sample="holdout")
