"""The default recipe's encoder: one readout over interchangeable trunks, and the augmentation that it learns under."""
