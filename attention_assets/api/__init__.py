"""Putting a published warehouse to use. `warehouse.PublishedWarehouse` is the whole public surface."""
