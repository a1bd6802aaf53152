# Central Beijing at 25 m, from a night photograph taken on the International Space Station,
# functional zones, building height and the density type of each subdistrict.
# It awaits your files. Put them under beijing/, or change the paths and column names.
name: beijing_25m
years: [2010]
grid: {crs: EPSG:32650, resolutions: [100, 25]}

census:
  boundaries: beijing/subdistricts.gpkg
  levels:
    - {name: district, id: district}
    - name: subdistrict
      id: subdistrict
      counts: {path: beijing/subdistrict_counts.csv, value: population}

covariates:
  # Landsat 7 surface reflectance. Several dates close the gaps between its scan lines.
  landsat:
    kind: bands
    bands:
      blue: {path: beijing/LE07_*_SR_B1.TIF, <<: &reflectance {scale: 0.0000275, offset: -0.2}}
      green: {path: beijing/LE07_*_SR_B2.TIF, <<: *reflectance}
      red: {path: beijing/LE07_*_SR_B3.TIF, <<: *reflectance}
      nir: {path: beijing/LE07_*_SR_B4.TIF, <<: *reflectance}
      swir1: {path: beijing/LE07_*_SR_B5.TIF, <<: *reflectance}
      swir2: {path: beijing/LE07_*_SR_B7.TIF, <<: *reflectance}
    composite: median
    intermediate: true
  index:
    kind: formula
    formula:
      ndvi: (landsat.nir - landsat.red) / (landsat.nir + landsat.red)
      mndwi: (landsat.green - landsat.swir1) / (landsat.green + landsat.swir1)
    intermediate: true

  # Lightness, VANUI, and a 5 by 5 mean on the brightest 2 %. Georeference the photograph first.
  lightness:
    kind: bands
    bands:
      r: {path: beijing/iss_night.tif, band: 1}
      g: {path: beijing/iss_night.tif, band: 2}
      b: {path: beijing/iss_night.tif, band: 3}
    formula: (max(r, g, b) + min(r, g, b)) / 2
    intermediate: true
  vanui: {kind: formula, formula: "(1 - clip(index.ndvi, 0, 1)) * lightness", intermediate: true}
  night:
    {kind: smooth, of: vanui, kernel: square, bandwidth: 50, top_percent: 2, intermediate: true}

  # The article lists no endmembers, and these are only placeholders. Take them from your scene,
  # as in `vegetation: {places: [[longitude, latitude]]}`.
  mixture:
    kind: unmix
    of: landsat
    endmembers:
      vegetation: [0.03, 0.06, 0.04, 0.45, 0.20, 0.08]
      high_albedo: [0.30, 0.33, 0.36, 0.40, 0.45, 0.42]
      low_albedo: [0.06, 0.06, 0.06, 0.07, 0.07, 0.06]
      soil: [0.08, 0.12, 0.17, 0.25, 0.36, 0.28]
    intermediate: true
  land:
    kind: formula
    formula:
      impervious: (mixture.high_albedo + mixture.low_albedo) * (index.mndwi < 0)
      vegetation: mixture.vegetation * (index.mndwi < 0)
    intermediate: true

  # List your own categories. The article gives neither the bandwidth nor the zones' thresholds.
  pois:
    kind: density
    path: beijing/pois.gpkg
    field: category
    classes:
      residential: [residence]
      commercial: [shopping, dining, company, finance, hotel]
      public: [government, education, health]
      scenic: [park, attraction]
    bandwidth: 300
    intermediate: true
  zones:
    {kind: functional_zones, of: pois, built: land.impervious, unbuilt: scenic, intermediate: true}

  # The article's six predictors
  lights:
    kind: formula
    formula:
      residential: night * zones.residential
      commercial: night * (zones.commercial + zones.public)
      scenic: night * zones.scenic
      other: night * zones.other
  height: {kind: raster, path: beijing/urban_height.tif, fill: 0}
  dense: {kind: density_type, threshold: 16000}

# The article applies one forest straight to the cells. This is the nearest method here.
methods: [rfrk]
stepwise: {keep: 6}
