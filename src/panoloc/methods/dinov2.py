"""Patch features from a pretrained vision transformer. Needs the `dinov2` extra."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
lazy import torch
lazy import transformers
lazy from safetensors import SafetensorError

from panoloc.appearance.pca import principal_axes
from panoloc.appearance.shrink import filled_image
from panoloc.errors import MethodError
from panoloc.geometry import wrap
from panoloc.methods.base import Comparison, Method, Signature
from panoloc.methods.limits import check_fitted, check_limits
from panoloc.view import View

_COLOUR_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_COLOUR_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]
_KEY_LENGTH = 96
_FIT_VIEWS = 48  # Each gives hundreds of patches, and takes a pass through the network.
_OVERLAP = 2  # Patches repeated at each end of a panorama, so that the seam has context.
_FORWARD_SHIFT = 0.2  # The furthest that a forward view is shifted, as a share of its width.


@dataclass(frozen=True, eq=False)
class Dinov2(Method):
    """DINOv2 patch features (Oquab et al.), shortlisted by their mean and compared over shifts.

    The detail, (columns, rows x components) in bytes, holds each patch's feature on the map's
    principal axes, at unit length. The similarity is the patches' mean cosine at the best shift.
    It is slow, and a patch is several degrees wide, so its heading is coarse.

    Attributes:
        model: One of the `facebook/dinov2-` models, fetched at first use, or a folder with one.
        patches: About how many the view is cut into.
        components: Kept of each patch's feature.
    """

    name = "dinov2"
    stores_views = True
    shortlist = 64
    least_spread = 0.03

    model: str = "facebook/dinov2-small"
    patches: int = 200
    components: int = 16

    def __post_init__(self) -> None:
        check_limits(self, patches=(16, 2048), components=(1, _KEY_LENGTH))

    def fit(self, views: Sequence[View]) -> Self:
        sample = views[:: math.ceil(len(views) / _FIT_VIEWS)]
        features = [self._features(view)[0] for view in sample]
        mean, axes, _ = principal_axes(np.concatenate(np.concatenate(features)), _KEY_LENGTH)
        model = self.model if _is_published(self.model) else str(Path(self.model).resolve())
        return replace(self, model=model, learned={"mean": mean, "axes": axes})

    def describe(self, view: View) -> Signature:
        check_fitted(self)
        features, shown = self._features(view)
        centred = (features - self.learned["mean"]) @ self.learned["axes"].T * shown[..., None]
        kept = centred[..., : self.components]
        unit = kept / np.maximum(np.linalg.norm(kept, axis=2, keepdims=True), 1e-6)
        detail = np.rint(unit * 127).astype(np.int8).transpose(1, 0, 2).reshape(unit.shape[1], -1)
        return Signature(centred.mean(axis=(0, 1), dtype=np.float32), detail, extra=view.extent)

    def compare(self, query: Signature, keys: NDArray[Any], details: NDArray[Any]) -> Comparison:
        columns, depth = query.detail.shape
        shifts, diagonals = _shift_means(columns, query.extra.wraps)
        pairs = details.astype(np.float32) @ query.detail.T.astype(np.float32)
        scale = 127**2 * depth / self.components
        scores = pairs.reshape(len(details), columns * columns) @ diagonals / scale

        best = scores[:, 1:-1].argmax(axis=1) + 1
        before, peak, after = np.take_along_axis(scores, best[:, None] + [-1, 0, 1], axis=1).T
        between = (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6)
        shift = shifts[best] + between.clip(-0.5, 0.5)
        return Comparison(peak, wrap(shift * (query.extra.across / columns)))

    def _features(self, view: View) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """(rows, columns, features), and which patches mostly show the scene."""
        network = _load(self.model)
        side = network.config.patch_size
        height, width = view.image.shape
        rows = max(round(math.sqrt(self.patches * height / width)), 1)
        columns = round(rows * width / height)
        overlap = _OVERLAP if view.wraps else 0

        size = (columns * side, rows * side)
        grey = cv2.resize(filled_image(view), size, interpolation=cv2.INTER_CUBIC)
        grey = np.pad(grey, ((0, 0), (overlap * side, overlap * side)), "wrap")
        colour = ((grey / 255 - _COLOUR_MEAN) / _COLOUR_SPREAD).astype(np.float32)
        with torch.inference_mode():
            tokens = network(torch.from_numpy(colour[None])).last_hidden_state[0, 1:].numpy()
        features = tokens.reshape(rows, columns + 2 * overlap, -1)[:, overlap : overlap + columns]
        seen = view.mask.astype(np.float32)
        return features, cv2.resize(seen, (columns, rows), interpolation=cv2.INTER_AREA) > 0.5


@functools.cache
def _shift_means(columns: int, wraps: bool) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The shifts to try, with one more at each end, and for each the weights that average the
    (place's column, query's column) pairs that it brings together."""
    reach = columns // 2 if wraps else math.ceil(columns * _FORWARD_SHIFT)
    shifts = np.arange(-reach - 1, reach + 2)
    apart = (np.arange(columns) - np.arange(columns)[:, None]).reshape(-1, 1) - shifts
    together = (apart % columns if wraps else apart) == 0
    return shifts, (together / together.sum(axis=0)).astype(np.float32)


def _is_published(model: str) -> bool:
    return re.fullmatch(r"facebook/dinov2-(small|base|large|giant)", model) is not None


@functools.cache
def _load(model: str) -> Any:
    """A map names its model, so nothing else is fetched, and no pickle or code is loaded."""
    if not _is_published(model) and not Path(model, "config.json").is_file():
        raise MethodError(
            f"{model}: no DINOv2 model here; give facebook/dinov2-small, or a folder with "
            "config.json and model.safetensors"
        )
    transformers.logging.disable_progress_bar()
    try:
        network, loading = transformers.Dinov2Model.from_pretrained(
            model, use_safetensors=True, output_loading_info=True
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise MethodError(
            f"{model}: can't be loaded ({cause}); without a network, use dinov2:model=FOLDER"
        ) from error
    if loading["missing_keys"]:  # They would silently be left random.
        raise MethodError(f"{model}: holds another kind of model; give a DINOv2 one")
    return network.float().eval()
