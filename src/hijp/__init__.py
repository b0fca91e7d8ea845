"""HIJP: controllers that reach a goal picture, learnt from offline video and actions."""
