"""C0 to C3, on which a certificate rests, and D1 to D3, on what the L2 penalty implies."""
