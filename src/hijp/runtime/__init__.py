"""The controller's logic, in one file that also runs without hijp."""
