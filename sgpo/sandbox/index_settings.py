"""How pip and uv reach their package index on this host, as settings for pip in a container."""

import configparser
import os
import re
import ssl
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import certifi

from sgpo.common.text import keep_secret
from sgpo.errors import InputError

_PIP_KEYS = ("index-url", "extra-index-url", "trusted-host", "proxy", "timeout", "retries")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


def host_index_settings(
    project: dict[str, Any], requirements: str
) -> tuple[dict[str, str], dict[str, bytes]]:
    """Return variables for pip, and the files to which further variables must lead.

    Args:
        project: The project's own settings for uv. Its indexes come before the host's.
        requirements: Their text, in which pip fills in `${NAME}`.

    Raises:
        InputError: One of pip's or uv's files cannot be read.
    """
    try:
        pip, (default, extra) = _pip_settings(), _uv_indexes(project)
        files = _files(pip)
    except (OSError, ValueError, configparser.Error) as error:
        raise InputError(f"The settings of pip or uv cannot be read: {error}") from None
    pip["index-url"] = default or pip.get("index-url", "")
    pip["extra-index-url"] = " ".join([*extra, *pip.get("extra-index-url", "").split()])
    env = {f"PIP_{key.upper().replace('-', '_')}": pip[key] for key in _PIP_KEYS if pip.get(key)}
    named = re.findall(r"\$\{([A-Z0-9_]+)\}", requirements)
    env |= {name: os.environ[name] for name in (*_PROXIES, *named) if name in os.environ}
    passwords = re.findall(r"://(?:[^/:@\s]*:)?([^/@\s]+)@", " ".join(env.values()))
    for secret in (*passwords, *(env.get(name, "") for name in named)):
        keep_secret(secret)
    return env, files


def _pip_settings() -> dict[str, str]:
    """Return pip's settings, from its files in pip's own order, and then from its variables."""
    home, named = Path.home(), os.environ.get("PIP_CONFIG_FILE")
    system = [Path("/etc/xdg/pip"), Path("/etc"), Path("/Library/Application Support/pip")]
    user = [home / ".pip", home / "Library/Application Support/pip", _config_home() / "pip"]
    site = [Path(folder) for folder in filter(None, [os.environ.get("VIRTUAL_ENV")])]
    folders = [*system, *([] if named and os.path.exists(named) else user), *site]
    parser = configparser.RawConfigParser()
    if named != os.devnull:
        parser.read([*(folder / "pip.conf" for folder in folders), *filter(None, [named])])
    sections = (parser[name] for name in ("global", "install") if name in parser)
    pairs = [pair for section in sections for pair in section.items()]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {key.lower().replace("_", "-").removeprefix("default-"): value for key, value in pairs}


def _uv_indexes(project: dict[str, Any]) -> tuple[str, list[str]]:
    """Return uv's default index, or "" if that is PyPI, and its other indexes."""
    indexes: list[dict[str, Any]] = []
    for variable in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL"):
        for name, url in re.findall(r"(?:([\w.-]+)=)?(\S+)", os.environ.get(variable, "")):
            is_default = variable in ("UV_DEFAULT_INDEX", "UV_INDEX_URL")
            indexes.append({"name": name, "url": url, "default": is_default})
    files = filter(Path.is_file, (_config_home() / "uv/uv.toml", Path("/etc/uv/uv.toml")))
    for settings in (project, *(tomllib.loads(file.read_text()) for file in files)):
        indexes += settings.get("index", [])
        indexes += [
            {"url": url, "default": True} for url in filter(None, [settings.get("index-url")])
        ]
        indexes += [{"url": url} for url in settings.get("extra-index-url", [])]
    default = next((_with_credentials(index) for index in indexes if index.get("default")), "")
    return default, [_with_credentials(index) for index in indexes if not index.get("default")]


def _with_credentials(index: dict[str, Any]) -> str:
    name = re.sub(r"\W", "_", index.get("name", "")).upper()
    user, password = (
        os.environ.get(f"UV_INDEX_{name}_{part}", "") for part in ("USERNAME", "PASSWORD")
    )
    url = urlsplit(index.get("url", ""))
    if not (user or password):
        return str(url.geturl())
    login = f"{quote(user, safe='')}:{quote(password, safe='')}"
    return str(url._replace(netloc=f"{login}@{url.netloc.rpartition('@')[2]}").geturl())


def _files(pip: dict[str, str]) -> dict[str, bytes]:
    """Return the authorities that the host trusts, and its credentials, by their variables."""
    named = [pip.get("cert"), *map(os.environ.get, _CA_VARIABLES)]
    bundles = [*named, ssl.get_default_verify_paths().cafile, certifi.where()]
    paths = dict.fromkeys(Path(bundle).expanduser() for bundle in filter(None, bundles))
    trusted = b"\n".join(path.read_bytes() for path in paths if path.is_file())
    files = dict.fromkeys(("PIP_CERT", "GIT_SSL_CAINFO", *_CA_VARIABLES), trusted)
    credentials = {
        "PIP_CLIENT_CERT": pip.get("client-cert") or os.environ.get("SSL_CLIENT_CERT"),
        "NETRC": os.environ.get("NETRC") or "~/.netrc",
    }
    for variable, name in credentials.items():
        if name and (file := Path(name).expanduser()).is_file():
            files[variable] = file.read_bytes()
    return files


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
