"""Writing a page as HTML, and its tables as CSV."""

import os
from base64 import b64encode
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sgpo.common.files import make_private_folder, write_atomically
from sgpo.common.text import count, percent, printable, redact, trim
from sgpo.errors import InputError
from sgpo.project import Project
from sgpo.report.pages import Page
from sgpo.report.summary_text import SIMULATED
from sgpo.store.capture import REPORT_MARK


def write_page(project: Project, page: Page, file: Path | None = None) -> Path:
    """Write a page, and return its file's absolute path.

    Args:
        project: The open project.
        page: What to write.
        file: A file or a folder. By default it goes among the project's reports.

    Raises:
        InputError: The place cannot be written to, or holds a file that is not HTML.
    """
    file = file or project.config.state_folder / "reports" / f"{page.name}.html"
    if os.path.isdir(file):
        file = file / f"{page.name}.html"
    if os.path.isfile(file) and file.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{file} exists, and is no HTML file. Name another with -o.")
    template = _environment().get_template(f"{page.kind}.html.jinja")
    tables = {table.name: table for table in page.tables}
    html = template.render(page.values, simulated=page.simulated, tables=tables)
    with write_atomically(file, "-o") as stream:
        stream.write(REPORT_MARK + html)
    return file.absolute()


def write_tables(page: Page, folder: Path) -> list[Path]:
    """Write each of a page's tables as CSV in a folder, and return the files."""
    make_private_folder(folder, "--csv")
    files = [folder.absolute() / f"{table.name}.csv" for table in page.tables]
    for table, file in zip(page.tables, files, strict=True):
        with write_atomically(file, "--csv") as stream:
            stream.write(table.csv(page.simulated))
    return files


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("sgpo.report.pages", "templates"),
        autoescape=True,
        finalize=_harmless,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _base64, "count": count, "percent": percent, "cut": trim}
    environment.globals["SIMULATED"] = SIMULATED
    return environment


def _harmless(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return printable(redact(str(value))) if is_text else value


def _base64(content: bytes | str) -> Markup:
    return Markup(b64encode(content.encode() if isinstance(content, str) else content).decode())
