"""The eight methods that HIJP is compared with."""
