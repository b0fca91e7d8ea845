"""Two ALOHA arms, from gym-aloha."""
