"""What the predictors in an offline record are called in print."""

PREDICTORS = {
    "model": "the model",
    "model_with_past": "the model, with past actions",
    "model_with_other_goal": "the model, with another episode's goal",
    "hold_still": "hold still",
    "usual_action": "the usual action",
    "look_up": "the look-up",
    "ridge": "ridge regression",
    "repeat_last": "repeat-last",
    "ridge_with_past": "ridge regression with past actions",
}
