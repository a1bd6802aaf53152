# Jin et al. (2023): Nanjing in 2010 and 2020, from 23 indicators, by stepwise downscaling.
# It awaits your files. Put them under nanjing/, or change the paths and column names.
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

mask: {path: nanjing/water.gpkg}

covariates:
  # DEM, Aspect1 to Aspect4, Slope5
  terrain: {kind: terrain, path: nanjing/ASTGTMV003_*_dem.tif, layers: [elevation, aspect, gentle]}

  # Annual maxima
  lst:
    kind: raster
    path: {2010: nanjing/2010/*_LST_Day_1km.tif, 2020: nanjing/2020/*_LST_Day_1km.tif}
    composite: max
    scale: 0.02
    offset: -273.15
  vegetation:
    kind: bands
    bands:
      ndvi: {path: {2010: nanjing/2010/*_NDVI.tif, 2020: nanjing/2020/*_NDVI.tif}, scale: 0.0001}
      evi: {path: {2010: nanjing/2010/*_EVI.tif, 2020: nanjing/2020/*_EVI.tif}, scale: 0.0001}
      nir: {path: {2010: nanjing/2010/*_NIR.tif, 2020: nanjing/2020/*_NIR.tif}, scale: 0.0001}
    formula: {ndvi: ndvi, evi: evi, nirv: ndvi * nir}
    composite: max

  # LC1 to LC7, from GlobeLand30
  cover:
    kind: classes
    path: {2010: nanjing/n50_30_2010lc030.tif, 2020: nanjing/n50_30_2020lc030.tif}
    classes:
      {crop: 10, forest: 20, grass: [30, 40], wetland: 50, water: 60, built: 80, bare: 90}

  # NLave and CNLI. The article gives no radiance from which a pixel is lit; 1 is a choice.
  night:
    kind: bands
    bands:
      radiance: {path: {2010: nanjing/lights_2010.tif, 2020: nanjing/lights_2020.tif}}
    formula: {mean: radiance, lit: radiance * (radiance > 1)}
    fill: 0
    intermediate: true
  lights:
    kind: formula
    formula: {mean: night.mean, cnli: night.lit / study_max(night.mean)}

  # POIs, Trans, Rail and Road. OpenStreetMap of 2013 stands in for 2010.
  pois:
    kind: density
    path: {2013: nanjing/osm_pois_2013.gpkg, 2020: nanjing/osm_pois_2020.gpkg}
    merge: [{path: nanjing/official_pois.gpkg}]
  stops:
    kind: density
    path: {2013: nanjing/osm_stops_2013.gpkg, 2020: nanjing/osm_stops_2020.gpkg}
  rail:
    kind: density
    path: {2013: nanjing/osm_rail_2013.gpkg, 2020: nanjing/osm_rail_2020.gpkg}
    merge: [{path: nanjing/official_rail.gpkg}]
  roads:
    kind: density
    path: {2013: nanjing/osm_roads_2013.gpkg, 2020: nanjing/osm_roads_2020.gpkg}
    merge: [{path: nanjing/official_roads.gpkg}]

methods: [rfrk, rf, mlrk, mlr]
stepwise: {trees: 500, split_size: [4, 2, 2], keep: [8, 7, 5], bandwidth: 2500}
# The article keeps district totals only, and scores on the streets that it learned from.
# Leave this out to keep every known count.
control: district
