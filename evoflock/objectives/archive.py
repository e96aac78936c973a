"""A trial's folder as the bytes of a checkpoint."""

import io
import tarfile
from pathlib import Path

from evoflock.objectives.output import OUTPUT

LARGEST = 2 * 10**9


def packed(folder: Path) -> bytes:
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    if size > LARGEST:
        raise ValueError(f"A checkpoint may hold {LARGEST / 1e9:g} GB, but trial.dir holds {size / 1e9:.1f} GB.")
    content = io.BytesIO()
    # A link such as "latest" may name its target by this folder's path, which the next stint does not have.
    with tarfile.open(fileobj=content, mode="w", dereference=True) as archive:
        archive.add(folder, ".")
    return content.getvalue()


def unpack(content: bytes, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        # Python has this filter from 3.11.4.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)


def holds_checkpoint(folder: Path) -> bool:
    return folder.is_dir() and any(entry.name != OUTPUT for entry in folder.iterdir())
