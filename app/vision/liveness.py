"""Telling a turning head from a picture that is held up."""

from app.vision.face import Face
from app.vision.finding.following import Track
from app.vision.geometry import as_points

_FACING = 0.15


def turn_of(face: Face) -> float:
    """Return how far the nose lies from the middle of the eyes, to the person's left, in eye distances."""
    *corners, nose = as_points(face.landmarks).tolist()
    right, left = sum(corners[:2]) / 2, sum(corners[2:]) / 2
    return float(((nose - (right + left) / 2) / (right - left)).real)


def facing_camera(track: Track) -> list[int]:
    """Return the frames in which the head is not turned away, or else the one in which it is least so."""
    if len(track) == 1:
        return list(track)
    turns = {frame: abs(turn_of(face)) for frame, face in track.items()}
    return [frame for frame in track if turns[frame] <= max(_FACING, min(turns.values()))]
