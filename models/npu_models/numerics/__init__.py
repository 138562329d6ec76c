"""Arrays, fixed point, float formats and bit layouts. It knows no operator."""
