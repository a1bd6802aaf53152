import sys

from builders.runs import REPOSITORY, execute

from censusgrid.config.loading import load_study
from censusgrid.plan.timeline import resolve


def test_generated_docs_are_current(tmp_path):
    paths = ["docs/config.md", "workflow/schemas/config.schema.json"]
    for path in paths:
        (tmp_path / path).parent.mkdir(parents=True)
    execute([sys.executable, "-m", "censusgrid.config.manual"], tmp_path)
    stale = [p for p in paths if (tmp_path / p).read_bytes() != (REPOSITORY / p).read_bytes()]
    assert not stale, "run `make docs`"


def test_years_default_to_those_of_a_long_table(tmp_path):
    (tmp_path / "counts.csv").write_text("date,id,n\n31.12.2020,a,1\n31.12.2011,a,2\nAs of 2023\n")
    (tmp_path / "study.yaml").write_text(
        "census: {boundaries: units.gpkg, levels: "
        "[{name: unit, id: id, counts: {path: counts.csv, year: date, value: n}}]}"
    )
    assert resolve(load_study(tmp_path / "study.yaml")).years == [2011, 2020]
