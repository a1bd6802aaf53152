from censusgrid.layout import TARGETS

for target in TARGETS[:-1]:

    rule:
        name:
            target
        input:
            study.target(target),
