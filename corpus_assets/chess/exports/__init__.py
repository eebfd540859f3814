"""Write games as other chess tools read them."""
