"""The page in a real browser, without a network."""

import re
import shutil

import numpy as np
import pytest
import rasterio
import shapely
from matplotlib.colors import to_hex
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, run):
    yield from opened(browser, run)


@pytest.fixture
def full_page(browser, full_run):
    yield from opened(browser, full_run)


def opened(browser, run):
    """Whatever a test does with it, it must raise no error or dialog and request nothing."""
    page = browser.new_page(viewport={"width": 900, "height": 800}, offline=True)
    events = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda each: events.append(each))
    page.on("request", lambda each: each.url.startswith("data:") or events.append(each.url))
    page.goto(run.page.as_uri())
    drawn(page)
    yield page
    page.close()
    assert events == [run.page.as_uri()]


def drawn(page):
    page.wait_for_selector("#map[aria-busy=false]")


def choose(page, **controls):
    for control, value in controls.items():
        page.select_option(f"#{control}", str(value))
        drawn(page)


def offset_of(page, grid, x, y):
    """Where a place lies on the whole map."""
    box = page.locator("#map").bounding_box()
    left, bottom, right, top = grid.bounds
    metres = 1.04 * max((right - left) / box["width"], (top - bottom) / box["height"])
    return {
        "x": box["width"] / 2 + (x - (left + right) / 2) / metres,
        "y": box["height"] / 2 - (y - (top + bottom) / 2) / metres,
    }


def reading(page, offset):
    page.hover("#map", position=offset)
    return page.inner_text("#reading").splitlines()


def number_in(line):
    return float(line.split()[0].replace(",", ""))


def colour_at(page, offset):
    read = """(map, {x, y}) => {
        const pixel = new OffscreenCanvas(1, 1).getContext("2d");
        pixel.drawImage(map, -Math.floor(x), -Math.floor(y));
        return [...pixel.getImageData(0, 0, 1, 1).data];
    }"""
    return to_hex(np.divide(page.locator("#map").evaluate(read, offset), 255))


def legend_colour(page, density):
    edges = list(map(number_in, page.locator(".legend i").all_inner_texts()))
    swatch = page.locator(".legend span:not(.blank)").nth(int(np.digitize(density, edges)))
    return re.search("#[0-9a-f]{6}", swatch.get_attribute("style"))[0]


@pytest.mark.parametrize(
    ("method", "year", "size"), [("areal", 2020, 100), ("mlrk", 2020, 100), ("mlrk", 2010, 500)]
)
def test_each_choice_shows_the_cells_of_its_grid(page, run, method, year, size):
    choose(page, method=method, year=year, size=size)
    with rasterio.open(run.folder / f"results/grids/{method}/{year}/{size}m.tif") as grid:
        for east, south in [(1130, 2360), (3270, 1740)]:
            cell = south // size, east // size
            count, offset = grid.read(1)[cell], offset_of(page, grid, *grid.xy(*cell))
            density = count / (size / 1000) ** 2
            lines = reading(page, offset)
            assert lines[0].endswith(" <b>yuan</b> in this cell")
            assert number_in(lines[0]) == float(f"{count:.4g}") > 0
            assert number_in(lines[1]) == pytest.approx(density, rel=0.01)
            assert colour_at(page, offset) == legend_colour(page, density)
    assert reading(page, {"x": 3, "y": 300}) == []


def test_a_cell_on_the_edge_has_the_density_of_its_part_inside(page, run):
    choose(page, method="areal", year=2020, size=500)
    town = run.town.streets[2020].union_all()
    with rasterio.open(run.folder / "results/grids/areal/2020/500m.tif") as grid:
        cell = grid.height - 2, grid.width - 1
        inside = town & shapely.Point(grid.xy(*cell)).buffer(250, cap_style="square")
        lines = reading(page, offset_of(page, grid, *inside.centroid.coords[0]))
        assert inside.area < 0.8 * 500**2
        assert number_in(lines[1]) == pytest.approx(1e6 * grid.read(1)[cell] / inside.area, 0.01)


def test_the_census_can_be_read_too(page, run):
    choose(page, method="", year=2010)
    streets = run.town.streets[2010]
    street = streets.iloc[streets.area.argmax()]
    place = shapely.maximum_inscribed_circle(street.geometry).coords[0]
    with rasterio.open(run.folder / "results/grids/areal/2010/500m.tif") as grid:
        density, count = reading(page, offset_of(page, grid, *place))
    assert count == f"街道 {street.street}: {street.people:,} <b>yuan</b> counted"
    assert number_in(density) == pytest.approx(1e6 * street.people / street.geometry.area, rel=0.01)


def test_buttons_mouse_and_keys_move_the_map(page):
    def picture():
        drawn(page)
        return page.locator("#map").evaluate("map => map.toDataURL()")

    def metres_per_pixel():
        bar = page.locator("#scale-bar")
        unit = 1000 if bar.inner_text().endswith("km") else 1
        return number_in(bar.inner_text()) * unit / bar.bounding_box()["width"]

    choose(page, method="mlrk")
    whole, scale = picture(), metres_per_pixel()
    page.click("#zoom-in")
    zoomed = picture()
    assert metres_per_pixel() == pytest.approx(scale / 2, rel=0.01)

    cell = reading(page, {"x": 300, "y": 350})
    page.drag_and_drop(
        "#map", "#map", source_position={"x": 300, "y": 350}, target_position={"x": 420, "y": 300}
    )
    dragged = picture()
    assert reading(page, {"x": 420, "y": 300}) == cell != reading(page, {"x": 300, "y": 350})

    page.press("#map", "ArrowRight")
    assert len({whole, zoomed, dragged, picture()}) == 4
    page.click("#zoom-all")
    assert picture() == whole
    page.hover("#map")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_selector("#map.zoomed[aria-busy=false]")
    assert metres_per_pixel() == pytest.approx(scale / 2**0.5, rel=0.01)
    page.click("#zoom-all")
    page.check("#borders")
    assert picture() != whole


def test_the_map_never_calls_an_interpolated_year_counted(full_page):
    for year, origin, choice in [
        (2015, "interpolated", "interpolated counts by unit"),
        (2020, "counted", "the census as given"),
    ]:
        choose(full_page, method="", year=year)
        assert reading(full_page, {"x": 300, "y": 400})[-1].endswith(f" people {origin}")
        assert full_page.inner_text("#method option:checked") == choice
        assert ("(interpolated)" in full_page.inner_text("#showing")) == (year == 2015)
    assert full_page.locator("script").count() == 2, "a group's name stays text"


def test_names_stay_text_and_the_page_fits_a_phone(page, run):
    assert page.inner_text("h1") == run.town.settings["name"]
    assert page.locator("b").count() == 0
    assert page.locator("script").count() == 2
    assert all(page.evaluate("Promise.all([...document.images].map(i => i.decode().then(_ => 1)))"))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
