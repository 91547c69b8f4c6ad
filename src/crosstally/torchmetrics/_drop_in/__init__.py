"""What takes the place of torchmetrics' updates, and of those computations that wait for a device or round scores."""
