"""The method `recipe`, which has one configuration for all data. Read `config`, then `sampler`, then `agent`."""
