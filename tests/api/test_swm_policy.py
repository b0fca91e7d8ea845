import numpy as np

import hijp


def test_each_environment_replans_when_its_own_goal_changes(model):
    frames = hijp.make_task("tworoom", 224).render(np.array([[40.0, 60], [60, 180], [170, 100], [80, 120]]))
    policy = hijp.SwmPolicy(model)
    policy.set_env(None)

    def act(pixels, goals):
        return policy.get_action({"pixels": frames[pixels, None], "goal": frames[goals, None]})

    first = model.plan(frames[:2], frames[[2, 3]]).actions
    np.testing.assert_allclose(act([0, 1], [2, 3]), first[:, 0], atol=1e-5)
    np.testing.assert_allclose(
        act([1, 1], [2, 0]), [first[0, 1], model.plan(frames[1], frames[0]).actions[0]], atol=1e-5
    )
    policy.set_env(None)
    np.testing.assert_allclose(act([0, 1], [2, 3]), first[:, 0], atol=1e-5)
