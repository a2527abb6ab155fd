"""Saving and loading a model. docs/model-file.md describes the format."""

import os
from dataclasses import replace

import numpy as np

from nearkin._model.model import Model
from nearkin._model.storage.container import (
    MappedFile,
    begins_like_model,
    read_container,
    write_container,
)
from nearkin._model.storage.records import Contents, from_records, to_records
from nearkin._model.storage.soundness import check_contents
from nearkin._predictor import Predictor
from nearkin._runtime.files import atomic_write
from nearkin._tables import printable
from nearkin._tuning.settings import Settings
from nearkin.errors import ModelFileError
from nearkin.settings import check_path

FORMAT_VERSION = 1
# What reading well-formed JSON of the wrong structure can raise.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


class _MappedModel(Model):
    """A model whose arrays are pages of its file. Each use first makes sure that they still are."""

    def __init__(self, contents: Contents, mapped: MappedFile) -> None:
        self._mapped = mapped
        super().__init__(contents.schema, contents.settings, contents.fitted)

    @property
    def predictor(self) -> Predictor:
        self._mapped.check_unchanged()
        return self.fitted.predictor


def save(model: Model, path: str | os.PathLike[str]) -> None:
    fitted = replace(model.fitted, predictor=model.predictor)
    records, arrays = to_records(Contents(model.schema, model.settings, fitted))
    with atomic_write(path) as temporary:
        write_container(temporary, {"format": FORMAT_VERSION, "records": records}, arrays)


def load(path: str | os.PathLike[str], *, n_jobs: int | None = None) -> Model:
    """Load a model that `Model.save` or `nearkin fit` wrote. No code in the file is run.

    Args:
        path: The model file. A large one is mapped into memory, which processes then share.
        n_jobs: How many threads; by default, the cores that the process may use.

    Raises:
        ModelFileError: The file is missing, cut short, damaged, or from a newer release.
    """
    check_path(path)
    Settings(n_jobs=n_jobs)
    path = os.path.expanduser(path)
    try:
        contents, mapped = _read(path)
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except ModelFileError:
        raise
    except _MALFORMED as error:
        why = printable(str(error)[:200]) if type(error) is ValueError else "it is malformed"
        raise ModelFileError(
            f"{path} is damaged, or was not written by nearkin: {why}. Fit the model again."
        ) from error
    contents.fitted.predictor.n_jobs = n_jobs
    contents = replace(contents, settings=replace(contents.settings, n_jobs=n_jobs))
    if mapped:
        return _MappedModel(contents, mapped)
    return Model(contents.schema, contents.settings, contents.fitted)


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether this is a model, or what is left of one, rather than a table."""
    path = os.path.expanduser(path)
    # Only a plain file is opened, since looking into a pipe would use up its bytes.
    if os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path) >= 8:
        return begins_like_model(path)
    return path.endswith(".nearkin")


def _read(path: str) -> tuple[Contents, MappedFile | None]:
    description, arrays, mapped = read_container(path)
    version = description["format"]
    if type(version) is not int or version < 1:
        raise ValueError("it has no format version")
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} is from a newer release of nearkin: its format is {version}, and this release "
            f"reads up to {FORMAT_VERSION}. Upgrade nearkin, or fit the model again."
        )
    with np.errstate(all="ignore"):
        contents = from_records(description["records"], arrays)
        check_contents(contents)
    return contents, mapped
