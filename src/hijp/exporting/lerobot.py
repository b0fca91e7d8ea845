"""The files that make a runtime's folder a LeRobot policy, for the plugin in integrations/lerobot."""

from typing import Any


def _pipeline(name: str, **steps: dict[str, Any]) -> dict[str, Any]:
    return {"name": name, "steps": [{"registry_name": step, "config": config} for step, config in steps.items()]}


# The controller takes and gives the log's units, so nothing is normalised. LeRobot overrides the names and the device.
LEROBOT_FILES = {
    "config.json": {"type": "hijp", "device": "cpu"},
    "policy_preprocessor.json": _pipeline(
        "policy_preprocessor",
        rename_observations_processor={"rename_map": {}},
        to_batch_processor={},
        device_processor={"device": "cpu"},
    ),
    "policy_postprocessor.json": _pipeline("policy_postprocessor", device_processor={"device": "cpu"}),
}
