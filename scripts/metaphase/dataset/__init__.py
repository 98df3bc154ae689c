"""Training datasets: shards of tiles, split by patient."""
