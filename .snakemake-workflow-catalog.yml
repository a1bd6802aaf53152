usage:
  mandatory-flags:
    desc: Install the package first, with `pip install .`; the rules run in that environment.
    flags: --configfile my.yaml
  software-stack-deployment:
    conda: false
  report: false
