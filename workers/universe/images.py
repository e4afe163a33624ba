"""Pictures, checked and stored small, so that a build never touches the folder they came from."""

import io
import warnings
from pathlib import Path

import polars as pl
from PIL import Image, ImageOps

from workers.core.errors import BadInput
from workers.reading.limits import MAX_PIXELS
from workers.reading.table import Table

# In pixels.
SIDE = 224


def read_images(table: Table, folder: Path) -> None:
    """Swap each row's path for a square JPEG."""
    files = {path: _inside(folder.resolve(), path) for path in table.rows["path"].unique()}
    jpegs = {path: _thumbnail(file) for path, file in files.items()}
    paths = table.rows["path"]
    table.rows = table.rows.with_columns(pl.Series("image", [jpegs[path] for path in paths], pl.Binary)).drop("path")
    readable = table.rows["image"].is_not_null()
    if not readable.all():
        table.keep_rows(readable, f"the image is missing or unreadable, such as {paths.filter(~readable)[0][:80]}")


def _inside(folder: Path, path: str) -> Path:
    """The file at a relative path. Refuses a path that leads out of the folder."""
    try:
        file = (folder / path.replace("\\", "/")).resolve()
    except (ValueError, OSError, RuntimeError):
        raise BadInput(f"“{path[:80]}” in the images table is not a path.") from None
    has_drive_letter = path[1:3] in (":\\", ":/")
    if has_drive_letter or not file.is_relative_to(folder):
        raise BadInput(f"The image “{path[:80]}” leaves the folder. Use relative paths to files inside it.")
    return file


def _thumbnail(file: Path) -> bytes | None:
    """The image as a square JPEG, or None if it is missing or unreadable."""
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    try:
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            Image.open(file, formats=("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")) as image,
        ):
            image.draft("RGB", (2 * SIDE, 2 * SIDE))
            square = ImageOps.fit(ImageOps.exif_transpose(image).convert("RGBA"), (SIDE, SIDE))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise BadInput(f"The image {file.name} has more than {MAX_PIXELS:,} pixels. Shrink or remove it.") from None
    except (OSError, ValueError, SyntaxError):
        return None
    jpeg = io.BytesIO()
    on_white = Image.alpha_composite(Image.new("RGBA", square.size, "white"), square)
    on_white.convert("RGB").save(jpeg, "JPEG", quality=92)
    return jpeg.getvalue()
