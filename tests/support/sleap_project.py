"""Run in a SLEAP environment: `make` writes a small project, and `score` rates its predictions.

The project has a pair of top-down models, and a video in which the animals leave for a while.
"""

import json
import sys

import imageio_ffmpeg
import numpy as np
import sleap
from sleap.nn import config as configs

PRESENT = [True] * 6 + [False] * 12 + [True] * 5 + [False] * 9


def clip(seed, present):
    """Frames with two animals of a red and a green spot each, and where the spots are."""
    chance = np.random.RandomState(seed)
    heads = chance.uniform((12, 10), (52, 16), (len(present), 2, 2)) + np.array([(0, 0), (0, 36)])
    points = np.stack([heads, heads + chance.uniform(-5, 5, heads.shape)], axis=2)
    y, x = np.mgrid[:64, :64]
    frames = np.zeros((len(present), 64, 64, 3), np.uint8)
    for index in np.flatnonzero(present):
        for colour in (0, 1):
            spots = [
                np.exp(-((x - a) ** 2 + (y - b) ** 2) / 18) for a, b in points[index, :, colour]
            ]
            frames[index, ..., colour] = 255 * np.max(spots, axis=0)
    return frames, points


def write_video(path, frames):
    writer = imageio_ffmpeg.write_frames(path, (64, 64), codec="libx264", quality=9)
    writer.send(None)
    for frame in frames:
        writer.send(frame.tobytes())
    writer.close()


def make():
    frames, points = clip(0, [True] * 32)
    write_video("train.mp4", frames)
    write_video("new.mp4", clip(1, PRESENT)[0])
    video, skeleton = sleap.load_video("train.mp4", grayscale=False), sleap.Skeleton()
    skeleton.add_nodes(["red", "green"])
    labelled = [
        sleap.LabeledFrame(video, index, [sleap.Instance.from_numpy(a, skeleton) for a in animals])
        for index, animals in enumerate(points)
    ]
    sleap.Labels(labelled).save("labels.slp")

    heads = {
        "centroid": configs.CentroidsHeadConfig,
        "centered_instance": configs.CenteredInstanceConfmapsHeadConfig,
    }
    for name, head in heads.items():
        config = configs.TrainingJobConfig()
        config.data.instance_cropping.center_on_part = "red"
        config.data.instance_cropping.crop_size = 32
        config.model.backbone.unet = configs.UNetConfig(filters=8, max_stride=4, output_stride=1)
        setattr(config.model.heads, name, head(anchor_part="red", sigma=3, output_stride=1))
        config.optimization.epochs = 3
        config.optimization.batch_size = 4
        config.optimization.batches_per_epoch = 60
        config.optimization.val_batches_per_epoch = 1
        config.optimization.initial_learning_rate = 2e-3
        config.outputs.run_name = name
        config.outputs.save_visualizations = False
        config.save_json(f"{name}.json")


def score():
    """The frames in which animals were found, and the mean distance to the nearest of them."""
    points, frames, misses = clip(1, PRESENT)[1], [], []
    for frame in sleap.load_file("predictions.slp"):
        if frame.instances:
            found = np.stack([instance.numpy() for instance in frame.instances])
            distances = np.linalg.norm(found[:, None] - points[frame.frame_idx], axis=-1).mean(-1)
            frames.append(int(frame.frame_idx))
            misses += [*np.nanmin(distances, axis=0)]
    right = frames == np.flatnonzero(PRESENT).tolist()
    print(json.dumps({"right_frames": right, "miss": float(np.mean(misses))}))


{"make": make, "score": score}[sys.argv[1]]()
