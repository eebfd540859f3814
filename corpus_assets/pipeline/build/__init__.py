"""Build and publish one partition."""
