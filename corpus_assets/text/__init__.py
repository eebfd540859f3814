"""Plain text and JSON Lines to documents, and documents to words. No paths and no Dagster."""
