"""Sphinx builds the manual, with a reference from the docstrings."""

project = "gpuransac"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_show_copyright = False
default_role = "literal"
myst_heading_anchors = 3
autodoc_default_options = {"undoc-members": True, "member-order": "bysource"}
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
