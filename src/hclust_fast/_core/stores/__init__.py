"""The stores. Each family keeps clusters in its own way, and none imports another."""
