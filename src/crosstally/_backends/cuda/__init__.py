"""The CuPy backend. Only `device` calls CuPy; the rest decides what to launch."""
