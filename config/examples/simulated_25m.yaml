# The study of beijing_25m.yaml, offline, on the middle of the simulated city:
#   censusgrid run -c config/examples/simulated_25m.yaml -d FOLDER
# Its scores show that the workflow runs. They say nothing about accuracy on real data.
name: simulated_25m
simulated: true
years: [2010]
grid: {crs: EPSG:32650, resolutions: [100, 25]}

census:
  boundaries: centre_streets.gpkg
  levels:
    - {name: district, id: district}
    - {name: subdistrict, id: subdistrict, counts: {value: population}}

mask: {path: river.gpkg}

covariates:
  # Lightness, VANUI, and a 5 by 5 mean on the brightest 2 %
  vanui:
    kind: bands
    bands:
      r: {path: centre_night_photograph.tif, band: 1}
      g: {path: centre_night_photograph.tif, band: 2}
      b: {path: centre_night_photograph.tif, band: 3}
      ndvi: {path: centre_ndvi.tif}
    formula: (1 - clip(ndvi, 0, 1)) * (max(r, g, b) + min(r, g, b)) / 2
    intermediate: true
  night:
    {kind: smooth, of: vanui, kernel: square, bandwidth: 50, top_percent: 2, intermediate: true}

  impervious: {kind: raster, path: centre_impervious.tif, intermediate: true}
  pois:
    kind: density
    path: centre_pois.gpkg
    field: category
    classes:
      residential: [residence]
      commercial: [shopping, company]
      public: [education]
      scenic: [park]
    bandwidth: 300
    intermediate: true
  zones: {kind: functional_zones, of: pois, built: impervious, unbuilt: scenic, intermediate: true}

  # The six predictors
  lights:
    kind: formula
    formula:
      residential: night * zones.residential
      commercial: night * (zones.commercial + zones.public)
      scenic: night * zones.scenic
      other: night * zones.other
  height: {kind: raster, path: centre_height.tif}
  dense: {kind: density_type, threshold: 16000}

methods: [dasymetric_rf]

reference:
  truth: {kind: grid, path: truth_2010.tif}
