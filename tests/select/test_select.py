import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta
from support import ROOT, all_signs, most_failures, shared_data

import rademacher as rd

METHODS = ["auto", "union", "rademacher", "massart"]
PROMPTS = ROOT / "examples" / "prompts.csv"


@pytest.fixture
def prompts():
    return pd.read_csv(PROMPTS, index_col=0)


def test_union_is_clopper_pearson_at_delta_over_the_number_tried(prompts):
    right = prompts.sum()
    for tried, count in ((None, 60), (500, 500)):
        picked = rd.select(scores=prompts, method="union", tried=tried)
        expected = beta.ppf(0.05 / count, right, 400 - right + 1)
        assert list(picked.bounds.values()) == pytest.approx(expected, rel=1e-9)
    assert picked.best == right.idxmax()
    assert rd.select(scores=prompts, tried=500).bounds == picked.bounds


def test_massart_method_matches_a_calculation_by_hand():
    # The columns differ on 100 of 400 rows, so about the rows' midpoints each has length 5.
    losses = np.zeros((400, 2))
    losses[:120], losses[120:220, 1] = 1, 1
    expected = 0.3 + 2 * 5 * np.sqrt(2 * np.log(2)) / 400 + np.sqrt(2 * np.log(20) / 400)
    assert rd.select(losses=losses, method="massart").certificate.bound == pytest.approx(expected)


def test_rademacher_method_is_the_formula_on_the_measured_complexity(prompts):
    picked = rd.select(scores=prompts, method="rademacher")
    slack = 2 * picked.complexity.estimate + np.sqrt(2 * 1.001 * np.log(2 / 0.05) / 400)
    assert picked.certificate.bound == pytest.approx(prompts.mean().max() - slack)


def test_rademacher_method_takes_credit_for_rare_losses():
    losses = np.random.default_rng(0).random((20_000, 10)) < 0.005
    certificate = rd.select(losses=losses, method="rademacher").certificate
    assert certificate.bound - certificate.observed < np.sqrt(2 * np.log(20) / 20_000) / 2


def test_measured_complexity_agrees_with_enumeration_in_the_tables_units():
    table = np.random.default_rng(1).uniform(0, 50, (14, 6))
    exact = (all_signs(14) @ table).max(axis=1).mean() / 14
    measured = rd.select(losses=table, value_range=(0, 50), draws=20_000).complexity
    assert measured.estimate == pytest.approx(exact, rel=0.01)
    assert exact * (1 - 1e-12) <= measured.upper <= exact * 1.1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("fractional", [False, True])
def test_direction_and_range_only_change_the_units(method, fractional):
    losses = np.random.default_rng(2).random((500, 9)) ** 3
    losses = losses if fractional else (losses > 0.4).astype(float)
    plain = rd.select(losses=losses, method=method)
    turned = rd.select(scores=90 - 100 * losses, value_range=(-10, 90), method=method)
    assert (plain.certificate.direction, turned.certificate.direction) == ("at most", "at least")
    assert turned.best == plain.best == losses.mean(axis=0).argmin()
    assert turned.certificate.observed == pytest.approx(90 - 100 * losses.mean(axis=0).min())
    for column, bound in plain.bounds.items():
        assert turned.bounds[column] == pytest.approx(90 - 100 * bound, abs=1e-4)
    assert sum(part.amount for part in turned.certificate.parts) == pytest.approx(
        turned.certificate.bound
    )


@pytest.mark.parametrize("name", ["mbpp_plus", "humaneval_plus"])
def test_auto_beats_the_union_on_real_tables(name):
    scores = pd.read_csv(shared_data(f"matrices/{name}.csv"), index_col=0)
    (n, count), right = scores.shape, scores.sum().max()
    options = {"draws": 1, "contenders": False}
    bounds = [rd.select(scores=scores, rng=seed, **options).certificate.bound for seed in range(40)]
    assert np.mean(bounds) > beta.ppf(0.05 / count, right, n - right + 1)
    assert max(bounds) <= beta.ppf(0.05, right, n - right + 1)


def test_auto_saves_over_fifteen_percent_on_a_large_table():
    slacks = []
    for seed in range(20):
        losses = np.random.default_rng(seed).random((20_000, 200)) < np.linspace(0.1, 0.4, 200)
        errors = losses.sum(axis=0).min()
        ours = rd.select(losses=losses, rng=seed, draws=1).certificate.bound
        slacks.append(np.array([ours, beta.isf(0.05 / 200, errors + 1, 20_000 - errors)]))
        slacks[-1] -= errors / 20_000
    ours, union = np.mean(slacks, axis=0)
    assert ours <= 0.85 * union


@pytest.mark.parametrize(
    ("shape", "values", "chances"),
    [
        ((320, 30), [0, 1], [0.5, 0.5]),
        ((100, 60), [0, 1], [0.95, 0.05]),
        ((5, 20), [0, 1], [0.4, 0.6]),
        ((320, 12), [0.01, 1], [0.99, 0.01]),
        ((40, 12), [0.2, 0.3, 1], [0.48, 0.48, 0.04]),
    ],
    ids=["equal coins", "rare errors", "few rows", "rare large losses", "few fractional rows"],
)
def test_auto_covers_the_winner_where_luck_matters_most(shape, values, chances):
    rng, trials, delta = np.random.default_rng(3), 300, 0.2
    options = {"delta": delta, "draws": 1, "contenders": False}
    tables = (rng.choice(values, shape, p=chances) for _ in range(trials))
    bounds = np.array([rd.select(losses=table, **options).certificate.bound for table in tables])
    assert (bounds < np.dot(values, chances)).sum() <= most_failures(trials, delta)


def test_sorted_rows_do_not_suit_the_default_seed():
    rng, trials, delta, rate = np.random.default_rng(4), 600, 0.3, 0.2
    failures = 0
    for _ in range(trials):
        # Every column is sorted, which no real sorting of rows could better.
        losses = np.arange(30)[:, None] < rng.binomial(30, rate, 8)
        picked = rd.select(losses=losses, delta=delta, draws=1, contenders=False)
        failures += min(picked.bounds.values()) < rate
    assert failures <= most_failures(trials, delta)


def test_group_means_keep_their_digits_far_from_zero():
    groups = np.repeat(np.arange(4), 50_000)
    picked = rd.select(
        losses=np.full(200_000, 1e6 - 0.7), groups=groups, value_range=(1e6 - 1, 1e6)
    )
    assert picked.certificate.observed == pytest.approx(1e6 - 0.7, abs=1e-9)
    with pytest.raises(rd.InputError, match="Subtract"):
        rd.select(losses=[1e14, 1e14], groups=[1, 2], value_range=(1e14, 1e14 + 1))


def test_rows_with_ids_give_the_same_certificate_in_any_order(prompts):
    shuffled = prompts.sample(frac=1, random_state=0)
    assert rd.select(scores=shuffled).certificate == rd.select(scores=prompts).certificate


def test_groups_count_once_and_are_never_taken_for_binary():
    scores = np.repeat([1, 0, 1, 0], 5)
    certificate = rd.select(scores=scores, groups=np.repeat(list("abcd"), 5)).certificate
    assert (certificate.n, certificate.unit, certificate.observed) == (4, "groups", 0.5)
    as_rows = rd.select(scores=[1, 0, 1, 0], binary=False).certificate
    assert certificate.bound == pytest.approx(as_rows.bound, abs=1e-7)
    assert certificate.steps[0].rule == "betting"


def test_unequal_groups_weigh_equally():
    picked = rd.select(losses=[1, 0, 0, 0.5], groups=["a", "b", "b", "b"])
    assert picked.certificate.observed == pytest.approx((1 + 0.5 / 3) / 2)


def test_a_value_out_of_range_is_not_hidden_by_its_groups_mean():
    with pytest.raises(rd.InputError, match=r"data row 1.*outside"):
        rd.select(losses=[1.5, 0, 0, 0], groups=[1, 1, 2, 2])


def test_means_equal_as_decimals_tie_and_the_first_wins():
    table = pd.DataFrame({"a": [0.1, 0.2, 0.3], "b": [0.2, 0.2, 0.2], "c": [0.1, 0.1, 0.1]})
    for columns in (["a", "b", "c"], ["b", "c", "a"]):
        picked = rd.select(scores=table[columns])
        assert (picked.best, set(picked.tied)) == (columns[0], {"a", "b"})
        assert "tie" in str(picked)


def test_an_inferred_binary_loss_is_a_declared_premise(prompts):
    premises = rd.select(scores=prompts).certificate.premises
    assert [p.status for p in premises if "inferred" in p.statement] == ["declared"]
    assert "all the candidates" in next(p.statement for p in premises if p.prominent)


def test_a_vacuous_bound_says_so():
    picked = rd.select(losses=np.eye(4), method="massart")
    assert picked.certificate.is_vacuous
    assert "vacuous" in str(picked).lower()


def test_a_selection_survives_saving_and_pickling(prompts, tmp_path):
    picked = rd.select(scores=prompts, rng=np.random.default_rng(7))
    picked.certificate.save(tmp_path / "best.json")
    assert rd.Certificate.load(tmp_path / "best.json") == picked.certificate
    assert pickle.loads(pickle.dumps(picked)).bounds == picked.bounds
    assert rd.select(scores=prompts, **picked.certificate.settings) == picked


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": None}, "which way is better"),
        ({"losses": np.eye(3)}, "exactly one"),
        ({"scores": [[0.5, 1], [5, 1]]}, r"data row 2, column 0: 5.0 is outside.*--range"),
        ({"scores": [[0.5, np.nan], [1, 1]]}, "data row 1, column 1: .*NaN"),
        ({"scores": [[0.3, 0.5, 0.4]]}, "one row per example"),
        ({"scores": np.empty((0, 3))}, "no values"),
        ({"scores": [0.5, 1], "binary": True}, "declared binary"),
        ({"delta": 95}, "such as 0.05"),
        ({"delta": float("nan")}, "such as 0.05"),
        ({"value_range": (1, 0)}, "lowest and the highest"),
        ({"value_range": (0, np.inf)}, "finite"),
        ({"method": "best"}, "one of 'auto'"),
        ({"tried": 2}, "tried=2"),
        ({"tried": 9, "method": "rademacher"}, "Use the union method"),
        ({"draws": 0}, "draws=0"),
        ({"rng": "seven"}, "seed"),
        ({"groups": [1, 1, 1]}, "one group"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(arguments, message):
    with pytest.raises(rd.InputError, match=message):
        rd.select(**{"scores": np.eye(3)} | arguments)


def test_rows_indexed_by_time_need_a_declaration():
    table = pd.DataFrame(np.eye(5), index=pd.date_range("2020-01-01", periods=5))
    with pytest.raises(rd.NotCertifiableError, match="bootstrap"):
        rd.select(scores=table)
    assert rd.select(scores=table, independent=True).certificate.n == 5


def test_the_command_gives_the_python_answer_as_one_json_object(command, prompts):
    printed = json.loads(command("select", PROMPTS, "--scores", "--json").out)
    picked = rd.select(scores=prompts)
    for key in ("bound", "direction", "observed", "delta", "n", "best"):
        assert printed[key] == getattr(picked.certificate, key)
    assert tuple(printed["contenders"]) == picked.contenders


def test_the_command_leads_with_the_claim_and_explains_the_complexity(command, prompts):
    lines = command("select", PROMPTS, "--scores").out.splitlines()
    assert prompts.mean().idxmax() in lines[0]
    assert "at least" in lines[0]
    assert any("complexity" in line and "luck" in line for line in lines)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--scores", "--require", 0.5], 0),
        (["--scores", "--require", 0.99], 1),
        (["--losses", "--require", 0.99], 0),
        (["--losses", "--require", 0.01], 1),
        (["--scores", "--range", -1, 1], 0),
        (["--scores", "--require", "nan"], 2),
        (["--losses", "--require", 10], 2),
        (["--scores", "--delta", 2], 2),
        (["--scores", "--seed", -1], 2),
        (["--scores", "--nonsense"], 2),
        (["--scores", "--out", PROMPTS], 2),
        (["--scores", "--out", "no/such/folder.json"], 2),
        ([], 2),
    ],
)
def test_exit_status(command, arguments, status):
    outcome = command("select", PROMPTS, *arguments)
    assert outcome.status == status
    assert (outcome.out == "") == (status == 2)
    assert (outcome.err == "") == (status == 0)
