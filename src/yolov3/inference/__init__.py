"""Running a trained model: back ends, sources, writers and the `Detector` that joins them."""
