"""Lines as their straight segments."""

import numpy as np
import shapely

from censusgrid.core.arrays import Floats
from censusgrid.core.coverage import Shapes


def segments(shapes: Shapes) -> Floats:
    """The two ends of each segment, as x and y."""
    xy, line = shapely.get_coordinates(shapely.get_parts(shapes), return_index=True)
    joined = line[1:] == line[:-1]
    return np.stack([xy[:-1][joined], xy[1:][joined]], axis=1)
