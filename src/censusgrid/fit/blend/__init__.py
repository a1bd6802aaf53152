"""`blend`: small networks that learn on cells, judged only by the sums of zones."""
