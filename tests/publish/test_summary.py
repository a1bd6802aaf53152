from censusgrid.core.scores import Score
from censusgrid.methods.findings import Diagnosis, Findings, Importance
from censusgrid.outputs.summary import summarise, unlearned_notes


def score(method, misplaced, protocol="held_out", resolution=100):
    measures = {"n": 1200, "pct_misplaced": misplaced}
    return Score(method, 2020, resolution, protocol, "census", 3.456, measures)


def summary(*scores, notes=None, **options):
    return summarise("town", "rfrk", [2020], scores, notes or {}, **options)


def test_the_finest_held_out_score_is_given_beside_the_baseline():
    text = summary(score("rfrk", 12.34), score("rfrk", 30, resolution=1000), score("areal", 20))
    assert "rfrk misplaces 12.3 % among 1,200 units of about 3.5 km² (areal: 20.0 %)" in text
    assert "WARNING" not in text


def test_losing_to_the_baseline_is_a_warning():
    assert "WARNING: rfrk does worse" in summary(score("rfrk", 21), score("areal", 20))


def test_an_in_sample_score_is_no_validation():
    text = summary(score("rfrk", 0.5, "in_sample"))
    assert "2020: not validated, since too few units" in text
    assert "0.5" not in text


def test_a_method_left_out_of_validation_is_not_blamed_on_the_units():
    text = summary(score("areal", 20), validated=False)
    assert "2020: not validated, since `validation.methods` leaves out rfrk.\n" in text


def test_counts_without_a_year_and_the_baseline_itself_read_plainly():
    own = Score("areal", 0, 100, "held_out", "census", 2, {"n": 30, "pct_misplaced": 9})
    text = summarise("town", "areal", [0], [own], {})
    assert (
        "\nWith their counts hidden, areal misplaces 9.0 % among 30 units of about 2 km². " in text
    )


def test_only_a_simulated_city_is_called_so():
    assert "simulated" in summary(simulated=True)
    assert "simulated" not in summary()


def test_many_notes_are_left_to_the_table():
    text = summary(notes={"roads": [f"note {index}" for index in range(20)]})
    assert text.count("roads: note") == 12
    assert "and 8 more in notes.csv" in text


def test_a_fit_that_used_no_covariate_is_noted():
    used = Diagnosis([2010], 9, 0.9, 0.8, {}, [Importance("lights", 100, True)])
    steps = [Findings(100, [used, Diagnosis([2020], 0, 0, 0, {}, [])])]
    (note,) = unlearned_notes(steps)
    assert note.startswith("used no covariate at 100 m in 2020")
