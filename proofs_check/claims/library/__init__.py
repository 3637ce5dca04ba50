"""The built-in claims. Every claim at the top level of a module here is registered."""
