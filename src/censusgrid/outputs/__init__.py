"""The grids, tables and exports of a run."""
