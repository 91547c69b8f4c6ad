"""Truth and predictions that are coded differently, as the counts show. Declared classes are never checked."""
