# Cologne in 2005 and 2012, from 8 MB of public files at pinned URLs:
#   censusgrid run -c config/examples/cologne.yaml -d cologne
name: cologne
years: [2005, 2012]
grid: {crs: EPSG:3035, resolutions: [1000, 500, 100]}

publication:
  # These URLs hold no secret, so the bundle may name them.
  public_urls:
    - census
    - census.levels.district.counts
    - census.levels.quarter.counts
    - mask
    - covariates.zoning
    - covariates.services
    - covariates.eating

census:
  url:
    - https://raw.githubusercontent.com/StefanJuenger/gesis-workshop-geospatial-techniques-R-2025/28a137f9b40f5f845691650df7373d76c6cd589d/data/cologne.shp
    - https://raw.githubusercontent.com/StefanJuenger/gesis-workshop-geospatial-techniques-R-2025/28a137f9b40f5f845691650df7373d76c6cd589d/data/cologne.shx
    - https://raw.githubusercontent.com/StefanJuenger/gesis-workshop-geospatial-techniques-R-2025/28a137f9b40f5f845691650df7373d76c6cd589d/data/cologne.dbf
    - https://raw.githubusercontent.com/StefanJuenger/gesis-workshop-geospatial-techniques-R-2025/28a137f9b40f5f845691650df7373d76c6cd589d/data/cologne.prj
  sha256:
    - 67715d127b6c58e19c31f82b5d25860b277f8db3f0d9cfdeee8bdf6707cee0cc
    - 27c1bf71629ed9c2dbff77930c1abc920d1155cb1550e1ecbfad35b61ad1f6f2
    - 9bb917dc3c288efb88f0e3f97695063d3e7525dc2523986e97990194bc545bed
    - da5ba59a3aab0d7f6ee209750f35a3642f308afee1f6313cee3707ef7a62c18b
  levels:
    - name: district
      id: NR_STAD
      # One long table holds the city, its districts and its quarters.
      counts: &residents
        url: https://raw.githubusercontent.com/KoelnAPI/data/08b0255c8ea12c8efc5e8d03b473a3d8bdcaeb93/data/structure/bevoelkerung/bevoelkerung.csv
        sha256: e55d2220aac479c42ff5ca0afbbf2fd16b1d9753ffd57ce0d431754edebb4bcb
        id: raum_id
        year: jahr
        value: zahl
        where: {tab_id: "005", zeile: Einwohner}
        extra_rows: skip
    - name: quarter
      id: NUMMER
      counts: *residents

mask:
  <<: &land_use_plan
    url:
      - https://raw.githubusercontent.com/KoelnAPI/data/08b0255c8ea12c8efc5e8d03b473a3d8bdcaeb93/data/landuse/flaechennutzungsplan/_source/Flaechennutzungsplan/fnp_aktuell.shp
      - https://raw.githubusercontent.com/KoelnAPI/data/08b0255c8ea12c8efc5e8d03b473a3d8bdcaeb93/data/landuse/flaechennutzungsplan/_source/Flaechennutzungsplan/fnp_aktuell.shx
      - https://raw.githubusercontent.com/KoelnAPI/data/08b0255c8ea12c8efc5e8d03b473a3d8bdcaeb93/data/landuse/flaechennutzungsplan/_source/Flaechennutzungsplan/fnp_aktuell.dbf
      - https://raw.githubusercontent.com/KoelnAPI/data/08b0255c8ea12c8efc5e8d03b473a3d8bdcaeb93/data/landuse/flaechennutzungsplan/_source/Flaechennutzungsplan/fnp_aktuell.prj
    sha256:
      - 5597d528f10a73848f5b9f68c4bc2b2c55de12c1127eab7ec3ecef1719e7085a
      - a30407c9fb1f604d3cfe5caf0cdb305aeaf6534373b31cf1df3c47fc27927ebd
      - 91f5220d7184fe07787e7194c4232724e5212a40be03a475d8790f6aad1824c8
      - 4a3e0b80454fe9f5f5079de24e0360289701b5c45acf2abe4651e6527ecb0f34
  where: {Langname: Wasserfläche}

covariates:
  zoning:
    <<: *land_use_plan
    kind: classes
    field: Langname
    classes:
      residential: [Wohnbaufläche]
      inner_residential: [Besonderes Wohngebiet]
      mixed: [Mischfläche, Mischgebiet, Kerngebiet]
      commercial: [Gewerbefläche]
      industrial: [Industriefläche]
      special: [Sonderbaufläche]
      public: [Gemeinbedarfsfläche]
      green: [Grünfläche mit tw. landwirtschftl. Nutzung]
      forest: [Fläche für die Forstwirtschaft (Erholungswald)]
      farmland: [Fläche für die Landwirtschaft]
      transport: [Fläche für Hauptverkehrszüge, Fläche für Bahnanlagen, Fläche für die Luftfahrt]
  services:
    kind: density
    licence: &osm ODbL; © OpenStreetMap contributors
    url:
      - https://raw.githubusercontent.com/KoelnAPI/data/08b0255c8ea12c8efc5e8d03b473a3d8bdcaeb93/data/geo-base/osm-pois/amenity/amenity_kindergarten.geojson
      - https://raw.githubusercontent.com/KoelnAPI/data/08b0255c8ea12c8efc5e8d03b473a3d8bdcaeb93/data/geo-base/osm-pois/amenity/amenity_pharmacy.geojson
      - https://raw.githubusercontent.com/KoelnAPI/data/08b0255c8ea12c8efc5e8d03b473a3d8bdcaeb93/data/geo-base/osm-pois/amenity/amenity_post_box.geojson
      - https://raw.githubusercontent.com/KoelnAPI/data/08b0255c8ea12c8efc5e8d03b473a3d8bdcaeb93/data/geo-base/osm-pois/amenity/amenity_recycling.geojson
      - https://raw.githubusercontent.com/KoelnAPI/data/08b0255c8ea12c8efc5e8d03b473a3d8bdcaeb93/data/geo-base/osm-pois/amenity/amenity_school.geojson
    sha256:
      - f88dd543bf5819e825cddc7e9101f04a1b65457f5c6db5c340ef41e2fceb8d13
      - d48e0f489f5462815aeccd5132b2bee57134afe686819afc773b5620036c7b85
      - 1ef8b47b2bed6bbe1bb032d877fecbddaa13a8898569e4fda6c4fe3a4724b58d
      - 0f7c199837e0b9988e3ed07db29bdb3899ab3c17dbd34889f829365395937081
      - 4e5b001f03310a626edf84c8cd0718a1aeb63e7da915063070dae52562d832a4
  eating:
    kind: density
    licence: *osm
    url:
      - https://raw.githubusercontent.com/KoelnAPI/data/08b0255c8ea12c8efc5e8d03b473a3d8bdcaeb93/data/geo-base/osm-pois/amenity/amenity_pub.geojson
      - https://raw.githubusercontent.com/KoelnAPI/data/08b0255c8ea12c8efc5e8d03b473a3d8bdcaeb93/data/geo-base/osm-pois/amenity/amenity_restaurant.geojson
    sha256:
      - 4292db98d37afaa7fa65b146fe706c838279bb2e51ce419f8187217b52484f83
      - 709a02fbebe980700645da0f1cdf4d619b08a7a261c3a9ee65974d116ef088a0
