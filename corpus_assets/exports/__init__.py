"""Write tables as other tools read them. Domains add formats of their own."""
