"""Sphinx's settings. Build with ``sphinx-build -W docs docs/_build``."""

import mne_thinica

project = "mne-thinica"
author = "The mne-thinica developers"
copyright = "2027, the mne-thinica developers"
release = mne_thinica.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../tutorials",
    "gallery_dirs": "tutorials",
    "filename_pattern": r"\.py$",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
}

html_theme = "pydata_sphinx_theme"
html_title = "mne-thinica"
html_show_sourcelink = False
html_sidebars = {"**": []}
html_theme_options = {"header_links_before_dropdown": 6}
