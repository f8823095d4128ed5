"""Following faces through the frames of a burst, which costs much less than detecting them in each."""

from collections.abc import Sequence

from app.vision.aligning.aligner import PATCH_STEP, load_aligner
from app.vision.decoding.photo import Photo
from app.vision.face import NEAR_ENOUGH, Face, cut_face

# One face in each frame that shows it, by the frame's index.
Track = dict[int, Face]

# With no detector's support, the aligner must be this sure of a face, in log-odds.
_LEAST_SCORE = 3.5
# A head that turns carries its face sideways. These are the places to look, in widths of the face.
_SHIFTS = (0, -0.3, 0.3, -0.6, 0.6)
_SAME_PLACE = 0.3


def follow(photo: Photo, earlier: Sequence[Face], face_side: int) -> list[Face]:
    """Return those faces of an earlier frame that are still about where they were."""
    faces: list[Face] = []
    # Decode once, at a size that gives even the smallest of them a sharp crop.
    photo.reduced(min(face.photo_pose.side for face in earlier) / face_side / NEAR_ENOUGH)
    for start in (face.photo_pose for face in earlier):
        pixels, to_photo = photo.reduced(abs(start.factor) * PATCH_STEP)
        for shift in _SHIFTS:
            moved = start._replace(shift=start.shift + shift * start.side)
            found, score = load_aligner().locate(pixels, moved.then(to_photo.inverse()))
            pose = found.then(to_photo)
            if score >= _LEAST_SCORE and 2 * pose.box.intersection(photo.bounds).area > pose.box.area:
                faces = joined(faces, [cut_face(photo, pose, face_side)])
                break
    return faces


def joined(known: list[Face], more: list[Face]) -> list[Face]:
    """Return the `known` faces, and those of `more` that are somewhere else."""
    return known + [new for new in more if all(new.box.overlap(old.box) < _SAME_PLACE for old in known)]


def tracks_of(frames: Sequence[Sequence[Face]]) -> list[Track]:
    """Link each frame's faces to the nearest ones before them. Return the tracks, largest face first.

    A face begins a track only when none is free, or a stranger who moves about would get several tries.
    """
    tracks: list[Track] = []
    for index, faces in enumerate(frames):
        free = list(faces)
        pairs = [(track, track[max(track)].box.centre, face) for track in tracks for face in faces]
        for track, _, face in sorted(pairs, key=lambda pair: abs(pair[1] - pair[2].box.centre)):
            if index not in track and face in free:
                track[index] = face
                free.remove(face)
        tracks += [{index: face} for face in free]
    return sorted(tracks, key=lambda track: -max(face.box.area for face in track.values()))
