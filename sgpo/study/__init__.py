"""Studies: conditions on paired seeds, under one budget, apart from the nightly lineage."""
