"""PushT: a round pusher moves a T-shaped block."""
