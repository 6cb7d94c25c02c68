"""How predictions compare with labels, and the criteria that judge them."""
