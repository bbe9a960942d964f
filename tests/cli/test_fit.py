import json

import numpy as np
import pandas as pd
import pytest

import steadfield as sf


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    bp, age, spare = rng.standard_normal((3, 300))
    group = rng.choice(["a", "b", "B"], 300)
    readings = bp + rng.normal(0, 0.5, (2, 300))
    y = 2 * bp - age + 3 * (group == "a") + rng.standard_normal(300)
    columns = {"bp1": readings[0], "bp2": readings[1], "age": age, "spare": spare}
    return pd.DataFrame(columns | {"group": group, "y": y})


@pytest.fixture
def fit(run_cli, tmp_path):
    def run(frame, *options, **csv):
        frame.to_csv(tmp_path / "table.csv", **{"index": False} | csv)
        return run_cli("fit", tmp_path / "table.csv", "--target", "Y", *options)

    return run


def test_replicates_categories_and_outputs(fit, frame, tmp_path):
    frame.loc[100:, "bp2"] = np.nan
    options = "--replicates", "bp=bp1,bp2", "--out", tmp_path / "out"
    done = fit(frame, *options, index=True)
    table = pd.read_csv(tmp_path / "out" / "coefficients.csv", index_col=0)
    assert done.status == 0
    assert list(table.index) == ["(intercept)", "age", "group=a", "bp"]
    X = frame[["age", "spare"]].assign(a=frame.group == "a")
    mean, error = sf.AdditiveError.average_replicates(
        [X.assign(bp=frame[b]) for b in ("bp1", "bp2")]
    )
    expected = sf.SparseRegression(error).fit(mean, frame.y).table()
    np.testing.assert_allclose(table[expected.columns], expected)
    assert table.uncorrected.bp < table.lower.bp
    assert {path.stem for path in (tmp_path / "out").glob("*.png")} == {
        "coefficients",
        "criterion",
        "inclusion",
        "sensitivity",
    }
    assert "earlier results" in fit(frame, *options).err


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ([], sf.SparseRegression()),
        (["--error-variance", "0.1"], sf.SparseRegression(sf.AdditiveError([0.1, 0.1, 0.1, 0]))),
        (["--error-variance", "BP1=0.25"], sf.SparseRegression(sf.AdditiveError({"bp1": 0.25}))),
        (
            ["--log-variance", "age=0.01"],
            sf.SparseRegression(sf.MultiplicativeError({"age": 0.01})),
        ),
        (["--keep-all"], sf.ConditionalScore()),
    ],
)
def test_the_table_is_the_estimators(fit, frame, options, model):
    done = fit(frame, "--exclude", "bp2", *options)
    X = frame[["bp1", "age", "spare"]].assign(a=frame.group == "a")
    printed = [float(line.split()[1]) for line in done.out.splitlines()[2:]]
    assert printed == pytest.approx(list(model.fit(X, frame.y).table().estimate), rel=1e-3)


def test_semicolons_and_decimal_commas_give_the_same_result(fit, frame):
    assert fit(frame, sep=";", decimal=",").out == fit(frame).out


def test_missing_values_are_never_dropped_silently(fit, frame, tmp_path):
    frame.loc[4, "age"] = frame.loc[9, "group"] = frame.loc[20, "y"] = np.nan
    refused = fit(frame, "--out", tmp_path / "out")
    assert refused.status == 1
    assert "line 6, column 'age'" in refused.err
    assert not (tmp_path / "out").exists()
    done = fit(frame, "--drop-missing", "--out", tmp_path / "out")
    assert "Dropped 3 of 300 rows" in done.err
    assert done.out == fit(frame.dropna()).out
    assert json.loads((tmp_path / "out" / "fit.json").read_text())["dropped_lines"] == [6, 11, 22]


def test_an_empty_fit_says_why(fit, frame, tmp_path):
    done = fit(frame, "--columns", "spare", "--error-variance", "0.1", "--out", tmp_path / "out")
    assert done.status == 0
    assert "than chance would" in done.out


def test_column_names_stay_text(fit, frame, tmp_path):
    name = "=$\\bad{$[red]"
    frame = frame[["age", "y"]].rename(columns={"age": name})
    done = fit(frame, "--error-variance", "0.1", "--out", tmp_path / "out")
    assert name in done.out
    assert f"'{name}" in (tmp_path / "out" / "coefficients.csv").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--error-variance", "-1"], "not a variance"),
        (["--error-variance", "y=1"], "not a predictor"),
        (["--error-variance", "weight=1"], "no column 'weight'"),
        (["--error-variance", "50"], "variance of only"),
        (["--error-variance", "1", "--log-variance", "1"], "cannot be combined"),
        (["--replicates", "bp1"], "two or more"),
        (["--replicates", "bp1,y"], "is the target"),
        (["--replicates", "age=bp1,bp2"], "already a column"),
        (["--exclude", "bp1,bp2,age,spare,group"], "no predictor left"),
        (["--criterion", "best"], "one of"),
        (["--family", "logistic"], "needs 2"),
        (["--family", "poisson"], "cannot be negative"),
        (["--exposure", "age"], "add --family poisson"),
        (["--weights", "age"], "a weight must be 0 or more"),
        (["--keep", "age", "--exclude", "age"], "not among the predictors"),
    ],
)
def test_bad_options_name_the_cause(fit, frame, options, cause):
    done = fit(frame, *options)
    assert done.status == 1
    assert cause in done.err


def test_framingham(run_cli, real_data):
    table = real_data / "regression" / "framingham.csv"
    done = run_cli("fit", table, "--target", "disease", "--replicates", "sbp=sbp1,sbp2")
    assert "0.0142 for one reading" in done.err
    assert "sbp" in done.out


def test_columns_may_name_the_mean_of_replicates(fit, frame):
    named = fit(frame, "--replicates", "bp=bp1,bp2", "--columns", "bp,age")
    assert "2 of 2 predictors" in named.out
    assert named.out == fit(frame, "--replicates", "bp=bp1,bp2", "--columns", "age").out


def test_options_that_cannot_work_name_the_remedy(fit, frame):
    assert "repeat it for each" in fit(frame, "--error-variance", "bp1=0.2,age=0.1").err
    assert "--criterion out" in fit(frame, "--keep-all", "--criterion", "bic").err
    assert "leave --keep-all out" in fit(frame[:5], "--keep-all").err


def test_workbooks_and_stated_layouts_give_the_same_fit(fit, run_cli, frame, tmp_path):
    expected = fit(frame).out
    options = "--sep", ":", "--decimal", "comma", "--header", 1
    assert fit(frame, *options, sep=":", decimal=",", encoding="utf-16").out == expected
    frame.to_excel(tmp_path / "t.xlsx", sheet_name="data", index=False)
    assert run_cli("fit", tmp_path / "t.xlsx", "--target", "y", "--sheet", "data").out == expected


def test_the_input_is_never_replaced(run_cli, frame, tmp_path):
    frame.to_csv(path := tmp_path / "coefficients.csv")
    assert (
        "the input" in run_cli("fit", path, "--target", "y", "--out", tmp_path, "--overwrite").err
    )


def test_two_values_are_logistic_with_odds_ratios(fit, frame, tmp_path):
    ill = frame.y + np.random.default_rng(1).logistic(0, 2, 300) > 1
    done = fit(frame.assign(y=np.where(ill, "Case", "control")), "--out", tmp_path / "out")
    assert "logistic, odds of case" in done.out
    assert "odds_ratio" in done.out
    table = pd.read_csv(tmp_path / "out" / "coefficients.csv", index_col=0)
    X = frame.drop(columns=["y", "group"]).assign(a=frame.group == "a")
    np.testing.assert_allclose(table, sf.SparseLogisticRegression().fit(X, ill).table())
    assert json.loads((tmp_path / "out" / "fit.json").read_text())["event"] == "case"
    assert "odds of 0" in fit(frame.assign(y=ill * 1), "--event", "0").out
    assert "odds" not in fit(frame.assign(y=ill * 1), "--family", "linear").out
    assert "--family linear" in fit(frame.assign(y=ill * 1), "--criterion", "bic").err


def test_keep_weights_clusters_and_exposure_reach_the_estimator(fit, frame, tmp_path):
    rng = np.random.default_rng(1)
    rows = {"w": rng.uniform(1, 2, 300), "id": np.arange(300) // 3, "years": rng.uniform(1, 5, 300)}
    frame = frame[["age", "spare"]].assign(
        **rows, y=rng.poisson(rows["years"] * np.exp(frame.age / 2))
    )
    options = "--weights", "W", "--cluster", "id", "--exposure", "years", "--keep", "spare"
    assert fit(frame, "--family", "Poisson", *options, "--out", tmp_path / "out").status == 0
    model = sf.SparsePoissonRegression(keep=["spare"])
    model.fit(frame[["age", "spare"]], frame.y, *rows.values())
    table = pd.read_csv(tmp_path / "out" / "coefficients.csv", index_col=0)
    pd.testing.assert_frame_equal(table, model.table(), check_index_type=False)


def test_nhanes_keeps_its_exposure_and_every_row(run_cli, real_data):
    table = real_data / "regression" / "nhanes_survival.csv"
    options = "--replicates", "sbp=sbp1,sbp2", "--keep", "sbp", "--exclude", "t"
    done = run_cli("fit", table, "--target", "d", *options)
    assert "3433 rows" in done.out
    assert "\nsbp " in done.out
