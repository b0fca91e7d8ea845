"""What stored models need in order to act, though it no longer trains: `hijp-plus` and the robust encoder."""
