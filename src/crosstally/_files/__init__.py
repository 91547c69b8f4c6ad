"""Files as sources of batches. A reader knows its format, and nothing of classes."""
