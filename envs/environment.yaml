# conda env create -f envs/environment.yaml && conda activate censusgrid && pip install --no-deps .
name: censusgrid
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - -r requirements.txt
