"""Shape prediction: what lies behind the walls seen so far, whatever their outline."""

import cv2
import numpy as np

_RIM = np.float32(0.5)  # cells: keeps the ratio defined on known ground


def depth(mask: np.ndarray) -> np.ndarray:
    """Each cell's distance from the nearest set cell, in cells, to within 5%."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)


def chance_free(faces: np.ndarray, from_frontier: np.ndarray) -> np.ndarray:
    """For unseen cells, the chance of free ground, from the wall faces seen and the `depth` of the frontier.

    A solid goes on behind its face, and free ground goes on beyond a frontier, so a cell takes after whichever is
    nearer. Two faces of a block, or the near side of a tank, thus fill in the rest. Far from both it is likely free.
    """
    from_face = np.minimum(depth(faces), np.float32(1e3)) ** 2
    return from_face / (from_face + np.float32(0.5) * np.minimum(from_frontier, np.float32(1e3)) ** 2 + _RIM)
