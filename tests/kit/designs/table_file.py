from pathlib import Path

import numpy as np


def entries():
    text = (Path(__file__).parent / "tables/squares.hex").read_text()
    return np.array([int(word, 16) for word in text.split()])
