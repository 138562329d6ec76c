"""Trees of dataclasses and arrays as .npz files. Loading builds only types that have a tag."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from npu_dv.kit.core import paths
from npu_dv.kit.core.errors import UsageError
from npu_models.numerics.layout import Field, Lanes, Layout

LARGEST_CONTENT = 2 << 30
UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError, ValueError)


Kind = TypeVar("Kind", bound=type)
_TYPES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def tagged(tag: str) -> Callable[[Kind], Kind]:
    """Lets a class be stored. Its tag and its fields' names are the format, so the class itself
    may move or be renamed. A new field needs a default."""

    def register(kind: Kind) -> Kind:
        if _TYPES.setdefault(tag, kind) is not kind:
            raise TypeError(f"{kind} cannot have the tag {tag}, which {_TYPES[tag]} has")
        _TAGS[kind] = tag
        return kind

    return register


def tag_all(**kinds: type) -> None:
    """For classes of a package that knows nothing of files."""
    for tag, kind in kinds.items():
        tagged(tag)(kind)


tag_all(Layout=Layout, Lanes=Lanes, Field=Field)


class Archive:
    """One versioned file format."""

    def __init__(self, kind: str, version: int) -> None:
        self.kind = kind
        self.version = version

    def save(self, path: Path, root: object, *, compress: bool = False) -> None:
        writer = _Writer()
        tree = {"format": self.kind, "version": self.version, "root": writer.encode(root)}
        text = np.frombuffer(json.dumps(tree).encode(), np.uint8)
        write = np.savez_compressed if compress else np.savez
        with paths.written_whole(path) as scratch, scratch.open("wb") as file:
            write(file, tree=text, **writer.arrays)

    def digest(self, root: object) -> str:
        writer = _Writer()
        digest = hashlib.sha256(json.dumps(writer.encode(root)).encode())
        for array in writer.arrays.values():
            digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        return digest.hexdigest()[:32]

    def load(self, path: Path) -> Any:
        remedy = f"give a {self.kind} file as npu-dv saved it"
        try:
            arrays = read_arrays(path)
            tree = json.loads(arrays["tree"].tobytes())
            if tree["format"] != self.kind:
                raise KeyError("format")
            if tree["version"] > self.version:
                raise UsageError(
                    f"{path}: its format is version {tree['version']}, and this npu-dv reads up "
                    f"to {self.version}; upgrade npu-dv"
                )
            return _Reader(arrays).decode(tree["root"])
        except (*UNREADABLE, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = error.strerror if isinstance(error, OSError) else None
            raise UsageError(
                f"{path}: {cause or f'it is no whole {self.kind}'}; {remedy}"
            ) from error


def is_storable(value: object) -> bool:
    writer = _Writer()
    try:
        json.dumps(writer.encode(value))
    except (KeyError, TypeError):
        return False
    return all(each.dtype.kind in "biufc" for each in writer.arrays.values())


def read_arrays(path: Path, names: Iterable[str] | None = None) -> dict[str, Any]:
    """The arrays of an .npz file, or those of `names` that it has."""
    with zipfile.ZipFile(path) as file:
        members = {info.filename.removesuffix(".npy"): info for info in file.infolist()}
        chosen = members if names is None else {n: members[n] for n in names if n in members}
        if sum(info.file_size for info in chosen.values()) > LARGEST_CONTENT:
            raise UsageError(f"{path}: it holds over {LARGEST_CONTENT >> 30} GiB; split it")
        try:
            return {
                name: np.lib.format.read_array(file.open(info)) for name, info in chosen.items()
            }
        except MemoryError as error:
            raise ValueError("an array claims a size that it does not have") from error


class _Writer:
    """Writes an object that appears twice only once, so that a model's weights are not repeated."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self._seen: dict[int, Any] = {}

    def encode(self, value: Any) -> Any:
        if id(value) in self._seen:
            return self._seen[id(value)]
        if isinstance(value, np.ndarray) and value.dtype == object:  # numpy would pickle it
            return {"integers": [hex(each) for each in value.flat], "shape": value.shape}
        if isinstance(value, np.ndarray):
            name = str(len(self.arrays))
            self.arrays[name] = value
            return self._seen.setdefault(id(value), {"array": name})
        if is_dataclass(value):
            number = len(self._seen)
            self._seen[id(value)] = {"same": number}
            members = {each.name: self.encode(getattr(value, each.name)) for each in fields(value)}
            return {"type": _TAGS[type(value)], "id": number, "fields": members}
        if isinstance(value, Layout | Lanes):
            return {"type": _TAGS[type(value)], "arguments": self.encode(value.arguments)}
        if isinstance(value, Mapping):
            return {"mapping": {key: self.encode(item) for key, item in value.items()}}
        if isinstance(value, tuple | list):
            return [self.encode(item) for item in value]
        if isinstance(value, int) and value.bit_length() > 4096:  # too long for decimal text
            return {"integer": hex(value)}
        if isinstance(value, Path):
            return {"path": str(value)}
        return value.item() if isinstance(value, np.generic) else value


class _Reader:
    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self._arrays = arrays
        self._built: dict[int, Any] = {}

    def decode(self, node: Any) -> Any:
        match node:
            case list():
                return tuple(self.decode(item) for item in node)
            case {"array": name}:
                return self._arrays[name]
            case {"integers": texts, "shape": shape}:
                return np.array([int(each, 16) for each in texts], object).reshape(shape)
            case {"integer": text}:
                return int(text, 16)
            case {"same": number}:
                return self._built[number]
            case {"path": text}:
                return Path(text)
            case {"mapping": items}:
                return {key: self.decode(item) for key, item in items.items()}
            case {"type": name, "arguments": arguments}:
                return _TYPES[name](*self.decode(arguments))
            case {"type": name, "id": number, "fields": members}:
                self._built[number] = _TYPES[name](**self.decode({"mapping": members}))
                return self._built[number]
        return node
