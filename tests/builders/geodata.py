"""Write and read spatial files without the product's own code."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely

# An equal-area system, and a corner on the lattice of every resolution that the tests use.
CRS = "EPSG:3035"
X, Y = 4_200_000, 3_000_000


def box(left, bottom, right, top):
    """In metres from the corner."""
    return shapely.box(X + left, Y + bottom, X + right, Y + top)


def placed(shapes):
    """Shapes drawn in metres from the corner."""
    return shapely.transform(shapes, lambda xy: np.add(xy, (X, Y)))


def north_up(left, top, size):
    return rasterio.Affine(size, 0, left, 0, -size, top)


def write_raster(path, values, transform, crs=CRS, nodata=None):
    bands = values.reshape(-1, *values.shape[-2:])
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, transform, bands.dtype, nodata
    ) as raster:
        raster.write(bands)
    return path


def write_features(path, shapes, columns=None, crs=CRS, stored_in=None, **options):
    features = gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs).to_crs(stored_in or crs)
    if path.suffix == ".parquet":
        features.to_parquet(path)
    else:
        features.to_file(path, **options)
    return path


def read_band(path):
    with rasterio.open(path) as raster:
        return raster.read(1, out_dtype="float64")


def cell_boxes(transform, shape):
    """The outline of every cell of a raster, which may be rotated."""
    row, column = np.indices(shape)
    corners = [transform @ (column + x, row + y) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)]]
    return shapely.polygons(np.transpose(corners, (2, 3, 0, 1)))


def cells_of(path):
    with rasterio.open(path) as raster:
        return cell_boxes(raster.transform, raster.shape)


def overlap_areas(cells, shape):
    return shapely.area(shapely.intersection(cells, shape))
