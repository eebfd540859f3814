"""Plan an epoch: which rows it has, in what order, and for which rank."""
