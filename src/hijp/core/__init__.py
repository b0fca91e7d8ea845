"""What every layer shares: errors, seeding, images and files."""
