import json
from pathlib import Path

import pytest

import hijp
from hijp.cli.printing import print_summary

RUNTIMES = sorted(Path(__file__).parents[1].glob("formats/*/*/runtime.json"))


@pytest.mark.parametrize("facts", RUNTIMES, ids=lambda path: "-".join(path.parts[-3:-1]))
def test_a_runtime_of_any_version_is_described(facts, capsys):
    summary, stored = hijp.inspect(facts.parent), json.loads(facts.read_text())
    assert (summary["kind"], summary["version"], summary["actions"]) == (
        "runtime",
        stored["version"],
        stored["actions"],
    )
    print_summary(summary)
    printed = capsys.readouterr().out
    assert f"planner: {stored['planner']}" in printed and "{" not in printed
