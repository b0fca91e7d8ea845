"""One file per learning method, and the trained model that wraps one."""
