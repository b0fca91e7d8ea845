"""The networks and the regulariser that methods are built from."""
