"""Count with torch's own operations, on the tensor's device. None of those used in an update waits for it."""
