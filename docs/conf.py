"""Build from the repository's root, so that the README and the changelog are pages too:

sphinx-build -W -c docs . build/site
"""

import re

project = "django-durable-queues"
extensions = ["myst_parser"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 4
highlight_language = "text"
html_theme = "furo"
html_title = project
html_show_copyright = False
templates_path = ["_templates"]
html_additional_pages = {"index": "start.html"}


def add_navigation(app, docname, source):
    """Make the sidebar from the index's own links, which also work in a repository browser."""
    if docname == root_doc:
        for caption, body in re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", source[0], re.MULTILINE):
            links = re.findall(r"\[([^\]]+)\]\(([^)#]+)\.md\)", body)
            pages = "\n".join(f"{title} <{page}>" for title, page in links)
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def setup(app):
    app.connect("source-read", add_navigation)
