"""Galleries and photos for the service benchmark. No probe's photo is in a gallery."""

import io
import shutil
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import openpyxl
from PIL import Image

from app.host.parallel import in_order
from app.matching.profile import Description
from app.schemas.collections import CollectionChange
from app.services.lifecycle.startup import open_service
from app.services.pipeline import describe, pipeline_version
from app.services.profile_options import profile_for, settle_options
from app.services.templates import template_of
from app.settings import Settings
from app.storage.database import Database
from app.transfer.backup.records import CollectionRecord, PersonRecord, Record, SampleRecord
from app.transfer.backup.restoring import restore
from app.vision.decoding.image_file import FORMATS
from app.vision.face import Crop, Face
from app.vision.geometry import Box
from harness.data import DATA
from harness.pictures import empty_rooms, encode
from harness.servers import Server

SAMPLES_EACH = 5
_REAL_VECTORS = 250
_BOX = Box(28, 28, 112, 112)


@cache
def _lfw() -> list[np.ndarray]:
    return [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(DATA.glob("lfw/*/*"))]


def gallery_crop(number: int) -> Crop:
    """The middle of an LFW photo, turned, scaled and mirrored at random so that no two are alike."""
    photos, random = _lfw(), np.random.default_rng(number)
    move = cv2.getRotationMatrix2D((125, 125), random.uniform(-8, 8), random.uniform(0.9, 1.05))
    move[:, 2] -= 41 + random.uniform(-3, 3, 2)
    pixels = cv2.warpAffine(photos[number * 7919 % len(photos)], move, (168, 168))
    return Crop(cv2.flip(pixels, 1) if random.random() < 0.5 else pixels, _BOX, 0.0, detected=True)


def ready_made_crop(number: int) -> Crop:
    """The same face as a caller would send it with `detect=false`, and as the baseline holds it."""
    pixels = cv2.resize(gallery_crop(number).pixels[_BOX.slices], (100, 100))
    return Crop(pixels, Box(0, 0, 100, 100), 0.0, detected=False)


def save_baseline_crops(path: Path, size: int) -> None:
    np.save(path, [ready_made_crop(number).pixels for number in range(size)])


def fill(url: str, profile_name: str, size: int, ready_made: bool = False) -> None:
    settings = Settings(database_url=url, model_dir=DATA / "models")
    with closing(Database(url)) as database:
        restore(open_service(settings, database), _records(profile_name, size, settings.threads, ready_made))


def _records(profile_name: str, size: int, threads: int, ready_made: bool = False) -> Iterator[Record]:
    profile, now = profile_for(settle_options({"profile": profile_name})), datetime.now(UTC)
    yield CollectionRecord(
        name="default",
        settings=CollectionChange(profile=profile_name),
        pipeline=pipeline_version(profile),
        created_at=now,
        person_count=size // SAMPLES_EACH,
    )
    for person in range(size // SAMPLES_EACH):
        yield PersonRecord(
            person_id=f"p{person}", metadata={"n": person}, expires_at=None, created_at=now, digests=[]
        )

    @cache
    def real_description(number: int) -> Description:
        return describe(Face(gallery_crop(number)), profile.with_models(DATA / "models"))

    def description(number: int, crop: Crop) -> Description:
        if profile_name != "neural":
            return describe(Face(crop), profile)
        # The network is slow, so a few hundred real vectors are used again with their values in new orders.
        round_, real = divmod(number, _REAL_VECTORS)
        shuffled = np.random.default_rng(round_).permutation(real_description(real).histograms)
        return Description(shuffled, profile.vector(shuffled))

    def sample(number: int) -> SampleRecord:
        crop = (ready_made_crop if ready_made else gallery_crop)(number)
        return SampleRecord(
            person_id=f"p{number // SAMPLES_EACH}",
            sample_id=f"{number:032x}",
            digest=f"{number:064x}",
            box=None,
            created_at=now,
            **template_of(*description(number, crop), crop)._asdict(),
        )

    _lfw()
    yield from in_order(sample, range(size), threads)


def enrol_lfw(server: Server, size: int) -> None:
    """Fill a gallery through HTTP, as any release allows."""
    paths, enrolled = iter(sorted(DATA.glob("lfw/*/*"))), 0
    while enrolled < size:
        path = f"/enroll?person_id=p{enrolled // SAMPLES_EACH}&force=true"
        enrolled += server.http.post(path, content=next(paths).read_bytes()).is_success


def save_roster(folder: Path, size: int) -> Path:
    """Copy one photo each of `size` LFW people into departments, and return a workbook that lists them."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Staff")
    sheet.append(["Employee ID", "Name", "Department", "Photo"])
    for number, person in enumerate(sorted(DATA.glob("lfw/*/"))[:size]):
        department, photo = f"Team {number % 20}", f"{number:05}.jpg"
        (folder / department).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(min(person.iterdir()), folder / department / photo)
        sheet.append([f"{number:05}", person.name, department, photo])
    book.save(path := folder.with_suffix(".xlsx"))
    return path


def _jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()


def formats(kind: str) -> Iterator[tuple[str, bytes]]:
    """The first photo of a kind, saved in other formats."""
    image = Image.open(io.BytesIO(photos(kind)[0]))
    yield "WebP", encode(image, "WEBP", method=0)
    yield "AVIF", encode(image, "AVIF", speed=10)
    yield "TIFF", encode(image, "TIFF", compression="jpeg")
    if "HEIF" in FORMATS:
        yield "HEIC", encode(image, "HEIF", quality=50, enc_params={"preset": "ultrafast"})


@cache
def photos(kind: str) -> list[bytes]:
    """JPEG files of one kind: `crop`, `640x480`, `12 MP`, `group` or `empty room`."""
    if kind == "empty room":
        return [_jpeg(Image.fromarray(room)) for room in empty_rooms()]
    if kind == "crop":
        return [_jpeg(Image.open(path)) for path in sorted(DATA.glob("orl/*/1.pgm"))]
    originals = [Image.open(path).convert("RGB") for path in sorted(DATA.glob("caltech/*/*"))[1::6]]
    frames = [image.resize((726, 480)).crop((43, 0, 683, 480)) for image in originals]
    # A frame in which the baseline sees nobody would spare it the search.
    haar = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
    frames = [
        f for f in frames if len(haar.detectMultiScale(np.asarray(f.convert("L")), 1.2, 5, 0, (80, 80)))
    ]
    if kind == "640x480":
        return [_jpeg(frame) for frame in frames]
    if kind == "12 MP":
        # Grain brings the files up to a phone's size.
        grain = np.random.default_rng(0).integers(-6, 7, (3000, 4000, 1), np.int16)
        large = (np.asarray(frame.resize((4000, 3000))) + grain for frame in frames[::5])
        return [_jpeg(Image.fromarray(pixels.clip(0, 255).astype(np.uint8))) for pixels in large]
    groups = []
    for start in range(8):
        tiles = [np.asarray(frame) for frame in frames[start::8][:4]]
        groups.append(_jpeg(Image.fromarray(np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])]))))
    return groups
