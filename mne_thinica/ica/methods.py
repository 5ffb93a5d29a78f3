"""The methods by the name that the command takes. To add one, write its module and list it here.

The table loads without MNE, so that the command can check its options at once.
"""

from pkgutil import resolve_name

METHODS = {"thin": "thin:ThinICA", "subband": "subband:SubbandICA"}


def estimator_class(method: str) -> type:
    """Import a method's estimator."""
    return resolve_name(f"{__package__}.{METHODS[method]}")
