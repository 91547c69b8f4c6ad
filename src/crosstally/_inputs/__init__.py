"""Any array or column in; integer codes and their labels out, a block at a time."""
