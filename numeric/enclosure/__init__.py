"""Rigorous enclosures, by Arb ball arithmetic on the defining formulas.

This is the second route to each number. It shares no generated code, no stable rewrite and no
SymPy differentiation with the kernels, so a fault in any of those cannot hide here too.
"""
