"""Results as each released format stored them. Add a folder for a new format; never edit one.

Each is a strip of 230 by 100 m in 2020: 90 people on its first 150 m, and 40 on the rest.
"""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders.geodata import box, write_features

from censusgrid.cli import main
from censusgrid.errors import InputError
from censusgrid.io.contents import FORMAT
from censusgrid.results import open_grids


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_they_open_and_give_their_totals(tmp_path, capsys, number):
    results = Path(__file__).with_name(str(number))
    np.testing.assert_allclose(open_grids(results).sel(year=2020), [[60, 55, 15]])
    areas = write_features(tmp_path / "areas.gpkg", [box(50, 0, 215, 100)])
    main(["zonal", str(results / "grids/areal/2020/100m.tif"), str(areas)])
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert table.population.tolist() == pytest.approx([30 + 55 + 7.5])


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "study.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(InputError, match="Upgrade"):
        open_grids(tmp_path)
