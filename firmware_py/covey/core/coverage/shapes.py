"""Shape prediction: what lies behind the walls seen so far, whatever their outline."""

import numpy as np

from covey.core.grid import room_m

_FAR_CELLS = np.float32(1000)


def depth(mask: np.ndarray) -> np.ndarray:
    """Each cell's distance from the nearest set cell, in cells."""
    return np.minimum(room_m(mask, 1), _FAR_CELLS)


def chance_free(faces: np.ndarray, from_frontier: np.ndarray) -> np.ndarray:
    """For unseen cells, the chance of free ground, from the wall faces seen and the `depth` of the frontier.

    A solid goes on behind its face, and free ground goes on beyond a frontier, so a cell takes after whichever is
    nearer. Two faces of a block, or the near side of a tank, thus fill in the rest. Far from both it is likely free.
    """
    from_face = np.square(depth(faces))
    return from_face / (from_face + (np.square(from_frontier) + 1) / 2)
