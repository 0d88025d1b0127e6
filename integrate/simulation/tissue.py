"""Paint a section that resembles H&E-stained breast tissue.

Cells are drawn as amounts of haematoxylin and eosin, and turned into colour by Beer-Lambert
absorption, so a laboratory's staining is two numbers. Lengths are in microns.
"""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

Pattern = Literal["single_file", "nested", "stroma"]
Dye = tuple[float, float]  # haematoxylin and eosin, 0 to 255

# Optical density in red, green and blue of a full dose of haematoxylin and of eosin.
ABSORPTION = np.array([[1.45, 0.08], [2.05, 0.90], [0.85, 0.40]], dtype=np.float32)
GLASS = 244
CLEAR: Dye = (2, 6)


@dataclass(frozen=True)
class Section:
    """An RGB picture, and which of its pixels are tumour."""

    pixels: np.ndarray
    tumour: np.ndarray


def paint_section(
    pattern: Pattern,
    size: tuple[int, int],
    *,
    mpp: float,
    tumour_fraction: float,
    stain: tuple[float, float],
    seed: int,
) -> Section:
    """Paint one piece of tissue on glass, `size` pixels wide and high."""
    canvas = _Canvas(size, mpp, np.random.default_rng(seed))
    tissue = _outline(canvas)
    tumour = _tumour_bed(canvas, tissue, 0 if pattern == "stroma" else tumour_fraction)
    _paint_stroma(canvas, tissue, tissue & ~tumour)
    if pattern == "single_file":
        _paint_single_files(canvas, tumour)
    elif pattern == "nested":
        _paint_nests(canvas, tumour)
    return Section(canvas.develop(tissue, stain), tumour)


class _Canvas:
    """Dye amounts by pixel, with drawing tools that take microns."""

    def __init__(self, size: tuple[int, int], mpp: float, rng: np.random.Generator) -> None:
        self.size, self.mpp, self.rng = size, mpp, rng
        # OpenCV smooths edges only on one, three or four channels; the third stays empty.
        self.dyes = np.zeros((size[1], size[0], 3), np.uint8)
        self.grain_angle = rng.uniform(0, np.pi)
        self.bend = self.noise(220)

    def noise(self, scale: float) -> np.ndarray:
        """Smooth noise of about unit spread whose hills are `scale` microns across."""
        width, height = (int(side * self.mpp / scale) + 3 for side in self.size)
        coarse = self.rng.standard_normal((height, width), dtype=np.float32)
        return cv2.resize(coarse, self.size, interpolation=cv2.INTER_CUBIC)

    def scatter(self, where: np.ndarray, spacing: float) -> np.ndarray:
        """Points (x, y in microns) inside `where`, on a grid shaken to look irregular."""
        axes = [np.arange(0, side * self.mpp, spacing) for side in self.size]
        points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        points += self.rng.uniform(0.1, 0.9, points.shape) * spacing
        return points[self.at(where, points)]

    def at(self, plane: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The values of a plane of pixels under points given in microns."""
        pixels = np.clip((points / self.mpp).astype(int), 0, np.array(self.size) - 1)
        return plane[pixels[:, 1], pixels[:, 0]]

    def flow(self, points: np.ndarray) -> np.ndarray:
        """The direction of the collagen at each point, in radians."""
        return self.grain_angle + 0.45 * self.at(self.bend, points)

    def follow_flow(self, starts: np.ndarray, steps: int, stride: float) -> np.ndarray:
        """Paths along the collagen, shaped (paths, steps, 2)."""
        path = [starts]
        for _ in range(steps - 1):
            angle = self.flow(path[-1])
            path.append(path[-1] + stride * np.stack([np.cos(angle), np.sin(angle)], axis=1))
        return np.stack(path, axis=1)

    def blobs(self, points: np.ndarray, radii: tuple[float, float], dye: Dye, variety: float = 0.12) -> None:
        """Fill an ellipse at each point, lying along the collagen."""
        count = len(points)
        axes = 2 * np.array(radii) * self.rng.lognormal(0, variety, (count, 2)) / self.mpp
        angles = np.degrees(self.flow(points)) + self.rng.normal(0, 12, count)
        doses = np.array(dye) * self.rng.uniform(0.82, 1.15, (count, 1))
        shapes = zip((points / self.mpp).tolist(), axes.tolist(), angles.tolist(), strict=True)
        for shape, dose in zip(shapes, doses.tolist(), strict=True):
            cv2.ellipse(self.dyes, shape, dose, cv2.FILLED, cv2.LINE_AA)

    def strands(self, paths: np.ndarray, width: float, dye: Dye) -> None:
        lines = list(np.rint(paths / self.mpp).astype(np.int32))
        cv2.polylines(self.dyes, lines, False, dye, max(1, round(width / self.mpp)), cv2.LINE_AA)

    def develop(self, tissue: np.ndarray, stain: tuple[float, float]) -> np.ndarray:
        """Turn the dyes into RGB, with chromatin grain and the softness of a scan."""
        thickness = (1 + 0.16 * self.noise(1.1) + 0.05 * self.noise(60)) * tissue
        dyes = self.dyes[..., :2] * thickness[..., None]
        density = cv2.transform(dyes, ABSORPTION * np.array(stain, np.float32) / -255)
        light = cv2.convertScaleAbs(cv2.exp(density), alpha=GLASS)
        return cv2.GaussianBlur(light, (0, 0), 0.3 / self.mpp)


def _outline(canvas: _Canvas) -> np.ndarray:
    """A rounded rectangle with a ragged edge that leaves a margin of glass."""
    x, y = (np.linspace(-1, 1, side, dtype=np.float32) ** 4 for side in canvas.size)
    return y[:, None] + x[None, :] + 0.05 * canvas.noise(90) < 0.68


def _tumour_bed(canvas: _Canvas, tissue: np.ndarray, fraction: float) -> np.ndarray:
    if fraction == 0:
        return np.zeros_like(tissue)
    field = canvas.noise(max(canvas.size) * canvas.mpp / 2)
    return tissue & (field <= np.quantile(field[::8, ::8][tissue[::8, ::8]], fraction))


def _paint_stroma(canvas: _Canvas, tissue: np.ndarray, normal: np.ndarray) -> None:
    """Collagen, fibroblasts and lymphocytes throughout, and fat away from the tumour."""
    canvas.dyes[:] = (14, 105, 0)
    for width, dye in [(3.0, (16, 150)), (1.5, (8, 55)), (1.0, (20, 170))]:
        canvas.strands(canvas.follow_flow(canvas.scatter(tissue, 24), 6, 12), width, dye)
    canvas.blobs(canvas.scatter(tissue, 38), (6.0, 1.4), (170, 70))
    canvas.blobs(canvas.scatter(tissue, 60), (2.6, 2.5), (225, 60))
    canvas.blobs(canvas.scatter(normal & (canvas.noise(150) > 0.9), 46), (22, 19), CLEAR)


def _paint_single_files(canvas: _Canvas, tumour: np.ndarray) -> None:
    """Small, uniform, loose cells in rows one cell wide, as in lobular carcinoma."""
    files = canvas.follow_flow(canvas.scatter(tumour, 40), 9, 10.5)
    lengths = canvas.rng.integers(4, 10, len(files))
    cells = files[np.arange(9) < lengths[:, None]]
    cells = cells[canvas.at(tumour, cells)]
    cells += canvas.rng.normal(0, 0.7, cells.shape)
    canvas.blobs(cells, (6.0, 5.8), (8, 30), variety=0.06)
    canvas.blobs(cells, (4.9, 4.8), (42, 95), variety=0.06)
    canvas.blobs(cells, (3.4, 3.3), (185, 55), variety=0.08)


def _paint_nests(canvas: _Canvas, tumour: np.ndarray) -> None:
    """Cohesive islands of large, varied cells, some with a lumen, as in ductal carcinoma."""
    field = canvas.noise(42)
    nests = tumour & (field > -0.15)
    canvas.dyes[tumour & (field > -0.24)] = (6, 35, 0)
    canvas.dyes[nests] = (58, 105, 0)
    cells = canvas.scatter(nests & (field > 0), 12)
    canvas.blobs(cells, (4.8, 4.0), (145, 55), variety=0.18)
    canvas.blobs(cells + canvas.rng.normal(0, 0.9, cells.shape), (1.0, 1.0), (225, 110))
    canvas.dyes[nests & (field > 1.75)] = (*CLEAR, 0)
