"""Model in, source text out: the Program, its arithmetics, its error bound and its printers."""
