"""ONNX models: load, size, map layers to nodes, cut, rewrite, compare and anonymize."""
