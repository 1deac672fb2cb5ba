"""Settings of the docs site. Build it with `sphinx-build -W docs site`."""

from rademacher import __version__

project = "rademacher"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 4
default_role = "literal"
highlight_language = "python"

# scikit-learn writes these methods, with references into its own site.
autodoc_default_options = {"exclude-members": "set_fit_request, set_score_request"}
autodoc_typehints = "none"
autodoc_class_signature = "mixed"
autodoc_preserve_defaults = True
python_maximum_signature_line_length = 88
napoleon_google_docstring = False
napoleon_use_ivar = True
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "rademacher"
html_show_copyright = False
html_copy_source = False
