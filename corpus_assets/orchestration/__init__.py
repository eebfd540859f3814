"""Define the assets, checks, partitions, resources and runs. Dagster is imported only here."""
