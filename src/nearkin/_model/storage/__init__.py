"""The model file: objects as records, records as bytes, and the checks on what is loaded."""
