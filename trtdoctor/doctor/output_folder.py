"""Claims the folder that a run writes to."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from ..errors import DoctorError

DEFAULT_PARENT = "trtdoctor-out"
_MARKER = ".trtdoctor"
_RESULTS = re.compile(r"diagnosis\.json|build\.log|(?:repro-\d+|fixed(?:-\d+)?|fault-\d+)\.(?:onnx|onnx\.data|log)")


def default_folder(name: str | Path) -> Path:
    return Path(DEFAULT_PARENT, Path(name).stem or "model")


@contextlib.contextmanager
def claimed(folder: Path, inputs: list[Path]) -> Iterator[None]:
    """Locks the folder against other runs, and clears an earlier run's results. Never touches the user's files."""
    made = [path for path in (folder, *folder.parents) if not os.path.exists(path)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        results = [path for path in folder.iterdir() if _RESULTS.fullmatch(path.name)]
        if used := next(
            (path for path in results for given in inputs if given.exists() and path.samefile(given)), None
        ):
            raise DoctorError(f"{used} is an input, and would be replaced by this run's results; choose another --out.")
        if results and not any((folder / name).exists() for name in (_MARKER, "diagnosis.json")):
            raise DoctorError(f"{results[0]} isn't trtdoctor's, and would be replaced; choose another --out.")
        (folder / _MARKER).touch()
        lock = filelock.FileLock(folder / ".lock", timeout=0)
        lock.acquire()
    except filelock.Timeout as error:
        raise DoctorError(f"Another trtdoctor is writing to {folder}; wait for it, or choose another --out.") from error
    except OSError as error:
        raise unwritable(folder, error) from error
    try:
        for path in results:
            path.unlink(missing_ok=True)
        yield
    except OSError as error:
        raise unwritable(Path(os.fsdecode(error.filename or folder)), error) from error
    except DoctorError:
        if made and not (folder / "cache").exists():  # the input was bad, so there is nothing to keep
            shutil.rmtree(folder, ignore_errors=True)
            for parent in made[1:]:
                with contextlib.suppress(OSError):
                    parent.rmdir()
        raise
    finally:
        lock.release()


@contextlib.contextmanager
def claimed_file(path: Path, source: Path) -> Iterator[Path]:
    """A single result's path, once it is clear that no file of the user's is there."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and (path.samefile(source) or not (path.parent / _MARKER).exists()):
            raise DoctorError(f"{path} isn't trtdoctor's to replace; choose another --out.")
        if not any(_RESULTS.fullmatch(other.name) for other in path.parent.iterdir()):
            (path.parent / _MARKER).touch()
        yield path
    except OSError as error:
        raise unwritable(path, error) from error


def unwritable(path: Path, error: OSError) -> DoctorError:
    return DoctorError(f"Can't write to {path}: {error.strerror or error}. Free some space, or choose another --out.")
