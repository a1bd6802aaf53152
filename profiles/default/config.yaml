# Receipts decide what is out of date, by content: see docs/architecture.md.
rerun-triggers: [mtime]
rerun-incomplete: true
# The workflow holds a lock of its own, which does not outlast a kill.
nolock: true
show-failed-logs: true
scheduler: greedy
