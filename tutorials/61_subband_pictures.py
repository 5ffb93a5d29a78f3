"""
Sub-band ICA: mixed pictures
============================

Photographs are rarely independent: their few large shapes overlap. In the second experiment of
Kopriva and Seršić (2008) they also share one faint noise. Their edges are independent, though,
and ``ndim=2`` learns on those. The pictures come with scikit-image.
"""

# %%
# Four mixtures
# -------------

import matplotlib.pyplot as plt
import numpy as np
from skimage import color, data, transform

from mne_thinica import subband_ica, thin_ica
from mne_thinica.metrics import amari_error, match_sources
from mne_thinica.viz.bands import plot_bands

rng = np.random.default_rng(0)
greys = [data.camera(), *map(color.rgb2gray, [data.astronaut(), data.chelsea(), data.coffee()])]
pictures = np.array([transform.resize(grey, (240, 300)) for grey in greys])
pictures /= pictures.std(axis=(1, 2), keepdims=True)
pictures += 10 ** (-29.1 / 20) * rng.normal(size=pictures.shape[1:])  # the shared noise
mixing = rng.normal(size=(4, 4))
X = np.tensordot(mixing, pictures, 1)

# %%
# Separate them
# -------------
# ``select="threshold"`` is the paper's rule, here on its tree of two levels.

flat = X.reshape(4, -1)
plain, result = thin_ica(flat), subband_ica(X, ndim=2)
by_rule = subband_ica(X, ndim=2, select="threshold", level=2)
for name, fit in {"thin_ica": plain, "the paper's rule": by_rule, "subband_ica": result}.items():
    print(f"{name:>16}: Amari error {amari_error(fit.filters, mixing):.4f}")

# %%
# ICA cannot know the order or the signs of the sources, so we take them from the truth.

truth = pictures.reshape(4, -1)


def like_truth(found):
    found = found.reshape(4, -1)
    found = found[match_sources(found, truth)[0]]
    return (found * np.sign(np.vecdot(found, truth))[:, np.newaxis]).reshape(X.shape)


rows = {
    "Mixtures": X,
    "thin_ica": like_truth(plain.transform(flat)),
    "subband_ica": like_truth(result.transform(X)),
}
figure, axes = plt.subplots(3, 4, figsize=(10, 6), layout="constrained")
for row, (label, images) in zip(axes, rows.items(), strict=True):
    row[0].set_ylabel(label)
    for panel, image in zip(row, images, strict=True):
        panel.imshow(image, cmap="gray")
        panel.set(xticks=[], yticks=[])

# %%
# The bands
# ---------
# The coarsest band is left out: it holds most of the power, and the pictures' large shapes overlap
# there by chance. The finest bands hold little but the shared noise.

plot_bands(result)
