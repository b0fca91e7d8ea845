"""What a log says about its steps beside their numbers: the task's text, and whether a person had taken over."""

from dataclasses import dataclass

import numpy as np

from hijp.core.labels import MAX_LABEL_CHARACTERS, MAX_LABELS
from hijp.data.numbering import brief
from hijp.importing.keys import Read, Selection, select
from hijp.importing.source import EpisodeFault, Source

_USUAL_KEYS = ("intervention", "hijp_intervention")


@dataclass(frozen=True)
class _Annotation:
    labels: dict[int, str | None]  # By the step at which each begins.
    intervention: np.ndarray | None  # (T,)


class Annotations:
    """Collects each episode's labels and intervention mask, and gives those of any take that is cut from it."""

    def __init__(self, source: Source, intervention_key: str | None) -> None:
        key = intervention_key or next((key for key in _USUAL_KEYS if key in source.columns), "none")
        self._source, self._episodes, self._keeps_labels = source, dict[int, _Annotation](), True
        self._column = None if key.lower() == "none" else select(source, key, "--intervention-key")

    def add(self, episode: int, read: Read) -> bytes:
        """Returns what the source's hash must cover, which is nothing for an episode with neither."""
        steps = self._source.lengths[episode] - 1
        texts = self._source.task_texts(episode, read)[:steps]
        labels = {step: text for step, text in enumerate(texts) if not step or text != texts[step - 1]}
        labels = {step: text if isinstance(text, str) and text.strip() else None for step, text in labels.items()}
        mask = _mask(self._column, read, steps) if self._column else None
        self._episodes[episode] = _Annotation(labels, mask)
        return ascii(labels).encode() * any(labels.values()) + (b"" if mask is None else mask.tobytes())

    def finish(self) -> None:
        """Note what was found."""
        labels = {label for annotation in self._episodes.values() for label in annotation.labels.values() if label}
        if len(labels) > MAX_LABELS or max(map(len, labels), default=0) > MAX_LABEL_CHARACTERS:
            self._keeps_labels = False
            self._source.note(
                f"The task texts are not kept as labels: a dataset holds at most {MAX_LABELS:,}, of up to "
                f"{MAX_LABEL_CHARACTERS:,} characters. Choose fewer tasks with --episodes, or give goals as pictures."
            )
        elif changing := [episode for episode, annotation in self._episodes.items() if len(annotation.labels) > 1]:
            self._source.note(
                f"The task text changes within {len(changing):,} episodes ({brief(changing)}). Each is labelled with "
                "its last, which is the one that its end shows."
            )
        if self._column and not self._source.is_exported:
            self._source.note(
                f"Only the steps at which {self._column.text} is true are imitated, since a policy took the others. "
                "If a person took those too, pass --intervention-key none."
            )

    def of(self, episode: int, rows: range) -> tuple[str | None, np.ndarray | None]:
        """The label and the mask (T,) of the take with these T + 1 rows."""
        found, steps = self._episodes[episode], slice(rows.start, rows.stop - 1)
        begun = [label for step, label in found.labels.items() if step < steps.stop and self._keeps_labels]
        return begun[-1] if begun else None, None if found.intervention is None else found.intervention[steps]


def _mask(column: Selection, read: Read, steps: int) -> np.ndarray | None:
    """None where the column is empty, as it is for demonstrations that were merged with a log of corrections."""
    key, dimensions = column.parts[0]
    values = read(key)[:steps, dimensions.start : dimensions.stop]
    if all(value is None or value != value for value in values.flat):
        return None
    if column.width != 1 or len(values) != steps or not np.isin(values, (0, 1)).all():
        raise EpisodeFault(f"{column.text} does not hold one true or false for each step, as an intervention mask does")
    return values.ravel().astype(bool)
