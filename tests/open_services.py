"""The catalogue's services for a made-up town on the Greenwich meridian, with known values.

Paths are spelled out as the services document them, and not taken from the catalogue.
"""

import hashlib
import io
import json
import zipfile
from datetime import UTC, datetime, timedelta

import geopandas as gpd
import numpy as np
import pyproj
import rasterio
import shapely
from loopback import Reply, as_json
from rasterio.transform import from_origin

from censusgrid.config.catalogue import load_catalogue

TOKEN = "se=soon&sig=SECRETSIGNATURE"
TOWN = (-0.04, 52.48, 0.04, 52.52)
SINUSOIDAL = "+proj=sinu +R=6371007.181 +units=m"
LAND_TILE = "Copernicus_DSM_COG_30_N52_00_W001_00_DEM"
DEM = f"/copernicus_90m/{LAND_TILE}/{LAND_TILE}.tif"
TILE_LIST = "/copernicus_90m/tileList.txt"
SEARCH = "/planetary_computer/stac/v1/search"
LIGHTS = "/storage/lights"
PBF = "/geofabrik/europe/shire-200101.osm.pbf"

# By day of the year. The highest values are flagged or are fill, so they must not win.
VEGETATION = {1: (3000, 0), 17: (6000, 1), 33: (9000, 3), 49: (32767, 0)}
TEMPERATURE = {1: (14000, 0), 9: (15000, 0b01000001), 17: (16000, 2), 25: (0, 0)}
REFLECTANCE = {"blue": 9000, "green": 9500, "red": 10000}
REFLECTANCE |= {"nir08": 20000, "swir16": 15000, "swir22": 12000}


def geotiff(values, crs, transform, **options):
    rows, columns = values.shape
    with rasterio.MemoryFile() as memory:
        profile = {"height": rows, "width": columns, "count": 1, "dtype": values.dtype}
        with memory.open(driver="GTiff", crs=crs, transform=transform, **profile, **options) as out:
            out.write(values, 1)
        return memory.read()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def write_town(folder, server, **settings):
    """A config whose every server is the one on loopback."""
    west, south = TOWN[:2]
    cells = [(west + 0.01 * i, south + 0.01 * j) for i in range(8) for j in range(4)]
    people = np.random.default_rng(0).integers(100, 900, len(cells))
    boxes = [shapely.box(x, y, x + 0.01, y + 0.01) for x, y in cells]
    units = gpd.GeoDataFrame({"id": range(len(cells)), "people": people}, geometry=boxes, crs=4326)
    study = {
        "years": [2020],
        "grid": {"resolutions": [200]},
        "census": {
            "url": server.serve("/office/units.geojson", units.to_json().encode()),
            "levels": [{"name": "ward", "id": "id", "counts": {"value": "people"}}],
        },
        "validation": {"methods": []},
    } | settings
    servers = {name: f"{server.root}/{name}" for name in load_catalogue({}).servers}
    study["catalogue"] = study.get("catalogue", {}) | {"servers": servers}
    (folder / "town.yaml").write_text(json.dumps(study))
    return folder / "town.yaml", int(people.sum())


def install(server):
    _planetary_computer(server)
    _tiles(server)
    _dataverse(server)
    _geofabrik(server)


def _planetary_computer(server):
    items = {"modis-13A1-061": [], "modis-11A2-061": [], "landsat-c2-l2": []}
    top = pyproj.Proj(SINUSOIDAL)(0, 52.7)[1]

    def signed(path, data):
        return {"href": server.serve(path, lambda ask: data if ask.query == TOKEN else Reply(403))}

    def add(collection, name, start, layers, stamp="2021001000000"):
        for tile, left, bbox in [("h17", -30e3, [-20, 50, 0, 60]), ("h18", 0, [0, 50, 20, 60])]:
            item, assets = f"{name}.A{start:%Y%j}.{tile}v03.061.{stamp}", {}
            for asset, value in layers.items():
                data = geotiff(
                    np.full((90, 60), value), SINUSOIDAL, from_origin(left, top, 500, 500)
                )
                assets[asset] = signed(f"/modis-061-cogs/{item}_{asset}.tif", data)
            times = {"datetime": None, "start_datetime": f"{start:%Y-%m-%d}T00:00:00Z"}
            items[collection].append(
                {"id": item, "bbox": bbox, "properties": times, "assets": assets}
            )

    def vegetation(value, flag):
        layers = {"NDVI": value, "EVI": value // 2, "NIR_reflectance": value // 3 * 2}
        layers = {name: np.int16(each) for name, each in layers.items()}
        layers["pixel_reliability"] = np.int8(flag)
        return {f"500m_16_days_{name}": each for name, each in layers.items()}

    def day(number):
        return datetime(2020, 1, 1) + timedelta(number - 1)

    for number, values in VEGETATION.items():
        add("modis-13A1-061", "MOD13A1", day(number), vegetation(*values))
    # Aqua, a period of the year before, and a version that has been replaced.
    add("modis-13A1-061", "MYD13A1", day(9), vegetation(9900, 0))
    add("modis-13A1-061", "MOD13A1", day(-12), vegetation(9800, 0))
    add("modis-13A1-061", "MOD13A1", day(1), vegetation(9700, 0), stamp="2020020000000")
    for number, (value, flag) in TEMPERATURE.items():
        layers = {"LST_Day_1km": np.uint16(value), "QC_Day": np.uint8(flag)}
        add("modis-11A2-061", "MOD11A2", day(number), layers)

    # The two bright scenes are cloud and its shadow.
    corner = from_origin(698_000, 5_826_000, 300, 300)
    for number, (added, flag) in enumerate([(0, 21824), (9000, 22280), (9000, 23888)]):
        item = f"LC08_L2SP_201023_2020010{number + 1}_02_T1"
        layers = {name: value + added for name, value in REFLECTANCE.items()} | {"qa_pixel": flag}
        assets = {
            name: signed(
                f"/landsat-c2/{item}_{name}.TIF",
                geotiff(np.full((50, 50), value, np.uint16), "EPSG:32630", corner),
            )
            for name, value in layers.items()
        }
        times = {"datetime": f"{day(number + 1):%Y-%m-%d}T11:00:00Z"}
        items["landsat-c2-l2"].append(
            {"id": item, "bbox": [-1, 52, 1, 53], "properties": times, "assets": assets}
        )

    def search(request):
        found, start = items.get(request.body["collections"][0], []), request.body.get("token", 0)
        body = request.body | {"token": start + 3}
        link = {"rel": "next", "method": "POST", "href": server.root + SEARCH, "body": body}
        return as_json({"features": found[start:][:3], "links": [link] * (start + 3 < len(found))})

    server.serve(SEARCH, search)
    expiry = f"{datetime.now(UTC) + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
    token = as_json({"msft:expiry": expiry, "token": TOKEN})
    for container in ("modis-061-cogs", "landsat-c2"):
        server.serve(f"/planetary_computer/sas/v1/token/127/{container}", token)


def _tiles(server):
    # East of the meridian lies the sea, by the publisher's list, and there is no tile.
    heights = np.full((1200, 1200), 40, np.float32)
    server.serve(DEM, geotiff(heights, 4326, from_origin(-1, 53, 1 / 1200, 1 / 1200), tiled=True))
    server.serve(DEM.replace("90m", "30m").replace("COG_30", "COG_10"), server.routes[DEM])
    server.serve(TILE_LIST, f"{LAND_TILE}\n".encode())
    server.serve(TILE_LIST.replace("90m", "30m"), LAND_TILE.replace("COG_30", "COG_10").encode())
    for tile, left, value in [("60N_010W", -0.25, 250), ("60N_000E", 0, 244)]:
        cover = geotiff(
            np.full((500, 250), value, np.uint8), 4326, from_origin(left, 52.75, 1e-3, 1e-3)
        )
        server.serve(f"/glad/GLCLU2000-2020/v2/2020/{tile}.tif", cover)
    server.without_ranges.add("/glad/GLCLU2000-2020/v2/2020/60N_000E.tif")
    corner = from_origin(-20_000, 6_160_000, 100, 100)
    for product, value in [("BUILT_S", 2000), ("BUILT_V", 9000), ("POP", 5)]:
        stem = f"GHS_{product}_E2020_GLOBE_R2023A_54009_100"
        raster = geotiff(np.full((500, 400), value, np.uint32), "ESRI:54009", corner)
        server.serve(
            f"/jrc/GHS_{product}_GLOBE_R2023A/{stem}/V1-0/tiles/{stem}_V1_0_R3_C19.zip",
            zipped({f"{stem}_V1_0_R3_C19.tif": raster, "package.pdf": b"%PDF"}),
        )

    pixels = from_origin(-1, 53, 0.01, 0.01)
    files = {
        f"assets/landscan-global-2020{suffix}.tif": geotiff(np.full((99, 199), value), 4326, pixels)
        for suffix, value in [("-colorized", np.uint8(255)), ("", np.int32(70))]
    }
    server.serve("/figshare/files/52669904", zipped(files))


def _dataverse(server):
    lights = np.random.default_rng(1).uniform(11.999, 12.001, (400, 400)).astype(np.float32)
    archive = zipped({"any name.tif": geotiff(lights, 4326, from_origin(-1, 53.5, 0.005, 0.005))})
    file = {"id": 77, "md5": hashlib.md5(archive).hexdigest()}
    files = [{"label": "2020_Version1.zip", "dataFile": {"id": 1}}]
    files += [{"label": "2020_Version2.zip", "dataFile": file}]
    server.serve(
        "/dataverse/datasets/:persistentId/", as_json({"data": {"latestVersion": {"files": files}}})
    )
    location = f"{server.serve(LIGHTS, archive)}?{TOKEN}"
    server.serve("/dataverse/access/datafile/77", Reply(303, headers={"Location": location}))


def _geofabrik(server):
    def region(name, parent, path, box):
        urls = {"pbf": f"{server.root}/geofabrik/{path}-latest.osm.pbf"}
        properties = {"id": name, "urls": urls} | ({"parent": parent} if parent else {})
        return {"properties": properties, "geometry": shapely.box(*box).__geo_interface__}

    regions = [
        region("europe", None, "europe", (-20, 30, 40, 70)),
        region("shire", "europe", "europe/shire", (-2, 51, 2, 54)),
        # Too young to have a snapshot of 2020. Like a state of the US, it names the continent.
        region("county", "europe", "europe/shire/county", (-1, 52, 1, 53)),
        region("west-end", "county", "europe/shire/west-end", (-0.5, 52.4, 0, 52.6)),
    ]
    server.serve("/geofabrik/index-v1.json", as_json({"features": regions}))

    nodes, ways = [], []

    def tags(values):
        return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in values.items())

    def node(x, y, values=None):
        nodes.append(f'<node id="{len(nodes) + 1}" lon="{x}" lat="{y}">{tags(values or {})}</node>')
        return len(nodes)

    def way(points, values):
        ids = {point: node(*point) for point in dict.fromkeys(points)}
        refs = "".join(f'<nd ref="{ids[point]}"/>' for point in points)
        ways.append(f'<way id="{len(ways) + 1}">{refs}{tags(values)}</way>')

    def outline(*box):
        return list(shapely.box(*box).exterior.coords)

    node(-0.011, 52.501, {"amenity": "school"})
    node(0.011, 52.501, {"shop": "bakery"})
    node(0.012, 52.491, {"highway": "bus_stop"})
    way([(-0.02, 52.49), (-0.02, 52.51)], {"highway": "residential"})
    way([(1.5, 52.49), (1.5, 52.51)], {"highway": "motorway"})
    house = {"building": "yes", "shop": "books", "height": "12 m"}
    way(outline(0.02, 52.5, 0.021, 52.501), house)
    way(outline(-0.036, 52.484, -0.024, 52.496), {"natural": "water"})
    # GDAL tells OpenStreetMap's two encodings by their content, and XML is the one easy to write.
    server.serve(PBF, f'<osm version="0.6">{"".join(nodes + ways)}</osm>'.encode())
