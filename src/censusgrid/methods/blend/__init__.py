"""`blend`: unlike members that predict cells, mixed by their errors on hidden zones."""
