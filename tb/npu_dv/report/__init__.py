"""How results are shown to people and to CI servers."""
