# The products that `source:` can name. docs/data-sources.md explains the keys.
# No URL here has been tried against the live service: `censusgrid check --online` does that.

servers:
  planetary_computer: https://planetarycomputer.microsoft.com/api
  copernicus_30m: https://copernicus-dem-30m.s3.amazonaws.com
  copernicus_90m: https://copernicus-dem-90m.s3.amazonaws.com
  glad: https://storage.googleapis.com/earthenginepartners-hansen
  worldcover: https://esa-worldcover.s3.eu-central-1.amazonaws.com
  dataverse: https://dataverse.harvard.edu/api
  jrc: https://jeodpp.jrc.ec.europa.eu/ftp/jrc-opendata/GHSL
  geofabrik: https://download.geofabrik.de
  worldpop: https://data.worldpop.org/GIS/Population
  figshare: https://ndownloader.figshare.com

sets:
  open:
    terrain: {source: copernicus_dem_90, layers: [elevation, slope, gentle, aspect]}
    lst: {source: modis_lst_day}
    ndvi: {source: modis_ndvi}
    evi: {source: modis_evi}
    nirv:
      kind: bands
      bands: {ndvi: {source: modis_ndvi}, nir: {source: modis_nir}}
      formula: ndvi * nir
      composite: max
    cover: {source: glad}
    lights: {source: npp_viirs_like}
    # A pixel is lit from 1 nW/cm²/sr. The mean of this is the lit brightness times the lit share.
    lit:
      kind: bands
      bands: {radiance: {source: npp_viirs_like}}
      formula: radiance * (radiance >= 1)
      fill: 0
      intermediate: true
    cnli: {kind: formula, formula: "lit / max(study_max(lit), 1)"}
    built_surface: {source: ghsl_built_surface}
    built_volume: {source: ghsl_built_volume}
    roads: {source: osm_roads}
    railways: {source: osm_railways}
    stops: {source: osm_stops}
    pois: {source: osm_pois}
    buildings: {source: osm_buildings}

shared:
  - &planetary_computer
    by: stac
    url: "{planetary_computer}/stac/v1/search"
    token: "{planetary_computer}/sas/v1/token/{account}/{container}"
  - &modis
    licence: NASA LP DAAC; no restrictions
    years: {first: 2000, last: 2025}
  # A collection mixes Terra (MOD) with Aqua (MYD), and an id ends in the time of its production.
  - &mod13
    <<: *planetary_computer
    collection: modis-13A1-061
    id_prefix: MOD
    id_stamp: '\.\d{13}$'
    periods: 23
  - &mod11 {<<: *mod13, collection: modis-11A2-061, periods: 46}
  - &vegetation
    kind: raster
    composite: max
    scale: 0.0001
    valid: [-2000, 10000]
    quality: {layer: pixel_reliability, keep: [0, 1]}
  # Degrees Celsius. Flag 1, "other quality", is kept: without it many cities have no data.
  - &temperature {kind: raster, scale: 0.02, offset: -273.15, valid: [7500, 65535]}
  - &copernicus
    licence: Copernicus DEM licence; credit DLR, Airbus, the EU and ESA
    preset: {kind: terrain, fill: 0}
  - &ghsl
    licence: CC BY 4.0; European Commission, Joint Research Centre
    years: {first: 1975, last: 2030, step: 5}
  - &ghsl_tiles
    crs: "ESRI:54009"
    size: 1000000
    left: -18041000
    top: 9000000
    columns: 36
    gaps:
      - R1_C(1|2|3|4|5|6|7|8|9|10|11|12|26|27|28|29|30|31|32|33|34|35|36)
      - R2_C(1|2|3|4|5|6|7|31|32|33|34|35|36)
      - R3_C(1|2|3|4|17|33|34|35|36)
      - R4_C(1|2|3|4|5|6|7|15|16|17|32|33|34|35|36)
      - R5_C(1|2|3|4|5|6|7|14|15|32|33|34|35|36)
      - R6_C(1|4|5|6|7|12|14|15|16|33|34|35|36)
      - R7_C(1|5|6|14|15|34|36)
      - R8_C(1|2|3|4|5|6|7|14|15|25)
      - R9_C(4|5|6|7|8|15|25)
      - R10_C(2|4|6|7|8|16|18|25|27)
      - R11_C(6|7|8|9|10|16|17|19|25|26|27)
      - R12_C(7|8|9|10|17|18|19|26|27|28)
      - R13_C(1|3|4|10|15|16|17|18|19|24|25|26|27|28|35|36)
      - R14_C(1|2|3|4|5|6|7|8|9|10|15|16|19|22|23|24|26|27|28|35|36)
      - R15_C(1|2|3|5|6|7|8|9|10|11|15|16|17|18|19|20|21|25|26|27|28|29|30|34|35|36)
      - R16_C(1|2|3|4|5|6|7|8|9|10|11|12|18|20|21|22|23|25|26|27|28|29|32|33|34|35|36)
      - R17_C(1|2|3|4|5|6|7|8|10|11|12|13|17|29|30|31|32|33|34|35|36)
      - R18_C(1|2|3|4|5|6|7|8|9|10|11|27|28|29|30|31|32|33|34|35|36)
  - &degree_tiles {size: 1, name: "{ns}{lat:02}_00_{ew}{lon:03}"}
  - &landsat
    kind: raster
    composite: median
    valid: [1, 65535]
    quality: {layer: QA_PIXEL, in_place_of: 'S[RT]_B\d+', bits: 31, keep: 0}
  - &reflectance {<<: *landsat, scale: 0.0000275, offset: -0.2}
  - &landsat_scenes {licence: USGS; no restrictions, years: {first: 1984, last: 2025}}
  - &landsat_search {<<: *planetary_computer, collection: landsat-c2-l2}
  - &clear {layer: qa_pixel, bits: 31, keep: 0}

products:
  # Vegetation and temperature. With `path`, these read HDF4 granules of MOD13 and MOD11.
  modis_ndvi:
    <<: *modis
    title: MODIS MOD13A1 NDVI, the year's maximum
    route: {<<: *mod13, assets: [500m_16_days_NDVI, 500m_16_days_pixel_reliability]}
    reads: "*_NDVI.tif"
    preset: {<<: *vegetation, layer: NDVI}
  modis_evi:
    <<: *modis
    title: MODIS MOD13A1 EVI, the year's maximum
    route: {<<: *mod13, assets: [500m_16_days_EVI, 500m_16_days_pixel_reliability]}
    reads: "*_EVI.tif"
    preset: {<<: *vegetation, layer: EVI}
  modis_nir:
    <<: *modis
    title: MODIS MOD13A1 near-infrared reflectance, the year's maximum
    route: {<<: *mod13, assets: [500m_16_days_NIR_reflectance, 500m_16_days_pixel_reliability]}
    reads: "*_NIR_reflectance.tif"
    preset: {<<: *vegetation, layer: NIR_reflectance, valid: [0, 10000]}
  modis_lst_day:
    <<: *modis
    title: MODIS MOD11A2 land surface temperature by day, the year's maximum
    route: {<<: *mod11, assets: [LST_Day_1km, QC_Day]}
    reads: "*_LST_Day_1km.tif"
    preset:
      <<: *temperature
      layer: LST_Day_1km
      composite: max
      quality: {layer: QC_Day, bits: 3, keep: [0, 1]}
  modis_lst_night:
    <<: *modis
    title: MODIS MOD11A2 land surface temperature by night, the year's mean
    route: {<<: *mod11, assets: [LST_Night_1km, QC_Night]}
    reads: "*_LST_Night_1km.tif"
    preset:
      <<: *temperature
      layer: LST_Night_1km
      composite: mean
      quality: {layer: QC_Night, bits: 3, keep: [0, 1]}
  landsat_reflectance:
    title: Landsat Collection 2 Level 2 surface reflectance
    preset: *reflectance
  landsat_blue:
    <<: *landsat_scenes
    title: Landsat blue reflectance, the year's median
    route: {<<: *landsat_search, assets: [blue, qa_pixel]}
    reads: "*_blue.tif"
    preset: {<<: *reflectance, layer: blue, quality: *clear}
  landsat_green:
    <<: *landsat_scenes
    title: Landsat green reflectance, the year's median
    route: {<<: *landsat_search, assets: [green, qa_pixel]}
    reads: "*_green.tif"
    preset: {<<: *reflectance, layer: green, quality: *clear}
  landsat_red:
    <<: *landsat_scenes
    title: Landsat red reflectance, the year's median
    route: {<<: *landsat_search, assets: [red, qa_pixel]}
    reads: "*_red.tif"
    preset: {<<: *reflectance, layer: red, quality: *clear}
  landsat_nir:
    <<: *landsat_scenes
    title: Landsat near-infrared reflectance, the year's median
    route: {<<: *landsat_search, assets: [nir08, qa_pixel]}
    reads: "*_nir08.tif"
    preset: {<<: *reflectance, layer: nir08, quality: *clear}
  landsat_swir1:
    <<: *landsat_scenes
    title: Landsat 1.6 µm reflectance, the year's median
    route: {<<: *landsat_search, assets: [swir16, qa_pixel]}
    reads: "*_swir16.tif"
    preset: {<<: *reflectance, layer: swir16, quality: *clear}
  landsat_swir2:
    <<: *landsat_scenes
    title: Landsat 2.2 µm reflectance, the year's median
    route: {<<: *landsat_search, assets: [swir22, qa_pixel]}
    reads: "*_swir22.tif"
    preset: {<<: *reflectance, layer: swir22, quality: *clear}
  landsat_temperature:
    title: Landsat Collection 2 Level 2 surface temperature
    preset: {<<: *landsat, scale: 0.00341802, offset: -124.15}

  # Elevation
  copernicus_dem_90:
    <<: *copernicus
    title: Copernicus DEM GLO-90
    route:
      by: file
      url: &glo_90 "{copernicus_90m}/Copernicus_DSM_COG_30_{ns}{lat:02}_00_{ew}{lon:03}_00_DEM/\
        Copernicus_DSM_COG_30_{ns}{lat:02}_00_{ew}{lon:03}_00_DEM.tif"
      tiling: {<<: *degree_tiles, index: "{copernicus_90m}/tileList.txt"}
      ranges: true
  copernicus_dem_30:
    <<: *copernicus
    title: Copernicus DEM GLO-30
    route:
      by: file
      url: "{copernicus_30m}/Copernicus_DSM_COG_10_{ns}{lat:02}_00_{ew}{lon:03}_00_DEM/\
        Copernicus_DSM_COG_10_{ns}{lat:02}_00_{ew}{lon:03}_00_DEM.tif"
      tiling:
        <<: *degree_tiles
        index: "{copernicus_30m}/tileList.txt"
        # Land around Armenia and Azerbaijan, which is public only at 90 m.
        gaps: ["N38_00_E04[5689]", "N39_00_E04[4-9]", "N4[01]_00_E04[3-9]", N40_00_E050]
      fallback: *glo_90
      ranges: true
  aster:
    title: ASTER GDEM version 3
    preset: {kind: terrain, nodata: -9999}

  # Land cover. `values` are those of water, for a mask.
  glad:
    title: GLAD GLCLU version 2, 30 m
    licence: CC BY 4.0; University of Maryland
    years: {first: 2000, last: 2020, step: 5}
    route:
      by: file
      url: "{glad}/GLCLU2000-2020/v2/{year}/{lat:02}{ns}_{lon:03}{ew}.tif"
      tiling:
        size: 10
        corner: north_west
        name: "{lat:02}{ns}_{lon:03}{ew}"
        index: "{glad}/GLCLU2000-2020/v2/{year}.txt"
      ranges: true
    preset:
      kind: classes
      nodata: 255
      values: [207, 254]
      classes:
        built: [250]
        crop: [244]
        forest: [25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45,
          46, 47, 48]
        grass: [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24]
        wetland: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114, 115,
          116, 117, 118, 119, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 130, 131, 132, 133,
          134, 135, 136, 137, 138, 139, 140, 141, 142, 143, 144, 145, 146, 147, 148]
        water: [200, 201, 202, 203, 204, 205, 206, 207, 254]
        bare: [0, 1, 241]
  worldcover:
    title: ESA WorldCover, 10 m
    licence: CC BY 4.0; ESA WorldCover project
    years: {first: 2020, last: 2021}
    route:
      by: file
      url:
        2020: "{worldcover}/v100/2020/map/ESA_WorldCover_10m_2020_v100_{ns}{lat:02}{ew}{lon:03}_Map.tif"
        2021: "{worldcover}/v200/2021/map/ESA_WorldCover_10m_2021_v200_{ns}{lat:02}{ew}{lon:03}_Map.tif"
      tiling:
        size: 3
        name: "{ns}{lat:02}{ew}{lon:03}"
        index: "{worldcover}/v100/2020/esa_worldcover_2020_grid.geojson"
      ranges: true
    preset:
      kind: classes
      nodata: 0
      values: [80]
      classes:
        {built: [50], crop: [40], forest: [10], grass: [20, 30], wetland: [90, 95], water: [80],
         bare: [60, 70, 100]}
  esa_cci:
    title: ESA CCI and C3S land cover, 300 m
    licence: ESA CCI terms, not Creative Commons; free for science and education, with credit
    years: {first: 1992, last: 2020}
    route: {<<: *planetary_computer, collection: esa-cci-lc, assets: lccs_class}
    preset:
      kind: classes
      nodata: 0
      values: [210]
      classes:
        built: [190]
        crop: [10, 11, 12, 20, 30]
        forest: [50, 60, 61, 62, 70, 71, 72, 80, 81, 82, 90, 100]
        grass: [40, 110, 120, 121, 122, 130]
        wetland: [160, 170, 180]
        water: [210]
        bare: [140, 150, 151, 152, 153, 200, 201, 202, 220]
  io_lulc:
    title: Impact Observatory and Esri land cover, 10 m
    licence: CC BY 4.0; Impact Observatory, Microsoft and Esri
    years: {first: 2017, last: 2023}
    route: {<<: *planetary_computer, collection: io-lulc-annual-v02, assets: data}
    preset:
      kind: classes
      valid: [1, 11]
      nodata: 10
      values: [1]
      classes:
        {built: [7], crop: [5], forest: [2], grass: [11], wetland: [4], water: [1], bare: [8, 9]}
  globeland30:
    title: GlobeLand30
    preset:
      kind: classes
      nodata: 0
      values: [60, 255]
      classes:
        {built: [80], crop: [10], forest: [20], grass: [30, 40], wetland: [50], water: [60, 255],
         bare: [70, 90, 100]}
  clcd:
    title: China Land Cover Dataset
    preset:
      kind: classes
      nodata: 0
      values: [5]
      classes:
        {built: [8], crop: [1], forest: [2], grass: [3, 4], wetland: [9], water: [5], bare: [6, 7]}
  nlcd:
    title: US National Land Cover Database
    preset:
      kind: classes
      valid: [11, 95]
      values: [11]
      classes:
        {built_open: [21], built_low: [22], built_medium: [23], built_high: [24], crop: [82],
         forest: [41, 42, 43], grass: [52, 71, 81], wetland: [90, 95], water: [11], bare: [12, 31]}
  # A file holds either the three-digit codes or their ranks, 1 to 44.
  corine:
    title: CORINE Land Cover
    preset:
      kind: classes
      valid: [1, 523]
      nodata: 48
      values: [511, 512, 521, 522, 523, 40, 41, 42, 43, 44]
      classes:
        continuous_urban: [111, 1]
        discontinuous_urban: [112, 2]
        industry: [121, 3]
        transport: [122, 123, 124, 4, 5, 6]
        works: [131, 132, 133, 7, 8, 9]
        urban_green: [141, 142, 10, 11]
        crop: [211, 212, 213, 221, 222, 223, 241, 242, 243, 244, 12, 13, 14, 15, 16, 17, 19, 20,
          21, 22]
        forest: [311, 312, 313, 23, 24, 25]
        grass: [231, 321, 322, 323, 324, 18, 26, 27, 28, 29]
        wetland: [411, 412, 421, 422, 423, 35, 36, 37, 38, 39]
        water: [511, 512, 521, 522, 523, 40, 41, 42, 43, 44]
        bare: [331, 332, 333, 334, 335, 30, 31, 32, 33, 34]

  # Night lights
  npp_viirs_like:
    title: NPP-VIIRS-like night lights, version 2
    licence: CC0; Chen et al. 2021
    years: {first: 1992, last: 2025}
    route:
      by: dataverse
      url: "{dataverse}"
      doi: doi:10.7910/DVN/YGIVCD
      label: "{year}_Version2.zip"
    preset: {kind: raster, fill: 0}
  eog_vnl:
    title: EOG VIIRS night lights
    preset: {kind: raster, valid: [-1.5, 1000000], composite: mean, fill: 0}
  dmsp:
    title: DMSP-OLS stable lights
    preset: {kind: raster, valid: [0, 63], composite: mean}

  # Buildings
  ghsl_built_surface:
    <<: *ghsl
    title: GHSL built-up surface in m², 100 m
    route:
      by: file
      url: "{jrc}/GHS_BUILT_S_GLOBE_R2023A/GHS_BUILT_S_E{year}_GLOBE_R2023A_54009_100/V1-0/tiles/\
        GHS_BUILT_S_E{year}_GLOBE_R2023A_54009_100_V1_0_R{row}_C{column}.zip"
      tiling: *ghsl_tiles
    preset: {kind: count}
  ghsl_built_volume:
    <<: *ghsl
    title: GHSL built-up volume in m³, 100 m
    route:
      by: file
      url: "{jrc}/GHS_BUILT_V_GLOBE_R2023A/GHS_BUILT_V_E{year}_GLOBE_R2023A_54009_100/V1-0/tiles/\
        GHS_BUILT_V_E{year}_GLOBE_R2023A_54009_100_V1_0_R{row}_C{column}.zip"
      tiling: *ghsl_tiles
    preset: {kind: count, nodata: 4294967295}

  # OpenStreetMap. With `path`, these read a .osm.pbf or Geofabrik's zip of shapefiles.
  osm:
    title: OpenStreetMap from Geofabrik, as of 1 January
    licence: ODbL; © OpenStreetMap contributors
    years: {first: 2014, last: 2026}
    route: {by: geofabrik, url: "{geofabrik}/index-v1.json"}
    reads: ""
  osm_roads:
    title: OpenStreetMap roads
    part_of: osm
    reads: roads-*.parquet
    preset:
      kind: density
      layer: roads
      geometry: lines
      sparse: true
      field: fclass
      classes:
        motorway: [motorway, motorway_link, trunk, trunk_link]
        major: [primary, primary_link, secondary, secondary_link]
        minor: [tertiary, tertiary_link, unclassified]
        residential: [residential, living_street]
        service: [service]
        foot: [pedestrian, footway, steps]
        track: [track, track_grade1, track_grade2, track_grade3, track_grade4, track_grade5, path]
  osm_railways:
    title: OpenStreetMap railways
    part_of: osm
    reads: railways-*.parquet
    preset: {kind: density, layer: railways, geometry: lines, sparse: true}
  osm_stops:
    title: OpenStreetMap stops and stations
    part_of: osm
    reads: stops-*.parquet
    preset: {kind: density, layer: stops, geometry: points, sparse: true}
  osm_pois:
    title: OpenStreetMap points of interest
    part_of: osm
    reads: pois-*.parquet
    preset:
      kind: density
      layer: pois
      geometry: points
      sparse: true
      field: fclass
      classes:
        shops: [shop, marketplace, market_place]
        food: [restaurant, fast_food, cafe, pub, bar, food_court, biergarten]
        education: [school, kindergarten, college, university, library]
        health: [pharmacy, hospital, clinic, doctors, dentist, nursing_home]
        services: [bank, atm, post_office, post_box, police, fire_station, townhall, town_hall,
          community_centre, place_of_worship]
        offices: [office]
        lodging: [hotel, motel, hostel, guest_house, guesthouse]
        leisure: [park, playground, sports_centre, pitch, cinema, theatre, museum, attraction]
  osm_buildings:
    title: OpenStreetMap building footprints
    part_of: osm
    reads: buildings-*.parquet
    preset: {kind: buildings, layer: buildings, sparse: true}
  osm_water:
    title: OpenStreetMap lakes and rivers
    part_of: osm
    reads: water-*.parquet
    preset: {kind: classes, layer: water, sparse: true}

  # Other people's population grids, for `reference`
  worldpop:
    title: WorldPop unconstrained, 100 m
    licence: CC BY 4.0; WorldPop
    years: {first: 2000, last: 2020}
    route:
      by: file
      url: "{worldpop}/Global_2000_2020/{year}/{REGION}/{region}_ppp_{year}.tif"
    preset: {kind: count}
  worldpop_constrained:
    title: WorldPop constrained R2025A, 100 m
    licence: CC BY 4.0; WorldPop
    years: {first: 2015, last: 2030}
    route:
      by: file
      url: "{worldpop}/Global_2015_2030/R2025A/{year}/{REGION}/v1/100m/constrained/\
        {region}_pop_{year}_CN_100m_R2025A_v1.tif"
    preset: {kind: count}
  worldpop_1km:
    title: WorldPop unconstrained, 1 km
    licence: CC BY 4.0; WorldPop
    years: {first: 2000, last: 2020}
    route:
      by: file
      url: "{worldpop}/Global_2000_2020/{year}/0_Mosaicked/ppp_{year}_1km_Aggregated.tif"
    preset: {kind: count}
  ghs_pop:
    <<: *ghsl
    title: GHS-POP, 100 m
    route:
      by: file
      url: "{jrc}/GHS_POP_GLOBE_R2023A/GHS_POP_E{year}_GLOBE_R2023A_54009_100/V1-0/tiles/\
        GHS_POP_E{year}_GLOBE_R2023A_54009_100_V1_0_R{row}_C{column}.zip"
      tiling: *ghsl_tiles
    preset: {kind: count, nodata: -200}
  landscan:
    title: LandScan Global, ambient population, 1 km
    licence: CC BY 4.0; Oak Ridge National Laboratory
    years: {first: 2020, last: 2020}
    route: {by: file, url: "{figshare}/files/52669904", member: "landscan-global-{year}.tif"}
    preset: {kind: count, valid: [0, 10000000]}
