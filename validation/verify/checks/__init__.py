"""One file for each kind of check. Each records its outcome in the Checklist."""
