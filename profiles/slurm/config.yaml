# Jobs are not grouped, since Snakemake drops Slurm's reason for refusing a group.
executor: slurm
jobs: 200
# Each retry doubles, then triples, the memory and time that a job asks for.
retries: 2
# Shared file systems show new files late.
latency-wait: 60
max-jobs-per-timespan: 10/1s
