"""Filling the HTML templates, in which every value stays text."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("mne_thinica.pipeline"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template_name: str, **values: Any) -> str:
    """Return a page from a template in ``templates/``, ready to be written as UTF-8."""
    page = _environment().get_template(template_name).render(**values)
    # A file name that is not valid UTF-8 holds lone surrogates, which cannot be written.
    return page.encode(errors="replace").decode()
