import numpy as np

from censusgrid.core.store import open_store, write_store
from censusgrid.core.threads import Lazy


def test_arrays_of_several_tiles_come_back_as_they_were_in_window_order(tmp_path):
    def arrays(window):
        return {
            "strided": np.arange(12.0).reshape(3, 4).T[::2] * window,
            "gaps": np.float32([np.nan, -np.inf]),
            "empty": np.empty((0, 3), np.int32),
        }

    write_store(Lazy(arrays, [10, 11]), tmp_path / "a.zip", threads=2)
    write_store(Lazy(arrays, [2]), tmp_path / "b.zip")
    store = open_store([tmp_path / "a.zip", tmp_path / "b.zip"])
    assert list(store) == [2, 10, 11]
    for window, stored in store.items():
        for name, array in arrays(window).items():
            np.testing.assert_array_equal(stored[name], array, strict=True)
