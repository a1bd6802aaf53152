# Central Beijing at 25 m, from a night photograph taken on the International Space Station,
# functional zones, building height and the density type of each subdistrict.
# It awaits your boundaries, counts, photograph and points of interest: put them under beijing/, or
# change the paths and columns. The rest is downloaded. simulated_25m.yaml runs as it stands.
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
  # The year's median of clear pixels. For scenes of your own choice, give each band as
  # `{source: landsat_reflectance, path: beijing/LE07_*_SR_B1.TIF}`.
  landsat:
    kind: bands
    bands:
      blue: {source: landsat_blue}
      green: {source: landsat_green}
      red: {source: landsat_red}
      nir: {source: landsat_nir}
      swir1: {source: landsat_swir1}
      swir2: {source: landsat_swir2}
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

  # OpenStreetMap has no residential points, so bring a file and list its categories.
  # The article gives neither the bandwidth nor the zones' thresholds.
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

  # GHSL's volume over its surface, at 100 m, stands in for the article's building heights.
  surface: {source: ghsl_built_surface, intermediate: true}
  volume: {source: ghsl_built_volume, intermediate: true}

  # The article's six predictors
  lights:
    kind: formula
    formula:
      residential: night * zones.residential
      commercial: night * (zones.commercial + zones.public)
      scenic: night * zones.scenic
      other: night * zones.other
  height: {kind: formula, formula: "volume / max(surface, 1)"}
  dense: {kind: density_type, threshold: 16000}

# One forest, applied straight to the cells. Its out-of-bag R² is in fits.csv.
methods: [dasymetric_rf]
