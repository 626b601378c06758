"""Build and run the ONNX graphs that trained models are."""
