"""The report: one HTML file that works offline."""

import html
import os
from functools import cache

import jinja2

from foldwise.files import write_whole
from foldwise.report import assets
from foldwise.report.sections import cover, sections
from foldwise.report.subject import Subject
from foldwise.validation.result import Validation


def render(validation: Validation) -> str:
    """The whole report as HTML."""
    subject = Subject(validation)
    page = _template().render(
        cover=cover(subject),
        sections=sections(subject),
        version=validation.provenance.version,
        policy=assets.content_security_policy(),
        styles=[assets.static("base.css"), assets.static("report.css")],
        scripts=assets.scripts(),
    )
    # A file's name can hold bytes that are no characters.
    return page.encode(errors="replace").decode()


def write_report(validation: Validation, path: str | os.PathLike[str]) -> None:
    """Write the report to ``path``, whole or not at all."""
    with write_whole(path) as file:
        file.write(render(validation).encode())


def notebook_view(validation: Validation) -> str:
    """The report in a frame, which keeps its styles and scripts apart from the notebook's."""
    return (
        '<iframe title="foldwise report" sandbox="allow-scripts" '
        'style="width:100%;height:820px;border:1px solid #d9dde3" '
        f'srcdoc="{html.escape(render(validation))}"></iframe>'
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("foldwise.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html")
