"""One small model while it is learned: what it sees and learns from, its descent, and its way back to a Model."""
