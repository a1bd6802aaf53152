# A simulated city: every file below is made up by censusgrid.demo.city.
# Its scores show that the workflow runs. They say nothing about accuracy on real data.
name: simulated_city
simulated: true
years: [2010, 2020]
grid: {crs: EPSG:32650, resolutions: [1000, 500, 100]}

# Borders, ids and column names all changed between the two censuses.
census:
  boundaries: {2010: streets_2010.shp, 2020: streets_2020.gpkg}
  levels:
    - name: district
      id: {2010: DIST_CODE, 2020: district_id}
      counts:
        path: {2010: district_counts_2010.csv, 2020: district_counts_2020.csv}
        value: {2010: POP2010, 2020: residents}
    # In 2020 two streets in three have a blank cell. They share the rest of their district.
    - name: street
      id: {2010: ST_CODE, 2020: street_id}
      counts:
        path: {2010: street_counts_2010.csv, 2020: street_counts_2020.csv}
        value: {2010: POP2010, 2020: residents}

mask: {path: river.gpkg}

covariates:
  lights: {kind: raster, path: {2010: lights_2010.tif, 2020: lights_2020.tif}}
  ndvi: {kind: raster, path: {2010: ndvi_2010.tif, 2020: ndvi_2020.tif}}
  roofs: {kind: count, path: {2010: roofs_2010.tif, 2020: roofs_2020.tif}}
  cover:
    kind: classes
    path: {2010: cover_2010.tif, 2020: cover_2020.tif}
    classes: {farmland: [10], green: [20], urban: [50], industry: [60]}
  places: {kind: density, path: {2010: places_2010.geojson, 2020: places_2020.geojson}}
  roads:
    kind: density
    path: {2010: roads_2010.parquet, 2020: roads_2020.parquet}
    field: highway
    classes: {major: [primary], local: [residential]}
  terrain: {kind: terrain, path: elevation.tif, layers: [elevation, slope]}

reference:
  truth: {kind: grid, path: {2010: truth_2010.tif, 2020: truth_2020.tif}}
