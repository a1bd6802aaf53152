executor: slurm
jobs: 200
# Each retry doubles, then triples, the memory and time that a job asks for.
retries: 2
# Shared file systems show new files late.
latency-wait: 60
max-jobs-per-timespan: 10/1s
# Only jobs that follow each other are grouped: side by side, their cores could exceed a node's.
# The rules of each method's steps form their groups themselves.
groups:
  cut: pieces
  mask: pieces
