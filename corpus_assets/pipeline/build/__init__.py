"""This package builds and publishes one partition."""
