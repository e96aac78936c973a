"""A saved model of a table as a `torch.nn.Module`, and as ONNX."""
