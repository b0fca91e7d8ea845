"""One Sawyer arm, from LeRobot's Meta-World."""
