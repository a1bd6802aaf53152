"""Tables as their offices publish them. Their licences keep them out of the repository."""

import csv
from pathlib import Path

import pandas as pd
import pyogrio
import pytest
from ruamel.yaml import YAML

from censusgrid.config.census import Counts
from censusgrid.io.labels import as_text
from censusgrid.io.tables.counts import read_counts

SHARED = Path(__file__).parents[3] / "shared"
TABLES = SHARED / "formats" / "census"

pytestmark = pytest.mark.skipif(
    not TABLES.is_dir(), reason="the published tables are not in ../shared"
)


def read(name, units, at, **settings):
    spec = Counts.model_validate({"path": TABLES / name, **settings})
    return read_counts(spec.at(at), at, list(units), pd.DataFrame(), []).counts


def text_rows(name, encoding, delimiter):
    return list(csv.reader((TABLES / name).read_text(encoding).splitlines(), delimiter=delimiter))


def test_china_with_merged_headings_spaced_names_and_a_total():
    name = "china_2010_A0101a.xls"
    names = pd.read_excel(TABLES / name, header=None, engine="calamine")[0][8:].dropna()
    counts = read(name, names.str.replace(" ", ""), 2010, id="地区", value="column E")
    assert (len(counts), counts["北京"], sum(counts.values())) == (31, 19_612_368, 1_332_810_869)


def test_china_in_gbk_with_titles_and_footnotes():
    name = "china_nbs_provinces.csv"
    units = [row[0] for row in text_rows(name, "gbk", ",")[4:35]]
    counts = read(name, units, 2010, id="地区", value={2010: "2010年"}, encoding="gbk")
    assert (len(counts), counts["北京市"]) == (31, 14113.58)


def test_france_with_ten_sheets_and_split_codes():
    name = "france_insee_ensemble.xlsx"
    sheet = pd.read_excel(TABLES / name, "Communes", header=7, dtype=str, engine="calamine")
    # Overseas departments have three digits, of which the commune's code repeats the last.
    units = sheet["Code département"].str[:2] + sheet["Code commune"]
    counts = read(
        name,
        units,
        2018,
        sheet="Communes",
        id=["Code département", "Code commune"],
        id_pattern=r"^(..).?(...)$",
        value="Population municipale",
    )
    assert (len(counts), sum(counts.values())) == (34_993, 66_732_538)
    assert (counts["01001"], counts["2A001"], counts["97422"]) == (771, 3_181, 79_385)


def test_germany_with_dashes_and_no_heading_over_the_ids():
    name = "germany_12411-0015.csv"
    units = [row[0] for row in text_rows(name, "latin-1", ";")[6:-4]]
    counts = read(name, units, 2018, id="column A", value="31.12.2018", encoding="latin-1")
    assert (len(counts), counts["01001"], sum(counts.values())) == (476 - 76, 89_504, 82_691_139)
    assert "03159" not in counts


def test_muenster_in_long_form_with_code_and_name_in_one_cell():
    name = "muenster_population_counts.csv"
    units = {row[1][:2] for row in text_rows(name, "latin-1", ";")[1:]}
    settings = {"id": "RAUM", "id_pattern": r"^(\d+) ", "year": "ZEIT", "value": "WERT"}
    counts = read(name, units, 2020, encoding="latin-1", **settings)
    assert (len(counts), sum(counts.values())) == (45, 312_969)


def test_pennsylvania_with_a_bom_and_prefixed_ids():
    name = "us_DECENNIALPL2020.P1-Data.csv"
    units = [row[0][-12:] for row in text_rows(name, "utf-8", ",")[1:]]
    counts = read(name, units, 2020, id="geo_id", id_pattern="US(.+)", value="total")
    assert (len(counts), sum(counts.values())) == (10_173, 13_002_700)


@pytest.mark.parametrize(
    "path", sorted(SHARED.glob("cases/*/config*.yaml")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_case_studies_read_from_their_configs(path):
    config = YAML(typ="safe").load(path)
    source = path.parent / config["census"]["boundaries"]
    if source.suffix == ".parquet":
        boundaries = pd.read_parquet(source)
    else:
        boundaries = pyogrio.read_dataframe(source, read_geometry=False)
    for level in (level for level in config["census"]["levels"] if "counts" in level):
        units = as_text(boundaries[level["id"]]).unique().tolist()
        for year in config["years"]:
            spec = Counts.model_validate(level["counts"], context={"folder": path.parent}).at(year)
            plain = pd.read_csv(spec.path[0])
            expected = (plain[plain[spec.year] == year] if spec.year else plain)[spec.value]
            counts = read_counts(spec, year, units, boundaries, [level["id"]]).counts
            assert len(counts) == expected.count()
            assert sum(counts.values()) == pytest.approx(expected.sum(), rel=1e-12)
