"""The host: what plays software and memory for a design that has a driver or a memory port."""
