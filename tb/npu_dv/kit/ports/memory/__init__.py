"""The kinds of port through which a design reaches memory."""
