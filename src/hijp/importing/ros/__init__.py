"""The parts of the reader of ROS 2 bags."""
