"""Draw docs/lbph.png with the service's own code: `python -m docs.draw_steps`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from app.lbph.classic.profile import ClassicProfile
from app.schemas.options import ImageOptions
from app.services.pipeline import FaceReader
from app.settings import Settings
from app.vision.decoding.photo import open_photo
from harness.portraits import portrait

ORANGE = "#e8710a"
PROFILE = ClassicProfile()
PIXEL = (22, 30)  # the row and column whose code is worked out
CELL = (1, 2)  # the row and column whose histogram is drawn


def show(axes, picture):
    axes.imshow(picture, cmap="gray", vmin=0, vmax=255)
    axes.axis("off")


def draw_found_face(axes, photo, face):
    show(axes, open_photo(photo, 10**6).grey()[:512])
    x, y, width, height = face.box
    axes.add_patch(plt.Rectangle((x, y), width, height, fill=False, color=ORANGE, linewidth=2))
    axes.plot(*face.photo_landmarks.T, ".", color=ORANGE)


def explained(aligned, other):
    return PROFILE.explain(aligned, PROFILE.histograms(other))


def draw_one_code(axes, aligned):
    row, column = PIXEL
    around = aligned[row - 1 : row + 2, column - 1 : column + 2]
    code = explained(aligned, aligned).pattern[row - 1, column - 1]
    show(axes, around)
    axes.add_patch(plt.Circle((1, 1), 1, fill=False, color=ORANGE, linewidth=2))
    disc = {"boxstyle": "circle", "facecolor": "white", "edgecolor": ORANGE}
    for bit in range(8):
        x, y = 1 + np.cos(bit * np.pi / 4), 1 - np.sin(bit * np.pi / 4)
        axes.text(x, y, str(code >> bit & 1), ha="center", va="center", size=14, bbox=disc)
    axes.text(
        1, 1, f"{code:08b}\n= {code}", ha="center", va="center", size=12, bbox=disc | {"boxstyle": "round"}
    )


def draw_codes(axes, aligned):
    codes = explained(aligned, aligned).pattern
    show(axes, codes)
    side = len(codes) // PROFILE.grid_y
    for row, column in np.ndindex(PROFILE.grid_y, PROFILE.grid_x):
        corner, width = (column * side - 0.5, row * side - 0.5), 4 if (row, column) == CELL else 0.7
        axes.add_patch(plt.Rectangle(corner, side, side, fill=False, color=ORANGE, linewidth=width))


def draw_histogram(axes, histograms):
    counts = histograms.reshape(PROFILE.grid_y, PROFILE.grid_x, -1)[CELL]
    axes.bar(range(len(counts)), counts, width=2, color=ORANGE)
    axes.set(xlabel="Code", ylabel="Pixels", box_aspect=0.9)
    axes.spines[["top", "right"]].set_visible(False)


def draw_distance(axes, aligned, other):
    shares, area, _ = explained(aligned, other)
    show(axes, area)
    heat = axes.imshow(shares, cmap="Oranges", alpha=0.75, extent=axes.images[0].get_extent())
    plt.colorbar(heat, shrink=0.8, label="A cell's share")


def main():
    reader, photo = FaceReader(Settings()), portrait("grace")
    face, stranger = (
        reader.only(image, PROFILE, ImageOptions(), None) for image in (photo, portrait("eileen"))
    )
    aligned = PROFILE.align(face)
    figure, grid = plt.subplots(2, 3, figsize=(10, 6.6), layout="constrained")
    panels = grid.ravel()
    draw_found_face(panels[0], photo, face)
    show(panels[1], aligned)
    panels[1].plot(*PIXEL[::-1], "o", color=ORANGE, fillstyle="none", markersize=12, markeredgewidth=2)
    draw_one_code(panels[2], aligned)
    draw_codes(panels[3], aligned)
    draw_histogram(panels[4], PROFILE.histograms(aligned))
    draw_distance(panels[5], aligned, PROFILE.align(stranger))
    titles = (
        "Find the face",
        "Align it and even the light",
        "Code the ringed pixel",
        "Cut all codes into cells",
        "Count the marked cell's codes",
        "Compare with another person",
    )
    for number, (axes, title) in enumerate(zip(panels, titles, strict=True), 1):
        axes.set_title(f"{number}. {title}")
    figure.savefig(Path(__file__).with_name("lbph.png"), dpi=90)


if __name__ == "__main__":
    main()
