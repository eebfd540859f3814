"""Write sequences of tokens in the formats of other trainers."""
