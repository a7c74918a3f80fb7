"""Generated frames with peaks at known positions, and what every workload does with them."""

from __future__ import annotations

import os
import time
from typing import Any, Callable

import numpy as np

from .interpreter import usable_cores

HEIGHT, WIDTH, NODES, BATCH = 96, 128, 3, 8


def planted(seed: int, count: int = BATCH) -> tuple[Any, Any]:
    """uint8 frames with one blob in each colour, and the (x, y) of each blob."""
    points = np.random.RandomState(seed).uniform(10, (WIDTH - 10, HEIGHT - 10), (count, NODES, 2))
    return _painted(points), points


def with_animals(counts: tuple[int, ...]) -> tuple[Any, list[Any]]:
    """Frames with up to two animals, one above the other, and each frame's points.

    An animal is a row of three blobs. They lie off the middle between pixels, so no two tie.
    """
    chance, body = np.random.RandomState(0), np.array([[0, 0], [7, 0], [14, 0]]) + 0.25
    points = [
        np.reshape(
            [body + chance.randint((24, y), (96, y + 4)) for y in (22, 70)[:count]], (-1, NODES, 2)
        )
        for count in counts
    ]
    return np.stack([_painted(animals).max(axis=0, initial=0) for animals in points]), points


def _painted(points: Any) -> Any:
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    dx, dy = x[..., None] - points[:, None, None, :, 0], y[..., None] - points[:, None, None, :, 1]
    return np.round(255 * np.exp(-(dx**2 + dy**2) / 12)).astype(np.uint8)


def miss(found: Any, points: Any) -> float:
    """The largest distance in pixels. A peak that was not found misses by the whole frame."""
    distances = np.linalg.norm(np.asarray(found) - points, axis=-1)
    return float(np.nan_to_num(distances, nan=WIDTH, posinf=WIDTH).max())


def judge(model: str, found: dict[str, Any], points: Any) -> dict[str, Any]:
    """The fact of an inference, from the peaks that each of its ways has found."""
    misses = {name: miss(peaks, points) for name, peaks in found.items()}
    return {"model": model, "peaks": points.size // 2, "misses": misses}


def tilted(images: Any) -> Any:
    """As maps: uint8 can leave two equal neighbours, and a local peak must be strictly higher."""
    tilt = np.linspace(0, 1e-3, images[0].size).reshape(images[0].shape)
    return (images / 255 + tilt).astype(np.float32)


def passing_kernel(shape: tuple[int, ...]) -> Any:
    """A convolution's weights, as HWIO, that carry the first three channels to its output.

    An untrained network then has a known answer. The other weights stay small but not zero, so a
    wrong value from anywhere in the network still reaches the result.
    """
    kernel = np.random.RandomState(0).normal(0, 0.002, shape).astype(np.float32)
    for channel in range(min(NODES, shape[3])):
        kernel[shape[0] // 2, shape[1] // 2, channel, channel] = 1
    return kernel


def pass_colours_through(keras_layer: Any) -> None:
    kernel, bias = keras_layer.get_weights()
    keras_layer.set_weights([passing_kernel(kernel.shape).astype(kernel.dtype), bias])


def through_video(
    folder: str, read: Callable[[str, list[int]], tuple[int, list[Any]]]
) -> dict[str, Any]:
    """`read` gives a file's count of frames, and the frames that are asked for, as RGB."""
    import imageio_ffmpeg

    images, _ = planted(1, 12)
    path = os.path.join(folder, "clip.mp4")
    writer = imageio_ffmpeg.write_frames(path, (WIDTH, HEIGHT), codec="libx264", quality=9)
    writer.send(None)
    for image in images:
        writer.send(image.tobytes())
    writer.close()

    order = [7, 0, 11, 3]  # Out of order, since labelling seeks all the time.
    count, decoded = read(path, order)
    difference = np.abs(np.stack(decoded).astype(float) - images[order]).sum() / images[order].sum()
    return {"written": len(images), "read": count, "difference": float(difference)}


def measure(
    predict: Callable[[Any], Any], fetch: Callable[[Any], tuple[Any, str]]
) -> dict[str, Any]:
    """Frames a second, after a warm-up. `predict` returns a tensor of peaks."""
    batches = [planted(seed) for seed in range(4)]
    for frames, _ in batches:
        fetch(predict(frames))
    results: list[tuple[Any, Any]] = []
    clock = [time.perf_counter()]
    while len(results) < 8 or clock[-1] - clock[0] < 1:
        frames, points = batches[len(results) % len(batches)]
        peaks, device = fetch(predict(frames))  # The copy to the host waits for the device.
        results.append((peaks, points))
        clock.append(time.perf_counter())
    return {
        "frames_per_second": len(results) * BATCH / (clock[-1] - clock[0]),
        # Other work on the machine slows some batches, and a real regression slows them all.
        "at_best": BATCH / float(np.percentile(np.diff(clock), 10)),
        "cores": usable_cores(),
        "device": device,
        "shape": [BATCH, HEIGHT, WIDTH, NODES],
        "miss": max(miss(found, points) for found, points in results),
    }
