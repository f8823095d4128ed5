"""Cuts faces out of photos."""

from app.vision.decode import Photo
from app.vision.face import Crop, Face
from app.vision.geometry import Box, Similarity
from app.vision.warp import warp

# The crop's side over the box's: room for the whole canonical frame, also when the face is tilted.
_MARGIN = 1.5
# A reduced decode whose face is this near to the wanted size is used as it is, which saves a second decode.
NEAR_ENOUGH = 0.85


def cut_face(photo: Photo, pose: Similarity, face_side: int) -> Face:
    """The face at `pose`, scaled down if its box is wider than `face_side`."""
    pixels, to_photo = photo.reduced(pose.side / face_side / NEAR_ENOUGH)
    inner = pose.then(to_photo.inverse())
    step = max(1.0, inner.side / face_side)
    to_scaled = Similarity.of_grid(step).inverse()
    inner = inner.then(to_scaled)

    # The margin stops at the photo's edge. The box does not, since it tells the aligner where to start.
    box = inner.box
    visible = Box(0, 0, int(pixels.shape[1] / step), int(pixels.shape[0] / step))
    kept = Box.around(inner.centre, inner.side * _MARGIN).intersection(visible).hull(box)
    to_pixels = Similarity(1, complex(kept.x, kept.y)).then(to_scaled.inverse())
    crop = Crop(
        pixels=warp(pixels, to_pixels, (kept.width, kept.height)),
        box=box._replace(x=box.x - kept.x, y=box.y - kept.y),
        # Whole degrees survive any database column and any export unchanged.
        roll=float(round(inner.roll)),
        detected=True,
    )
    return Face(crop, pose.box.intersection(photo.bounds), to_pixels.then(to_photo))


def whole_image(photo: Photo, face_side: int | None = 112) -> Face:
    """The photo itself as a face, scaled down only if its shorter side is longer than `face_side`."""
    step = min(photo.width, photo.height) / face_side if face_side else 1.0
    if step <= 1:
        pixels, to_photo = photo.reduced(1)
    else:
        to_photo = Similarity.of_grid(step)
        reduced, from_reduced = photo.reduced(step)
        size = round(photo.width / step), round(photo.height / step)
        pixels = warp(reduced, to_photo.then(from_reduced.inverse()), size)
    box = Box(0, 0, pixels.shape[1], pixels.shape[0])
    return Face(Crop(pixels, box, roll=0.0, detected=False), photo.bounds, to_photo)
