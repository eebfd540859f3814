"""Plan, build, check and publish partitions, without Dagster."""
