"""The Jinja templates, and the one environment that renders them."""

from functools import cache

import jinja2


@cache
def environment() -> jinja2.Environment:
    """Undefined variables raise, and only HTML templates are escaped as HTML."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, /, **values: object) -> str:
    return environment().get_template(template).render(values)
