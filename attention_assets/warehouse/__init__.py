"""Storage: the working database, its transactions, and publishing it as attention.duckdb."""
