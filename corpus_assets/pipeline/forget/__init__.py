"""Remove records from every table and every version of the lake."""
