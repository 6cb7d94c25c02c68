"""The project file, and the build and the audit of a pack."""
