"""Noticing what changed between a log's sessions: its units, its rate, what its commands do, or its cameras' names."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from hijp.core.errors import HijpError
from hijp.data.numbering import spread
from hijp.importing.keys import live_cameras
from hijp.importing.motion import Motion
from hijp.importing.pictures import Camera
from hijp.importing.survey import Survey

_RATE_TOLERANCE = 1.25
_NOISE_LEVELS = 1
_COMPARED_ROW = 3  # A camera's very first frames may be dark.


def find_changes(survey: Survey, cameras: Sequence[Camera]) -> dict[int, str]:
    """The episodes that are unlike most, each with the cause."""
    found = [*_other_rates(survey), *_swapped_cameras(survey, cameras), *_unfollowed(survey), *_other_units(survey)]
    return dict(found)


def _other_units(survey: Survey) -> Iterator[tuple[int, str]]:
    for column, measured in survey.measured.items():
        episodes = survey.episodes
        while rescaled := Motion([measured[episode] for episode in episodes]).rescaled():
            for place, (dimensions, factor) in rescaled.items():
                which = f" ({column.describe(dimensions)})" if 2 * len(dimensions) <= column.width else ""
                size = f"{factor:.3g} times larger" if factor > 1 else f"{1 / factor:.3g} times smaller"
                yield episodes[place], f"{column.text}{which} is about {size} than in most, so its units differ"
            episodes = [episode for place, episode in enumerate(episodes) if place not in rescaled]
        for place, (dimension, value) in Motion([measured[episode] for episode in episodes]).error_codes().items():
            found = f"{column.text} stays at {value:g} in {column.describe([dimension])}"
            yield episodes[place], f"{found}, far outside its other values, as an error code would"


def _unfollowed(survey: Survey) -> Iterator[tuple[int, str]]:
    """Episodes in which most joints are far from their targets, as when the commands went to another column."""
    if not (position := survey.roles.position):
        return
    gaps = np.array([survey.gaps[episode] for episode in survey.episodes])
    columns = (survey.measured[column] for column in (survey.roles.actions, position.joints))
    sent, found = (Motion([measured[episode] for episode in survey.episodes]) for measured in columns)
    is_far = gaps > np.maximum(4 * np.quantile(gaps, 0.25, axis=0, method="lower"), found.range / 3)
    is_far |= (sent.ranges == 0) & (sent.range > 0) & (found.ranges > found.range / 3)
    for place in np.flatnonzero(2 * (is_far & (found.range > 0)).sum(axis=1) > (found.range > 0).sum()):
        cause = f"{position.column.text} does not follow {survey.roles.actions.text} as it does in others"
        yield survey.episodes[place], f"{cause}, so the commands, the units or the order of the joints differ"


def _other_rates(survey: Survey) -> Iterator[tuple[int, str]]:
    for episode, rate_hz in survey.rates_hz.items():
        if (usual_hz := survey.usual_rate_hz) and max(rate_hz / usual_hz, usual_hz / rate_hz) > _RATE_TOLERANCE:
            yield episode, f"the rate differs: it has {rate_hz:.3g} rows a second, where most have {usual_hz:.3g}"


def _swapped_cameras(survey: Survey, chosen: Sequence[Camera]) -> Iterator[tuple[int, str]]:
    """Runs of episodes in which two or more cameras each start on a view that is plainly another's usual one."""
    if len(views := _first_views(survey, chosen)) < 2:
        return
    starts = np.stack(list(views.values()), axis=1)  # (E, V, values)
    apart = [np.abs(starts - starts[place]).mean(axis=(1, 2)) for place in spread(len(starts), 16)]
    nearest = np.argsort(min(apart, key=lambda gaps: np.quantile(gaps, 0.45, method="lower")), kind="stable")
    usual = np.median(starts[nearest[: len(starts) // 2]], axis=0)
    distances = np.stack([np.abs(starts - view).mean(axis=2) for view in usual], axis=2) + _NOISE_LEVELS  # (E, V, V)
    shares = distances.min(axis=2) / distances.diagonal(axis1=1, axis2=2)  # Below 1 if another's view is nearer.
    doubts, is_swapped = np.sort(shares, axis=1)[:, 1], np.zeros(len(starts), bool)
    edges = np.flatnonzero(np.diff(doubts < 1, prepend=False, append=False)).reshape(-1, 2)
    for first, stop in edges:  # Wrist cameras may mirror one another now and then, but a swap lasts for a session.
        is_lasting = stop - first > 2 and len(edges) <= max(2, len(starts) / 10)
        is_swapped[first:stop] = np.median(doubts[first:stop]) < (0.7 if is_lasting else 0.35)
    swapped = [key for key, share in zip(views, shares[is_swapped].T, strict=True) if (share < 0.7).any()]
    if any(camera.key in swapped for camera in chosen):
        for place in np.flatnonzero(~is_swapped if is_swapped.mean() > 0.5 else is_swapped):
            yield survey.episodes[place], f"the cameras {' and '.join(swapped)} are swapped: each shows another's view"


def _first_views(survey: Survey, chosen: Sequence[Camera]) -> dict[str, np.ndarray]:
    """If the log has several cameras, each one's 8 × 8 pixels (E, 192) at the start of every episode."""
    source, episodes, cameras = survey.source, survey.episodes, {camera.key: camera for camera in chosen}
    notes, views, live = list(source.notes), {}, live_cameras(source)
    for key in live if min(len(live), len(episodes)) > 1 else ():
        with suppress(HijpError):
            camera, found = cameras.get(key) or Camera(source, key, episodes), np.zeros((len(episodes), 192), "f4")
            for place, episode in enumerate(episodes):
                for view in camera.thumbnails(episode, range(source.lengths[episode])[: _COMPARED_ROW + 1][-1:]):
                    found[place] = view.reshape(8, 4, 8, 4, 3).mean(axis=(1, 3)).ravel()
            if found.any(axis=1).mean() > 0.5:  # A camera that is not imported may not have been downloaded.
                views[key] = found
    source.notes[:] = notes  # Nothing is said of a camera that is not imported.
    return views
