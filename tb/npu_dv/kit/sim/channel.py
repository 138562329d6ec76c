"""Where conda-forge's packages come from: the public channel, a mirror of it, or a folder."""

import os
import re
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any

import yaml

from npu_dv.kit.core.errors import UsageError

NAME, SETTING = "conda-forge", "NPU_DV_CHANNEL"
SECONDS_TO_ANSWER = 10
# Where conda looks for its configuration. The last has the last word.
_FOLDERS = (
    *("/etc/conda", "/var/lib/conda", "$CONDA_ROOT", "$MAMBA_ROOT_PREFIX"),
    *("$XDG_CONFIG_HOME/conda", "~/.config/conda", "~/.conda", "~", "$CONDA_PREFIX"),
)
_FILES = (".condarc", "condarc", "condarc.d/*.y*ml", ".mambarc")


def channel() -> str:
    """An address, or the name that stands for the public one."""
    if chosen := os.environ.get(SETTING):
        return _address(chosen, SETTING)
    alias = {"channel_alias": os.environ.get("CONDA_CHANNEL_ALIAS")}
    listed = {"channels": os.environ.get("CONDA_CHANNELS", "").split(",")}
    sources = [("conda's variables", alias | listed), *reversed(list(_configurations()))]
    # As in conda, a setting for this one channel goes before the alias for all, in whichever file.
    for find in (_own_entry, _by_alias):
        for origin, settings in sources:
            try:
                found = find(settings)
            except (AttributeError, TypeError, LookupError) as error:
                raise UsageError(f"{origin}: conda would not take it; mend it") from error
            if found:
                return _address(os.path.expandvars(found), origin)
    return NAME


def _configurations() -> Iterator[tuple[str, dict[str, Any]]]:
    folders = [Path(os.path.expandvars(each)).expanduser() for each in _FOLDERS]
    files = [n for each in folders for name in _FILES for n in sorted(each.glob(name))]
    for path in (*files, *map(Path, filter(None, map(os.environ.get, ("CONDARC", "MAMBARC"))))):
        try:
            yield str(path), yaml.safe_load(path.read_bytes()) or {}
        except OSError:
            continue
        except (yaml.YAMLError, RecursionError) as error:
            raise UsageError(f"{path}: it is not YAML; mend it, or set {SETTING}") from error


def _own_entry(settings: dict[str, Any]) -> str | None:
    for key in ("mirrored_channels", "custom_multichannels"):
        if mirrors := (settings.get(key) or {}).get(NAME):
            return str(mirrors if isinstance(mirrors, str) else mirrors[0])
    if server := (settings.get("custom_channels") or {}).get(NAME):
        return f"{server.rstrip('/')}/{NAME}"
    listed = [*(settings.get("channels") or ()), *(settings.get("default_channels") or ())]
    return next((n for n in listed if re.search(rf"/[^/]*{NAME}[^/]*/?$", n)), None)


def _by_alias(settings: dict[str, Any]) -> str | None:
    alias = settings.get("channel_alias")
    return f"{alias.rstrip('/')}/{NAME}" if alias else None


def _address(text: str, origin: str) -> str:
    if "://" in text:
        return text.rstrip("/")
    folder = Path(text).expanduser().resolve()
    if not (folder / "noarch").is_dir():
        raise UsageError(
            f"{origin}: {text} is no conda channel; give its https:// address, or a folder that "
            "`npu-dv setup --save` wrote"
        )
    return folder.as_uri()


def without_secrets(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@|(?<=/)t/[^/\s]+/", "", text)


def require_answer(address: str) -> None:
    """A firewall that drops packets would hold the installer for minutes.

    Any other trouble is left to the installer, which has the credentials and says more.
    """
    probe = f"{without_secrets(address)}/noarch/repodata.json"
    with suppress(ValueError, HTTPException):
        try:
            request = urllib.request.Request(probe, method="HEAD")
            urllib.request.urlopen(request, timeout=SECONDS_TO_ANSWER).close()
        except OSError as error:
            if isinstance(getattr(error, "reason", error), TimeoutError):
                raise TimeoutError(f"no answer in {SECONDS_TO_ANSWER} seconds") from error
