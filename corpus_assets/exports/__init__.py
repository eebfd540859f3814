"""Write tables as other tools read them. A new format is one module and one line in `formats`."""
