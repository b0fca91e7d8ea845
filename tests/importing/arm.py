"""Takes of a four-joint arm in degrees, whose two cameras show where it is."""

import json

import numpy as np
from importing import logs

JOINTS = ["pan", "lift", "roll", "grip"]
HOME, END = np.array([0.0, -60, 20, 5]), np.array([50.0, 10, -30, 40])


def take(number, before=0, after=0, steps=30, end=END):
    """It waits, reaches for a thing, goes to `end` and waits again. The joints lag behind their targets."""
    rng = np.random.default_rng(number)
    way = np.array([HOME + rng.normal(size=4), [rng.uniform(-40, -10), 20, 60, 30], end])
    times = np.arange(-before, steps + after)
    targets = np.stack([np.interp(times, [-1, steps / 2, steps], joint) for joint in way.T], axis=1)
    joints = [way[0]]
    for target in targets[:-1]:
        joints.append(joints[-1] + 0.7 * (target - joints[-1]))
    return {"action": targets + rng.normal(0, 0.02, targets.shape), "state": np.array(joints), **views(joints, rng)}


def views(joints, rng):
    places, grid = np.array(joints)[:, :2, None, None] / 10 + 8, np.mgrid[:16, :16]
    spot = np.exp(-((grid - places) ** 2).sum(axis=1) / 4)[..., None]
    top, wrist = (170, 130, 90) + spot * (-150, -90, 140), (70, 90, 80) + spot[:, ::-1] * 150
    return {key: np.uint8(own + rng.normal(size=own.shape)) for key, own in {"top": top, "wrist": wrist}.items()}


def lerobot(root, takes, names=None, **more):
    """A v2 log at 10 Hz. `names` gives those of the columns that are not the joints in their usual order."""
    features, lines = {}, []
    (root / "meta").mkdir(parents=True, exist_ok=True)
    for number, episode in enumerate(takes):
        columns = {}
        for key, values in episode.items():
            if values.ndim == 4:
                features[key] = {"dtype": "image", "shape": values.shape[1:]}
                columns[key] = [{"bytes": logs.png(frame)} for frame in values]
            else:
                features[key] = {"dtype": "float32", "shape": values.shape[1:], "names": (names or {}).get(key, JOINTS)}
                columns[key] = values.tolist()
        logs.pq.write_table(logs.pa.table(columns), root / f"{number}.parquet")
        lines.append(json.dumps({"episode_index": number, "length": len(episode["action"])}))
    (root / "meta/episodes.jsonl").write_text("\n".join(lines))
    info = {"codebase_version": "v2.1", "fps": 10, "data_path": "{episode_index}.parquet", "features": features}
    (root / "meta/info.json").write_text(json.dumps(info | more))
    return root
