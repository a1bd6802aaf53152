# Each rule carries a digest of its code as a param, which unlike `code` survives a reinstall.
rerun-triggers: [mtime, params, input]
rerun-incomplete: true
show-failed-logs: true
scheduler: greedy
