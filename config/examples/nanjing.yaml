# Jin et al. (2023): Nanjing in 2010 and 2020, from 23 indicators, by stepwise downscaling.
# It awaits your boundaries and counts: put them under nanjing/, or change the paths and columns.
# The rest is downloaded. Where the article's product needs an account, an open one stands in.
name: nanjing
years: [2010, 2020]
grid: {crs: EPSG:32650, resolutions: [1000, 500, 100]}

census:
  boundaries: {2010: nanjing/streets_2010.gpkg, 2020: nanjing/streets_2020.gpkg}
  levels:
    - name: district
      id: district
      counts: {path: nanjing/district_counts.csv, year: year, value: population}
    # In 2020 only 39 of 107 streets are known. The others share the rest of their district.
    - name: street
      id: street
      counts: {path: nanjing/street_counts.csv, year: year, value: population, absent_rows: unknown}

mask: {source: osm_water}

covariates:
  # DEM, Aspect1 to Aspect4, Slope5. The article's: `source: aster, path: ASTGTMV003_*_dem.tif`
  terrain: {source: copernicus_dem_30, layers: [elevation, aspect, gentle]}

  # Annual maxima of the pixels that the quality flags pass, from MOD11A2 and MOD13A1
  lst: {source: modis_lst_day}
  vegetation:
    kind: bands
    bands: {ndvi: {source: modis_ndvi}, evi: {source: modis_evi}, nir: {source: modis_nir}}
    formula: {ndvi: ndvi, evi: evi, nirv: ndvi * nir}
    composite: max

  # LC1 to LC7. The article's: `source: globeland30`, with a `path` for each year
  cover: {source: glad}

  # NLave and CNLI. The article gives no radiance from which a pixel is lit; 1 is a choice.
  night:
    kind: bands
    bands: {radiance: {source: npp_viirs_like}}
    formula: {mean: radiance, lit: radiance * (radiance >= 1)}
    fill: 0
    intermediate: true
  lights:
    kind: formula
    formula: {mean: night.mean, cnli: night.lit / study_max(night.mean)}

  # POIs, Trans, Rail and Road. The oldest extract, of 1 January 2014, stands in for 2010.
  # The article adds official maps, as `merge: [{path: nanjing/official_roads.gpkg}]` would.
  pois: {source: osm_pois, field: null, classes: null}
  stops: {source: osm_stops}
  rail: {source: osm_railways}
  roads: {source: osm_roads, field: null, classes: null}

methods: [rfrk, rf, mlrk, mlr]
stepwise: {trees: 500, split_size: [4, 2, 2], keep: [8, 7, 5], bandwidth: 2500}
# The article keeps district totals only, and scores on the streets that it learned from.
# Leave this out to keep every known count.
control: district
