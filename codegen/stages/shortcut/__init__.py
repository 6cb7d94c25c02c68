"""The entry point `classify`, which looks the class up where that is proven, and otherwise calls `predict`."""
